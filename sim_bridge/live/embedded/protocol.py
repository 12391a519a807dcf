"""MAVLink for one of the stand-in's links: requests in, answers and streams out."""

import math

from sim_bridge.live.embedded.commander import Mode
from sim_bridge.live.embedded.fence import Transfer
from sim_bridge.live.embedded.guidance import OffboardSetpoint
from sim_bridge.live.embedded.telemetry import STREAMS, ned
from sim_bridge.live.embedded.vehicle import EmbeddedVehicle
from sim_bridge.live.mavlink import Message, dialect, pack_parameter, unpack_parameter
from uav_agent.site import Vector

SYSTEM = COMPONENT = 1

_MODES: dict[tuple[float, float], Mode] = {mode.value: mode for mode in Mode}
_FORCE = 21196
_FRAMING_BYTES = 12
_STATUS_PERIOD_S = 0.5
_ACCEPTED, _REJECTED = dialect.MAV_RESULT_ACCEPTED, dialect.MAV_RESULT_TEMPORARILY_REJECTED


class MavlinkChannel:
    """`budget_bytes_s` is what the link can carry; beyond it every stream is silently slowed."""

    def __init__(self, vehicle: EmbeddedVehicle, budget_bytes_s: float = math.inf) -> None:
        self._vehicle = vehicle
        self._budget_bytes_s = budget_bytes_s
        self._transfer = Transfer(vehicle.fence, vehicle.rally_points)
        self._rates_hz = {key: stream.rate_hz for key, stream in STREAMS.items()}
        self._due_s = dict.fromkeys(STREAMS, 0.0)
        self._status: tuple[object, ...] = ()
        self._outbox: list[Message] = []
        self._plan()

    def drain(self) -> list[Message]:
        messages, self._outbox = self._outbox, []
        return messages

    def stream(self) -> None:
        """Queue the telemetry that is due."""
        now_s = self._vehicle.time_s + 1e-6
        for key, period_s in self._periods_s.items():
            if now_s >= self._due_s[key]:
                self._due_s[key] = (now_s // period_s + 1) * period_s
                if key != dialect.MAVLINK_MSG_ID_CURRENT_MODE or self._status_is_new():
                    self._report(key)

    def handle(self, message: Message) -> None:
        addressee = getattr(message, "target_system", getattr(message, "target", 0))
        component = getattr(message, "target_component", 0)
        if addressee not in (0, SYSTEM) or component not in (0, COMPONENT):
            return
        vehicle = self._vehicle
        match message.get_type():
            case "SET_POSITION_TARGET_LOCAL_NED":
                self._setpoint(message)
            case "COMMAND_LONG":
                self._acknowledge(message)
            case "HEARTBEAT" if message.type == dialect.MAV_TYPE_GCS:
                vehicle.ground_station_s = vehicle.time_s
            case "MANUAL_CONTROL":
                sticks = message.y / 1000, message.x / 1000, message.z / 500 - 1
                vehicle.take_sticks(Vector(*(axis if abs(axis) <= 1 else 0.0 for axis in sticks)))
            case "SET_MODE":
                self._select(message.custom_mode >> 16 & 255, message.custom_mode >> 24)
            case "SET_GPS_GLOBAL_ORIGIN":
                place = message.latitude / 1e7, message.longitude / 1e7, message.altitude / 1e3
                vehicle.origin_m = vehicle.frame.to_site(*place)
                self._report(dialect.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN)
            case "PARAM_REQUEST_LIST" | "PARAM_REQUEST_READ" | "PARAM_SET":
                self._parameters(message)
            case _ if hasattr(message, "mission_type"):
                answer = self._transfer.answer(message, vehicle.home_m, vehicle.body.position_m)
                self._outbox += [answer] if answer else []

    def _setpoint(self, message: Message) -> None:
        given = message.x, message.y, message.z, message.vx, message.vy, message.vz
        values = [math.nan if message.type_mask >> bit & 1 else v for bit, v in enumerate(given)]
        if message.coordinate_frame == dialect.MAV_FRAME_BODY_NED:  # the nose points north
            values[:3] = [math.nan] * 3
        elif message.coordinate_frame != dialect.MAV_FRAME_LOCAL_NED:
            return
        if not all(map(math.isnan, values)):
            setpoint = OffboardSetpoint(ned(Vector(*values[:3])), ned(Vector(*values[3:])))
            self._vehicle.take_setpoint(setpoint)

    def _acknowledge(self, command: Message) -> None:
        peer = command.get_srcSystem(), command.get_srcComponent()
        result = self._obey(command)
        self._outbox.append(
            dialect.MAVLink_command_ack_message(command.command, result, 0, 0, *peer)
        )

    def _obey(self, command: Message) -> int:
        vehicle, first, second = self._vehicle, command.param1, command.param2
        match command.command:
            case dialect.MAV_CMD_COMPONENT_ARM_DISARM if first in (0, 1):
                done = vehicle.arm() if first else vehicle.disarm(force=second == _FORCE)
                if first and not done:
                    text = f"Arming denied: {vehicle.commander.why_not_arm}".encode()
                    severity = dialect.MAV_SEVERITY_CRITICAL
                    self._outbox.append(dialect.MAVLink_statustext_message(severity, text))
            case dialect.MAV_CMD_DO_SET_MODE:
                done = self._select(second, command.param3)
            case dialect.MAV_CMD_NAV_RETURN_TO_LAUNCH:
                done = vehicle.select(Mode.RETURN)
            case dialect.MAV_CMD_NAV_LAND:
                done = vehicle.select(Mode.LAND, force=True)
            case dialect.MAV_CMD_NAV_TAKEOFF:
                done = vehicle.select(Mode.TAKEOFF)
                if done and math.isfinite(command.param7):
                    vehicle.navigator.climb_to(command.param7 - vehicle.frame.ground_amsl_m)
            case dialect.MAV_CMD_SET_MESSAGE_INTERVAL:
                return self._set_interval(first, second)
            case dialect.MAV_CMD_REQUEST_MESSAGE if first in STREAMS:
                self._report(int(first))
                done = True
            case dialect.MAV_CMD_REQUEST_MESSAGE:
                return int(dialect.MAV_RESULT_DENIED)
            case _:
                return int(dialect.MAV_RESULT_UNSUPPORTED)
        return int(_ACCEPTED if done else _REJECTED)

    def _select(self, main: float, sub: float) -> bool:
        mode = _MODES.get((main, sub if main == 4 else 0))
        return mode is not None and self._vehicle.select(mode)

    def _parameters(self, message: Message) -> None:
        parameters = self._vehicle.parameters
        name, index = getattr(message, "param_id", None), getattr(message, "param_index", -1)
        if message.get_type() == "PARAM_SET" and name in parameters:
            value = unpack_parameter(message.param_value, message.param_type)
            _, kind = pack_parameter(parameters[name])
            if message.param_type != kind or not math.isfinite(value):
                return
            parameters[name] = value
        for n, (known, value) in enumerate(parameters.items()):
            if n == index or (index < 0 and name in (None, known)):
                fields = known.encode(), *pack_parameter(value), len(parameters), n
                self._outbox.append(dialect.MAVLink_param_value_message(*fields))

    def _set_interval(self, key: float, interval_us: float) -> int:
        if key not in STREAMS or key == dialect.MAVLINK_MSG_ID_HEARTBEAT:
            return int(dialect.MAV_RESULT_FAILED)
        rate_hz = 0.0 if interval_us < 0 else STREAMS[key].rate_hz
        if interval_us > 0:
            rate_hz = 1 / max(interval_us / 1e6, self._vehicle.body.tick_s)
        self._rates_hz[key], self._due_s[key] = rate_hz, 0.0
        self._plan()
        return int(_ACCEPTED)

    def _plan(self) -> None:
        bytes_s = sum(
            rate_hz * (dialect.mavlink_map[key].unpacker.size + _FRAMING_BYTES)
            for key, rate_hz in self._rates_hz.items()
        )
        slowing = max(1, bytes_s / self._budget_bytes_s)
        self._periods_s = {key: slowing / hz for key, hz in self._rates_hz.items() if hz}
        self._periods_s[dialect.MAVLINK_MSG_ID_HEARTBEAT] = 1.0

    def _status_is_new(self) -> bool:
        """At any rate, PX4 sends CURRENT_MODE only on a change, or twice a second."""
        commander, last = self._vehicle.commander, self._status
        period = (self._vehicle.time_s + 1e-6) // _STATUS_PERIOD_S
        self._status = commander.mode, commander.intended, commander.armed, period
        return self._status != last

    def _report(self, key: int) -> None:
        self._outbox.append(STREAMS[key].build(self._vehicle))
