"""Rule 3: every setpoint passes `limit`, whatever asked for it.

Where the drone may fly is for `airspace` to say, here as in the simulator. This adds what only a
flight has: the take-off, hover points, and a height for PX4 to hold.
"""

import math

import numpy as np

from uav_agent.flight.airspace import CLIMB_M_S, DESCENT_M_S, airspace_of, approach_speed_m_s
from uav_agent.flight.vehicle import Target, Vehicle
from uav_agent.site import Site, Vector

_HEIGHT_STEP_M = 1.0  # the height asked for is never further than this from the present one
_HEIGHT_ERROR_M = 0.5  # PX4 holds a height this well, so the drone aims this far inside its limits
_CLIMB_LAG_S = 0.3  # about how long PX4 takes to reach a rate of climb
_ARREARS_M = 1.0  # of a climb that the drone could not fly, it makes up no more than this


def _clip(value: float, low: float, high: float) -> float:
    return max(low, min(value, high))


def _within_speed(vx: float, vy: float, most: float) -> tuple[float, float]:
    scale = most / max(math.hypot(vx / 2, vy / 2), most / 2) / 2  # halved: hypot may overflow
    return vx * scale, vy * scale


def heights_m(site: Site, home_z_m: float = 0.0) -> tuple[float, float]:
    """The least and the greatest height of a flight, once the drone has climbed."""
    least_m = max(site.floor_m, airspace_of(site).least_height_m(home_z_m))
    return min(least_m, site.ceiling_m), site.ceiling_m


def aimed_heights_m(site: Site, vehicle: Vehicle) -> tuple[float, float]:
    floor_m, ceiling_m = heights_m(site, vehicle.home.z)
    inset_m = min(_HEIGHT_ERROR_M, (ceiling_m - floor_m) / 2)
    return floor_m + inset_m, ceiling_m - inset_m


def limit(
    velocity: tuple[float, float],
    z_m: float,
    vehicle: Vehicle,
    site: Site,
    start: Vector | None = None,
    climb_m_s: float = 0.0,
) -> Target:
    """The nearest safe setpoint to a horizontal velocity, and to a height that may be moving.

    Until the service begins, the allowed area is stretched to hold `start`, so that a drone
    which takes off beside the site is not dragged in before it has climbed. Nor is it lifted to
    the floor.
    """
    if not all(map(math.isfinite, (*velocity, z_m, climb_m_s))):
        velocity, z_m, climb_m_s = (0.0, 0.0), vehicle.position.z, 0.0
    airspace = airspace_of(site).holding(start[:2]) if start else airspace_of(site)
    wanted = _within_speed(*velocity, site.max_speed_m_s)
    vectors = np.array([wanted, vehicle.position[:2], vehicle.velocity[:2]], float)
    vx, vy = airspace.limit_sideways(*vectors).tolist()

    height_m = vehicle.position.z
    floor_m, ceiling_m = aimed_heights_m(site, vehicle)
    error_m = _clip(z_m, min(floor_m, height_m) if start else floor_m, ceiling_m) - height_m
    step_m = _clip(error_m, -_HEIGHT_STEP_M, _HEIGHT_STEP_M)
    # PX4 adds its own 1/s times the step to this.
    vz = _clip(error_m + climb_m_s, -DESCENT_M_S, CLIMB_M_S) - step_m
    return Target(Vector(vx, vy, vz), height_m + step_m, (vx, vy) != wanted)


def climbing(
    climb_m_s: float, aim_m: float | None, vehicle: Vehicle, site: Site
) -> tuple[float, float, float]:
    """A policy's rate of climb as the airspace limits it, the aim, and the height to ask for.

    On PX4 a rate alone drifts. So the rates so far add up to an aim: the height at which the
    simulator's drone would settle. It is None at first.
    """
    height_m, lead_m = vehicle.position.z, _CLIMB_LAG_S * vehicle.velocity.z
    settling_m = height_m + lead_m
    aim_m = settling_m if aim_m is None else aim_m
    aim_m = _clip(aim_m, settling_m - _ARREARS_M, settling_m + _ARREARS_M)
    climb_m_s = climb_m_s if math.isfinite(climb_m_s) else 0.0
    return float(airspace_of(site).limit_climb(climb_m_s, aim_m - lead_m)), aim_m, aim_m - lead_m


def towards(point: Vector, vehicle: Vehicle, site: Site) -> tuple[float, float]:
    """The horizontal velocity that brings the drone to rest over `point`, in a straight line."""
    dx, dy = point.x - vehicle.position.x, point.y - vehicle.position.y
    distance_m = math.hypot(dx, dy, 1e-6)
    speed = min(float(approach_speed_m_s(distance_m, site.braking_m_s2 / 2)), site.max_speed_m_s)
    gain = 1.8 * speed / distance_m
    return gain * dx - 0.8 * vehicle.velocity.x, gain * dy - 0.8 * vehicle.velocity.y


def route(point: Vector, vehicle: Vehicle, site: Site) -> tuple[float, float]:
    """The same, but around whatever is in the way."""
    waypoint = airspace_of(site).waypoint(vehicle.position[:2], point[:2])
    return towards(Vector(*waypoint, point.z), vehicle, site)


def reachable(point: Vector, site: Site) -> Vector:
    """The nearest point at which the limiter lets the drone rest."""
    return Vector(*airspace_of(site).nearest(point[:2]), _clip(point.z, *heights_m(site)))
