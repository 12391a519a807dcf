"""The velocity that each mode asks for. Vectors are east, north and up from the start point."""

import math
from typing import NamedTuple

from sim_bridge.live.embedded.commander import MANUAL, Mode
from sim_bridge.live.embedded.parameters import Parameters
from uav_agent.site import Vector

NOWHERE = Vector(math.nan, math.nan, math.nan)
STILL = Vector(0.0, 0.0, 0.0)

_GAIN_PER_S = 0.95  # MPC_XY_P, and nearly MPC_Z_P
_APPROACH_M_S2 = 1.0
_ARRIVED_M = 0.8  # NAV_MC_ALT_RAD
_DRIFT_M_S = 0.06  # on PX4, a vertical velocity of 0 climbed 15 m in four minutes


class OffboardSetpoint(NamedTuple):
    """NaN marks what is not controlled."""

    position_m: Vector
    velocity_m_s: Vector


def follow(setpoint: OffboardSetpoint, position_m: Vector, parameters: Parameters) -> Vector:
    """Offboard. No number is too large, and an axis without one just stops the drone."""
    if not all(any(map(math.isfinite, axis)) for axis in zip(*setpoint, strict=True)):
        return STILL
    x, y, z = (
        _finite(_GAIN_PER_S * (wanted_m - actual_m)) + _finite(feed_m_s)
        for wanted_m, feed_m_s, actual_m in zip(*setpoint, position_m, strict=True)
    )
    if not math.isfinite(setpoint.position_m.z):
        z += _DRIFT_M_S
    return Vector(*_limit(x, y, parameters["MPC_XY_VEL_MAX"]), z)


class Navigator:
    """Flies one mode other than Offboard, from the moment that it is entered."""

    def __init__(
        self, mode: Mode, position_m: Vector, velocity_m_s: Vector, home_m: Vector, p: Parameters
    ) -> None:
        self._mode = mode
        self._parameters = p
        self._home_m = home_m
        self._command_m_s = velocity_m_s
        self._goal_m = position_m
        self._braking = True
        self._climbing = mode in (Mode.TAKEOFF, Mode.RETURN) and position_m.z > 0
        self._over_home_s = 0.0
        self.landing = mode is Mode.LAND
        if mode is Mode.TAKEOFF:
            self.climb_to(position_m.z + p["MIS_TAKEOFF_ALT"])
        elif mode is Mode.RETURN:
            self.landing = position_m.z <= 0
            self.climb_to(max(position_m.z, self._return_height_m(position_m)))

    @property
    def height_m(self) -> float:
        return self._goal_m.z

    def climb_to(self, height_m: float) -> None:
        self._goal_m = self._goal_m._replace(z=height_m)

    def has_climbed(self, position_m: Vector) -> bool:
        return position_m.z > max(0.0, self._goal_m.z - _ARRIVED_M)

    def steer(self, position_m: Vector, sticks: Vector | None, elapsed_s: float) -> Vector:
        p = self._parameters
        if self._mode in MANUAL:
            wanted = self._by_hand(sticks)
        else:
            if self._mode is Mode.RETURN:
                self._go_home(position_m, elapsed_s)
            wanted = self._to_goal(position_m)
        last = self._command_m_s
        dx, dy = _limit(wanted.x - last.x, wanted.y - last.y, p["MPC_ACC_HOR"] * elapsed_s)
        self._command_m_s = Vector(last.x + dx, last.y + dy, wanted.z)
        return self._command_m_s

    def _by_hand(self, sticks: Vector | None) -> Vector:
        p = self._parameters
        if sticks is None:  # so with no radio, the default answer to Offboard loss is to sink
            return Vector(0.0, 0.0, -p["MPC_LAND_SPEED"])
        vertical_m_s = p["MPC_Z_VEL_MAX_UP" if sticks.z > 0 else "MPC_Z_VEL_MAX_DN"]
        x, y = _limit(sticks.x, sticks.y, 1)
        return Vector(x * p["MPC_VEL_MANUAL"], y * p["MPC_VEL_MANUAL"], sticks.z * vertical_m_s)

    def _to_goal(self, position_m: Vector) -> Vector:
        p = self._parameters
        if self._braking:
            self._goal_m = Vector(position_m.x, position_m.y, self._goal_m.z)
            self._braking = math.hypot(*self._command_m_s[:2]) > 0.1
        x, y, z = (_GAIN_PER_S * (g - a) for g, a in zip(self._goal_m, position_m, strict=True))
        stoppable_m_s = math.sqrt(2 * _APPROACH_M_S2 * math.hypot(x, y))
        if self.landing:
            z = -self._landing_speed_m_s(position_m.z)
        elif self._mode is Mode.TAKEOFF:
            z = min(z, p["MPC_TKO_SPEED"])
        return Vector(*_limit(x, y, min(p["MPC_XY_CRUISE"], stoppable_m_s)), z)

    def _go_home(self, position_m: Vector, elapsed_s: float) -> None:
        p, home_m = self._parameters, self._home_m
        if self._climbing:
            if self.has_climbed(position_m):
                self._climbing = self._braking = False
                self._goal_m = Vector(home_m.x, home_m.y, self._goal_m.z)
        elif not self.landing and math.dist(position_m[:2], home_m[:2]) < p["NAV_ACC_RAD"]:
            if p["RTL_LAND_DELAY"]:
                self.climb_to(min(self._goal_m.z, p["RTL_DESCEND_ALT"]))
            self._over_home_s += elapsed_s * (position_m.z < self._goal_m.z + _ARRIVED_M)
            self.landing = 0 <= p["RTL_LAND_DELAY"] <= self._over_home_s  # -1 waits for ever

    def _return_height_m(self, position_m: Vector) -> float:
        """Near home, PX4 climbs only to a cone of 45 degrees."""
        p = self._parameters
        distance_m = math.dist(position_m[:2], self._home_m[:2])
        if distance_m > p["RTL_MIN_DIST"]:
            return p["RTL_RETURN_ALT"]
        return min(p["RTL_RETURN_ALT"], max(distance_m, 2 * min(distance_m, p["NAV_ACC_RAD"])))

    def _landing_speed_m_s(self, height_m: float) -> float:
        """It slows between 10 and 5 m, and crawls the last metre."""
        p = self._parameters
        if height_m < 1:
            return p["MPC_LAND_CRWL"]
        high = min(max(height_m / 5 - 1, 0), 1)
        return high * p["MPC_Z_VEL_MAX_DN"] + (1 - high) * p["MPC_LAND_SPEED"]


def _finite(value: float) -> float:
    return value if math.isfinite(value) else 0.0


def _limit(x: float, y: float, length: float) -> tuple[float, float]:
    actual = math.hypot(x, y)
    return (x * length / actual, y * length / actual) if actual > max(length, 0) else (x, y)
