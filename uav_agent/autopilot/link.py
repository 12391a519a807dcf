"""The agent's only way to the autopilot, through MAVSDK.

Setpoints and commands go out as single messages. MAVSDK's Offboard and Action plugins would
repeat them by themselves, which rules 1 and 2 forbid.
"""

import contextlib
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import mavsdk
import msgspec
from mavsdk.plugins.events import Events
from mavsdk.plugins.geofence import Geofence, GeofenceError
from mavsdk.plugins.info import Info, InfoError
from mavsdk.plugins.mavlink_direct import MavlinkDirect, MavlinkDirectError, MavlinkMessage
from mavsdk.plugins.mavlink_direct_server import MavlinkDirectServer
from mavsdk.plugins.mission_raw import MissionItem, MissionRaw, MissionRawError
from mavsdk.plugins.param import Param, ParamError

from uav_agent.autopilot import identity
from uav_agent.autopilot.identity import AUTOPILOT_COMPONENT, UnfitAutopilotError, VehicleIdentity
from uav_agent.autopilot.telemetry import MESSAGES, Telemetry
from uav_agent.autopilot.zones import StoredItem
from uav_agent.errors import InputError, RunError, option
from uav_agent.flight.vehicle import Command, Target
from uav_agent.site import Anchor

_SET_MESSAGE_INTERVAL, _REQUEST_MESSAGE = 511, 512
_AUTOPILOT_VERSION, _BATTERY_STATUS = 148, 147
_FENCE = 1  # MAV_MISSION_TYPE
_ROLL_CALL_S = 1.2  # each vehicle sends a heartbeat every second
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


class TransferError(RunError):
    """A fence or the rally points could not be read or stored."""


class Link:
    """A connection to the PX4 at `url`, direct or `via` a forwarded link.

    Without `system_id`, the link must have only one vehicle. `vehicles` are all that were heard.
    `bell` becomes readable whenever a position arrives.
    """

    def __init__(
        self,
        url: str,
        via: str | None = None,
        timeout_s: float = 10.0,
        system_id: int | None = None,
    ) -> None:
        self.url, self.was_chosen = url, system_id is not None
        self.vehicles: dict[int, VehicleIdentity] = {}
        self.telemetry = Telemetry()
        self.bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        mavsdk.log_subscribe(lambda *_: True)  # it would print to standard output
        companion = mavsdk.ComponentType.COMPANION_COMPUTER
        configuration = mavsdk.Configuration.create_with_component_type(companion)
        configuration.system_id = system_id or 1  # a companion is part of its vehicle's system
        self._sdk = mavsdk.Mavsdk(configuration)
        try:
            self._everyone = MavlinkDirectServer(self._sdk.server_component())
            self._everyone.subscribe_message("HEARTBEAT", self._hear)
            self._system_id = self._connect(via or url, timeout_s, system_id)
            identity.insist_on_px4(self.identity)
        except BaseException:
            self.close()
            raise
        systems = self._sdk.get_systems()
        self._system = next(s for s in systems if s.get_system_id() == self._system_id)
        self._direct = MavlinkDirect(self._system)
        self._parameters = Param(self._system)
        self._items, self._geofence = MissionRaw(self._system), Geofence(self._system)
        for name in MESSAGES:
            self._direct.subscribe_message(name, self._receive)

    @property
    def identity(self) -> VehicleIdentity:
        return self.vehicles[self._system_id]

    @property
    def is_sitl(self) -> bool:
        return self.telemetry.uids == {identity.SITL_UID + self._system_id - 1}

    def _hear(self, message: Any, _: object) -> None:
        fields = msgspec.json.decode(message.fields_json)
        if vehicle := identity.identify(message.system_id, message.component_id, fields):
            self.vehicles = self.vehicles | {vehicle.system_id: vehicle}  # other threads read it

    def _connect(self, url: str, timeout_s: float, system_id: int | None) -> int:
        result = self._sdk.add_any_connection(url)
        if result != mavsdk.ConnectionResult.SUCCESS:
            raise InputError(
                f"cannot open {url} ({result.name.lower().replace('_', ' ')}); it must be "
                "free, and look like udpin://127.0.0.1:14540 or serial:///dev/ttyACM0:921600"
            )
        for _ in self._polls(timeout_s):
            if system_id is None and self.vehicles:
                time.sleep(_ROLL_CALL_S)
                identity.insist_on_one(self.vehicles)
                return min(self.vehicles)
            if system_id in self.vehicles:
                return system_id
        if self.vehicles:
            found = f"no system {system_id} at {self.url}, only {identity.listed(self.vehicles)}"
            raise identity.ChoiceError(found, identity.choice_cure())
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
        if message.system_id != self._system_id:
            return
        if message.component_id != AUTOPILOT_COMPONENT and name != "NAMED_VALUE_FLOAT":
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

    def start_streams(self, timeout_s: float = 30.0, simulated: bool = False) -> None:
        """Ask for the telemetry, and wait until the vehicle has a position and a home.

        First it refuses a PX4 that is too old, or that is not `simulated` as the user says.
        """
        self._check_firmware(simulated)
        baud = self.url.rpartition(":")[2]
        slow = self.url.startswith("serial") and (not baud.isdigit() or int(baud) < _SLOW_BAUD)
        self._listen_to_events()
        # Not every autopilot has a battery, so that stream is not waited for.
        for message_id, *rates_hz in *_STREAMS.values(), (_BATTERY_STATUS, 5, 2):
            self._request(_SET_MESSAGE_INTERVAL, message_id, 1e6 / rates_hz[slow])
        telemetry = self.telemetry
        missing = list(_STREAMS)
        for _ in self._polls(timeout_s):
            missing = [name for name in ("HEARTBEAT", *_STREAMS) if not telemetry.counts[name]]
            if not missing and telemetry.origin_amsl_m is not None:
                self.await_readiness()
                self._await_dictionary()
                return
        raise UnfitAutopilotError(
            f"the autopilot sent no {', '.join(missing)} in {timeout_s:g} s",
            "take the drone outside, and wait for a GPS fix",
        )

    def _listen_to_events(self) -> None:
        remarks = self.telemetry.remarks
        cache = Path("~/.cache/mavsdk/component_metadata").expanduser()
        try:  # MAVSDK aborts the whole process if it cannot keep the events' texts there
            cache.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=cache).close()
        except OSError as error:
            remarks.unread.append(
                f"PX4's warnings cannot be shown without a writable {cache} ({error.strerror}); "
                "set HOME to a folder that this user may write in"
            )
            return
        self._events = Events(self._system)
        self._events.subscribe_events(remarks.take_event)
        self._events.subscribe_health_and_arming_checks(remarks.take_report)

    def _request(self, command: int, *values: float) -> None:
        with contextlib.suppress(MavlinkDirectError):  # what arrives is judged, not the answer
            self._direct.send_command(self._command(command, *values))

    def _check_firmware(self, simulated: bool, timeout_s: float = 10.0) -> None:
        telemetry = self.telemetry
        for _ in self._polls(timeout_s):
            if telemetry.version is not None:
                break
            self._request(_REQUEST_MESSAGE, _AUTOPILOT_VERSION)
        if telemetry.version is None:
            cure = "check that the link also carries data to it"
            raise UnfitAutopilotError("the autopilot does not say which version it is", cure)
        identity.insist_on_version(telemetry.version)
        if simulated and not (self.identity.in_hil or self.is_sitl):
            raise InputError(
                f"{option('simulated', True)} was given, but {self.identity} is a real autopilot "
                "that is not in HIL mode, and would start real motors. Leave the option out, or "
                "set SYS_HITL and reboot it"
            )

    def _await_dictionary(self, timeout_s: float = 120.0) -> None:
        """While MAVSDK fetches the texts of PX4's events, a slow link has no room for a flight."""
        telemetry = self.telemetry
        for _ in self._polls(timeout_s):
            quiet_s = 5 if telemetry.remarks.objections is None else 1  # it pauses between files
            if telemetry.armed or time.monotonic() - telemetry.file_heard_s > quiet_s:
                return

    def await_readiness(self, timeout_s: float = 15.0) -> None:
        """Give an autopilot that has just booted, or been changed, time to pass its own checks."""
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

    def download_fence(self) -> list[StoredItem]:
        return _stored(_transfer(self._items.download_geofence))

    def download_rally_points(self) -> list[StoredItem]:
        return _stored(_transfer(self._items.download_rallypoints))

    def upload_fence(self, items: Sequence[StoredItem]) -> None:
        raw = [
            MissionItem(n, frame, command, int(n == 0), 0, size, 0, 0, 0, *place, _FENCE)
            for n, (command, size, *place, frame) in enumerate(items)
        ]
        if raw:
            _transfer(self._items.upload_geofence, raw)
        else:
            _transfer(self._geofence.clear_geofence)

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
        to = {"target_system": self._system_id, "target_component": AUTOPILOT_COMPONENT}
        text = msgspec.json.encode(fields | to).decode()
        return MavlinkMessage(name, 0, 0, self._system_id, AUTOPILOT_COMPONENT, text)


def _transfer(call: Callable[..., Any], *arguments: object) -> Any:
    try:
        return call(*arguments)
    except (GeofenceError, MissionRawError) as error:
        cause = error.result.name.lower().replace("_", " ")
        raise TransferError(f"the transfer failed ({cause})") from None


def _stored(raw: list[Any]) -> list[StoredItem]:
    return [StoredItem(i.command, i.param1, i.x, i.y, i.z, i.frame) for i in raw]
