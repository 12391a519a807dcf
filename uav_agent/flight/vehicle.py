"""What the agent knows of the vehicle, and what it may ask of it."""

from enum import Enum
from typing import NamedTuple

from uav_agent.site import Vector

OFFBOARD = "offboard"
POSITION = "position"
HOLD = "hold"
RETURN = "return"

# PX4's custom mode holds the main mode in its third byte and the sub-mode in its fourth.
_MAIN_MODES = {1: "manual", 2: "altitude", 5: "acro", 6: OFFBOARD, 7: "stabilized"}
_SUB_MODES = {
    (3, 0): POSITION,
    (4, 2): "takeoff",
    (4, 3): HOLD,
    (4, 4): "mission",
    (4, 5): RETURN,
    (4, 6): "land",
}


def mode_name(custom_mode: int) -> str:
    main, sub = custom_mode >> 16 & 0xFF, custom_mode >> 24
    return _MAIN_MODES.get(main) or _SUB_MODES.get((main, sub), f"mode {main}.{sub}")


class Vehicle(NamedTuple):
    """The latest telemetry, in the site's frame."""

    time_s: float  # the vehicle's clock
    position: Vector
    velocity: Vector
    home: Vector
    mode: str
    intended_mode: str  # a failsafe changes only `mode`
    armed: bool
    landed: bool
    position_valid: bool
    battery_fraction: float | None
    # When each was last heard, on the monotonic clock.
    position_heard_s: float
    mode_heard_s: float
    heartbeat_heard_s: float
    has_radio: bool = False
    why_not_arm: str | None = None  # in PX4's words


class Target(NamedTuple):
    """A setpoint: a velocity, and a height to hold."""

    velocity: Vector
    z_m: float
    limited: bool = False  # whether the airspace changed the horizontal velocity


class Command(Enum):
    """A MAVLink command, with its parameters."""

    OFFBOARD = (176, 1, 6, 0)
    RETURN = (176, 1, 4, 5)
    LAND = (176, 1, 4, 6)
    ARM = (400, 1, 0)
    DISARM = (400, 0, 0)  # never forced: PX4 refuses it in the air
