"""The messages in which the stand-in reports itself, and how often each is sent unasked."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sim_bridge.live.embedded.commander import MANUAL, Mode
from sim_bridge.live.embedded.vehicle import EmbeddedVehicle
from sim_bridge.live.mavlink import Message, dialect
from uav_agent.autopilot.identity import SITL_UID
from uav_agent.site import Vector

_SENSORS = 0x0300402F  # as PX4 SITL lists them
_GPS, _MAY_ARM = dialect.MAV_SYS_STATUS_SENSOR_GPS, dialect.MAV_SYS_STATUS_PREARM_CHECK
_RADIO = dialect.MAV_SYS_STATUS_SENSOR_RC_RECEIVER
_ESTIMATE_VALID, _ESTIMATE_LOST = 0x37F, 0x365
_CAPABILITIES = (
    dialect.MAV_PROTOCOL_CAPABILITY_MISSION_INT
    | dialect.MAV_PROTOCOL_CAPABILITY_COMMAND_INT
    | dialect.MAV_PROTOCOL_CAPABILITY_PARAM_ENCODE_BYTEWISE
    | dialect.MAV_PROTOCOL_CAPABILITY_SET_POSITION_TARGET_LOCAL_NED
    | dialect.MAV_PROTOCOL_CAPABILITY_MAVLINK2
    | dialect.MAV_PROTOCOL_CAPABILITY_MISSION_FENCE
)
_STANDARD_MODES = {
    Mode.POSITION: 1,
    Mode.ALTITUDE: 4,
    Mode.RETURN: 5,
    Mode.LAND: 7,
    Mode.TAKEOFF: 8,
}
_NO_CURRENT_SENSOR = -100  # -1 A, as PX4's simulated battery says


def _heartbeat(vehicle: EmbeddedVehicle) -> Message:
    commander = vehicle.commander
    flags = 81 if commander.mode in MANUAL else 17 if commander.mode is Mode.OFFBOARD else 29
    flags |= dialect.MAV_MODE_FLAG_SAFETY_ARMED * commander.armed
    state = dialect.MAV_STATE_STANDBY if commander.can_arm else dialect.MAV_STATE_UNINIT
    if commander.armed:
        failsafe = commander.mode is not commander.intended
        state = dialect.MAV_STATE_CRITICAL if failsafe else dialect.MAV_STATE_ACTIVE
    kind = int(vehicle.parameters["MAV_TYPE"]) % 256, dialect.MAV_AUTOPILOT_PX4
    return dialect.MAVLink_heartbeat_message(*kind, flags, commander.mode.custom_mode, state, 3)


def _current_mode(vehicle: EmbeddedVehicle) -> Message:
    mode, intended = vehicle.commander.mode, vehicle.commander.intended
    return dialect.MAVLink_current_mode_message(
        _STANDARD_MODES.get(mode, 0), mode.custom_mode, intended.custom_mode
    )


def _sys_status(vehicle: EmbeddedVehicle) -> Message:
    health = (_SENSORS | _RADIO) & ~(
        _GPS * (not vehicle.has_gps)
    ) | _MAY_ARM * vehicle.commander.can_arm
    battery = _millivolts(vehicle), _NO_CURRENT_SENSOR, _percent(vehicle)
    present = _SENSORS | _RADIO * vehicle.commander.facts.radio
    return dialect.MAVLink_sys_status_message(present, present, health, 0, *battery, *[0] * 6)


def _battery_status(vehicle: EmbeddedVehicle) -> Message:
    cells = [_millivolts(vehicle), *[65535] * 9]
    return dialect.MAVLink_battery_status_message(
        0, 1, 1, 32767, cells, _NO_CURRENT_SENSOR, 0, -1, _percent(vehicle)
    )


def _extended_sys_state(vehicle: EmbeddedVehicle) -> Message:
    state = dialect.MAV_LANDED_STATE_IN_AIR
    if vehicle.landed:
        state = dialect.MAV_LANDED_STATE_ON_GROUND
    elif vehicle.commander.mode is Mode.TAKEOFF:
        state = dialect.MAV_LANDED_STATE_TAKEOFF
    elif vehicle.navigator.landing and vehicle.commander.facts.position_valid:
        state = dialect.MAV_LANDED_STATE_LANDING
    return dialect.MAVLink_extended_sys_state_message(0, state)


def _estimator_status(vehicle: EmbeddedVehicle) -> Message:
    flags = _ESTIMATE_VALID if vehicle.commander.facts.position_valid else _ESTIMATE_LOST
    return dialect.MAVLink_estimator_status_message(_us(vehicle), flags, *[0.0] * 6, 0.3, 0.3)


def _local_position(vehicle: EmbeddedVehicle) -> Message:
    body = vehicle.body
    return dialect.MAVLink_local_position_ned_message(
        _ms(vehicle), *ned(vehicle.local(body.position_m)), *ned(body.velocity_m_s)
    )


def _global_position(vehicle: EmbeddedVehicle) -> Message:
    position_m = vehicle.body.position_m
    velocity_cm_s = (round(min(max(v, -327), 327) * 100) for v in ned(vehicle.body.velocity_m_s))
    return dialect.MAVLink_global_position_int_message(
        _ms(vehicle), *_earth(vehicle, position_m), _int32(position_m.z * 1e3), *velocity_cm_s, 0
    )


def _gps(vehicle: EmbeddedVehicle) -> Message:
    satellites = min(max(int(vehicle.parameters["SIM_GPS_USED"]), 0), 255)
    place = _earth(vehicle, vehicle.body.position_m)
    return dialect.MAVLink_gps_raw_int_message(
        _us(vehicle), 3 * vehicle.has_gps, *place, 70, 110, 65535, 65535, satellites
    )


def _home(vehicle: EmbeddedVehicle) -> Message:
    home_m = vehicle.home_m
    return dialect.MAVLink_home_position_message(
        *_earth(vehicle, home_m), *ned(vehicle.local_home_m), [1, 0, 0, 0], 0, 0, 0, _us(vehicle)
    )


def _origin(vehicle: EmbeddedVehicle) -> Message:
    place = _earth(vehicle, vehicle.origin_m)
    return dialect.MAVLink_gps_global_origin_message(*place, _us(vehicle))


def _version(_: EmbeddedVehicle) -> Message:
    version, name, nothing = 0x01100000, list(b"stand-in"), [0] * 8  # it imitates v1.16.0
    return dialect.MAVLink_autopilot_version_message(
        _CAPABILITIES, version, version, 0, 0, name, nothing, nothing, 0, 0, SITL_UID
    )


class Stream(NamedTuple):
    build: Callable[[EmbeddedVehicle], Message]
    rate_hz: float  # of PX4's onboard profile


# In the order of sending: whoever ticks on the global position then has all the rest.
STREAMS = {
    dialect.MAVLINK_MSG_ID_HEARTBEAT: Stream(_heartbeat, 1),
    dialect.MAVLINK_MSG_ID_CURRENT_MODE: Stream(_current_mode, 0.5),
    dialect.MAVLINK_MSG_ID_SYS_STATUS: Stream(_sys_status, 5),
    dialect.MAVLINK_MSG_ID_BATTERY_STATUS: Stream(_battery_status, 0.5),
    dialect.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: Stream(_extended_sys_state, 5),
    dialect.MAVLINK_MSG_ID_ESTIMATOR_STATUS: Stream(_estimator_status, 1),
    dialect.MAVLINK_MSG_ID_GPS_RAW_INT: Stream(_gps, 1),
    dialect.MAVLINK_MSG_ID_HOME_POSITION: Stream(_home, 0.5),
    dialect.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN: Stream(_origin, 0),
    dialect.MAVLINK_MSG_ID_AUTOPILOT_VERSION: Stream(_version, 0),
    dialect.MAVLINK_MSG_ID_LOCAL_POSITION_NED: Stream(_local_position, 30),
    dialect.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: Stream(_global_position, 50),
}


def ned(vector: Vector) -> Vector:
    """East, north and up as north, east and down; and the reverse."""
    return Vector(vector.y, vector.x, -vector.z)


def _earth(vehicle: EmbeddedVehicle, point_m: Vector) -> tuple[int, int, int]:
    latitude_deg, longitude_deg = vehicle.frame.to_earth(point_m.x, point_m.y)
    amsl_m = vehicle.frame.ground_amsl_m + point_m.z
    return _int32(latitude_deg * 1e7), _int32(longitude_deg * 1e7), _int32(amsl_m * 1e3)


def _int32(value: float) -> int:
    return round(min(max(value, -(2**31)), 2**31 - 1))


def _percent(vehicle: EmbeddedVehicle) -> int:
    return math.ceil(vehicle.battery.fraction * 100)


def _millivolts(vehicle: EmbeddedVehicle) -> int:
    return round(4 * (3600 + 450 * vehicle.battery.fraction))


def _ms(vehicle: EmbeddedVehicle) -> int:
    return _us(vehicle) // 1000 % 2**32


def _us(vehicle: EmbeddedVehicle) -> int:
    return round(vehicle.time_s * 1e6)
