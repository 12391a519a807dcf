"""The agent's only way to the autopilot, through MAVSDK.

Setpoints and commands go out as single messages. MAVSDK's Offboard and Action plugins would
repeat them by themselves, which rules 1 and 2 forbid.
"""

import contextlib
import socket
import time
from collections.abc import Iterator
from typing import Any, Self

import mavsdk
import msgspec
from mavsdk.plugins.geofence import Geofence
from mavsdk.plugins.info import Info, InfoError
from mavsdk.plugins.mavlink_direct import MavlinkDirect, MavlinkDirectError, MavlinkMessage
from mavsdk.plugins.param import Param, ParamError

from uav_agent.autopilot.telemetry import MESSAGES, Telemetry
from uav_agent.errors import InputError, RunError
from uav_agent.flight.vehicle import Command, Target
from uav_agent.site import Anchor

_AUTOPILOT_COMPONENT = 1
_SET_MESSAGE_INTERVAL = 511
_VELOCITY_AND_HEIGHT = 3523  # the type mask; a vertical velocity alone holds no height
_SLOW_BAUD = 200_000
# Each stream's message id, its rate in Hz, and its rate on a slow serial link.
_STREAMS = {
    "GLOBAL_POSITION_INT": (33, 50, 20),
    "LOCAL_POSITION_NED": (32, 20, 10),
    "CURRENT_MODE": (436, 20, 20),
    "ESTIMATOR_STATUS": (230, 5, 5),
    "SYS_STATUS": (1, 5, 5),
    "EXTENDED_SYS_STATE": (245, 5, 5),
    "HOME_POSITION": (242, 1, 1),
}


class Link:
    """A connection to the autopilot at `url`, direct or `via` a forwarded link.

    `bell` becomes readable whenever a position arrives.
    """

    def __init__(self, url: str, via: str | None = None, timeout_s: float = 10.0) -> None:
        self.url = url
        self.telemetry = Telemetry()
        self.bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        mavsdk.log_subscribe(lambda *_: True)  # it would print to standard output
        companion = mavsdk.ComponentType.COMPANION_COMPUTER
        self._sdk = mavsdk.Mavsdk(mavsdk.Configuration.create_with_component_type(companion))
        try:
            self._system = self._connect(via or url, timeout_s)
        except BaseException:
            self.close()
            raise
        self._system_id = self._system.get_system_id()
        self._direct = MavlinkDirect(self._system)
        self._parameters = Param(self._system)
        self.geofence = Geofence(self._system)
        for name in MESSAGES:
            self._direct.subscribe_message(name, self._receive)

    def _connect(self, url: str, timeout_s: float) -> Any:
        result = self._sdk.add_any_connection(url)
        if result != mavsdk.ConnectionResult.SUCCESS:
            raise InputError(
                f"cannot open {url} ({result.name.lower().replace('_', ' ')}); it must be "
                "free, and look like udpin://127.0.0.1:14540 or serial:///dev/ttyACM0:921600"
            )
        for _ in self._polls(timeout_s):
            if system := self._sdk.first_autopilot(0.1):
                return system
        raise InputError(f"no autopilot at {self.url}: no heartbeat came in {timeout_s:g} s")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sdk.destroy()
        self.bell.close()
        self._ringer.close()

    def _receive(self, message: Any, _: object) -> None:
        name = message.message_name
        if message.component_id != _AUTOPILOT_COMPONENT and name != "NAMED_VALUE_FLOAT":
            return  # a gimbal or a camera has a heartbeat too
        self.telemetry.take(name, msgspec.json.decode(message.fields_json), time.monotonic())
        if name == "GLOBAL_POSITION_INT":
            with contextlib.suppress(BlockingIOError):
                self._ringer.send(b"!")

    @staticmethod
    def _polls(timeout_s: float) -> Iterator[None]:
        deadline_s = time.monotonic() + timeout_s
        while time.monotonic() < deadline_s:
            yield
            time.sleep(0.02)

    def start_streams(self, timeout_s: float = 30.0) -> None:
        """Ask for the telemetry, and wait until the vehicle has a position and a home."""
        baud = self.url.rpartition(":")[2]
        slow = self.url.startswith("serial") and (not baud.isdigit() or int(baud) < _SLOW_BAUD)
        for message_id, *rates_hz in _STREAMS.values():
            request = self._command(_SET_MESSAGE_INTERVAL, message_id, 1e6 / rates_hz[slow])
            with contextlib.suppress(MavlinkDirectError):  # what arrives is measured anyway
                self._direct.send_command(request)
        telemetry = self.telemetry
        missing = list(_STREAMS)
        for _ in self._polls(timeout_s):
            missing = [name for name in ("HEARTBEAT", *_STREAMS) if not telemetry.counts[name]]
            if not missing and telemetry.origin_amsl_m is not None:
                self._await_readiness()
                return
        raise RunError(
            f"the autopilot sent no {', '.join(missing)} in {timeout_s:g} s; "
            "it must be PX4 1.15 or later, with a GPS fix"
        )

    def _await_readiness(self, timeout_s: float = 15.0) -> None:
        """Give an autopilot that has just booted time to pass its own checks."""
        telemetry = self.telemetry
        for _ in self._polls(timeout_s):
            settled = telemetry.ready_to_arm or telemetry.modes[0] != "hold"
            if telemetry.armed or (telemetry.position_valid and settled):
                return

    def measure(self, seconds: float = 1.0) -> tuple[float, float]:
        """Positions for each second of the vehicle's clock, and that clock's pace."""
        before, count = self.telemetry.fix, self.telemetry.counts["GLOBAL_POSITION_INT"]
        time.sleep(seconds)
        after, count = self.telemetry.fix, self.telemetry.counts["GLOBAL_POSITION_INT"] - count
        if before is None or after is None or after.time_s <= before.time_s:
            return 0.0, 1.0
        elapsed_s = after.time_s - before.time_s
        return count / elapsed_s, elapsed_s / seconds

    def read_parameter(self, name: str, kind: type) -> float | None:
        read = self._parameters.get_param_int if kind is int else self._parameters.get_param_float
        try:
            return float(read(name))
        except ParamError:
            return None

    def read_all_parameters(self) -> dict[str, int | float]:
        listed = self._parameters.get_all_params()
        values = {each.name: each.value for each in (*listed.int_params, *listed.float_params)}
        if not values:
            raise RunError(f"the autopilot at {self.url} did not list its parameters; try again")
        return values

    def board_id(self) -> str:
        """The serial number of its processor."""
        info = Info(self._system)
        for _ in self._polls(10.0):
            with contextlib.suppress(InfoError):
                board = info.get_identification()
                uid = str(board.hardware_uid).rstrip("\0").lower()
                return uid if uid.strip("0") else f"{board.legacy_uid:x}"
        raise RunError(f"the autopilot at {self.url} did not say which board it is; try again")

    def is_armed(self) -> bool:
        for _ in self._polls(5.0):
            if self.telemetry.counts["HEARTBEAT"]:
                return self.telemetry.armed
        raise RunError(f"the heartbeat of the autopilot at {self.url} has stopped")

    def write_parameter(self, name: str, value: float) -> None:
        """Set an integer or a float, by `value`'s type. Read it back to know that it took."""
        plugin = self._parameters
        with contextlib.suppress(ParamError):
            (plugin.set_param_int if isinstance(value, int) else plugin.set_param_float)(
                name, value
            )

    def send_target(self, target: Target, anchor: Anchor) -> None:
        origin_amsl_m = self.telemetry.origin_amsl_m
        assert origin_amsl_m is not None
        east, north, up = target.velocity
        self._send(
            self._message(
                "SET_POSITION_TARGET_LOCAL_NED",
                coordinate_frame=1,
                type_mask=_VELOCITY_AND_HEIGHT,
                z=origin_amsl_m - anchor.ground_amsl_m - target.z_m,  # rule 5
                vx=north,
                vy=east,
                vz=-up,
            )
        )

    def send_command(self, command: Command) -> None:
        self._send(self._command(*command.value))

    def _send(self, message: Any) -> None:
        with contextlib.suppress(MavlinkDirectError):  # a dead link shows as stale telemetry
            self._direct.send_message(message)

    def _command(self, command: int, *values: float) -> Any:
        parameters = {f"param{i}": float(value) for i, value in enumerate(values, 1)}
        return self._message("COMMAND_LONG", command=command, **parameters)

    def _message(self, name: str, **fields: float) -> Any:
        to = {"target_system": self._system_id, "target_component": _AUTOPILOT_COMPONENT}
        text = msgspec.json.encode(fields | to).decode()
        return MavlinkMessage(name, 0, 0, self._system_id, _AUTOPILOT_COMPONENT, text)
