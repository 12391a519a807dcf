"""Rule 3: every setpoint passes `limit`, whatever asked for it."""

import math

from uav_agent.flight.vehicle import Target, Vehicle
from uav_agent.site import Site, Vector

CLIMB_M_S = 3.0
DESCENT_M_S = 1.5
_REACTION_S = 0.8  # a tick, the link, and the time to tilt the other way
_SPARE_M = 6.0  # it aims to stop this far inside the margin
# PX4's velocity loop keeps pushing for seconds after a fast run, while its integrator unwinds.
# So asking for the allowed speed is not enough: any excess is fed back against it.
_EXCESS_GAIN = 1.5
_HEIGHT_STEP_M = 1.0  # the height asked for is never further than this from the present one


def approach_speed_m_s(distance_m: float, braking_m_s2: float) -> float:
    """The speed from which the drone stops within a distance; negative once it is past."""
    lead = braking_m_s2 * _REACTION_S
    speed = math.sqrt(lead**2 + 2 * braking_m_s2 * abs(distance_m)) - lead
    return math.copysign(speed, distance_m)


def _clip(value: float, low: float, high: float) -> float:
    return max(low, min(value, high))


def _greatest(room_m: float, speed_m_s: float, site: Site) -> float:
    """The greatest command towards an edge that is `room_m` away."""
    allowed = approach_speed_m_s(room_m, site.braking_m_s2)
    return allowed - _EXCESS_GAIN * max(0.0, speed_m_s - allowed)


def _within_speed(vx: float, vy: float, most: float) -> tuple[float, float]:
    scale = most / max(math.hypot(vx / 2, vy / 2), most / 2) / 2  # halved: hypot may overflow
    return vx * scale, vy * scale


def limit(
    velocity: tuple[float, float],
    z_m: float,
    vehicle: Vehicle,
    site: Site,
    start: Vector | None = None,
) -> Target:
    """The nearest safe setpoint to a horizontal velocity and a height.

    Until the service begins, the allowed area is stretched to hold `start`, so that a drone
    which takes off beside the site is not dragged in before it has climbed.
    """
    if not all(map(math.isfinite, (*velocity, z_m))):
        velocity, z_m = (0.0, 0.0), vehicle.position.z
    command = list(_within_speed(*velocity, site.max_speed_m_s))
    for axis in (0, 1):
        low, high = _SPARE_M - site.margin_m, site.size_m + site.margin_m - _SPARE_M
        if start is not None:
            low, high = min(low, start[axis] - 1), max(high, start[axis] + 1)
        place, speed = vehicle.position[axis], vehicle.velocity[axis]
        least, most = -_greatest(place - low, -speed, site), _greatest(high - place, speed, site)
        if least > most:  # too fast for either edge to be kept: brake
            least = most = most if speed > 0 else least
        command[axis] = _clip(command[axis], least, most)
    vx, vy = _within_speed(command[0], command[1], site.max_speed_m_s)

    height_m = vehicle.position.z
    error_m = _clip(z_m, min(site.floor_m, height_m), site.ceiling_m) - height_m
    step_m = _clip(error_m, -_HEIGHT_STEP_M, _HEIGHT_STEP_M)
    # PX4 adds its own 1/s times the step to this.
    vz = _clip(error_m - step_m, _HEIGHT_STEP_M - DESCENT_M_S, CLIMB_M_S - _HEIGHT_STEP_M)
    return Target(Vector(vx, vy, vz), height_m + step_m)


def towards(point: Vector, vehicle: Vehicle, site: Site) -> tuple[float, float]:
    """The horizontal velocity that brings the drone to rest over `point`."""
    dx, dy = point.x - vehicle.position.x, point.y - vehicle.position.y
    distance_m = math.hypot(dx, dy, 1e-6)
    speed = min(approach_speed_m_s(distance_m, site.braking_m_s2 / 2), site.max_speed_m_s)
    gain = 1.8 * speed / distance_m
    return gain * dx - 0.8 * vehicle.velocity.x, gain * dy - 0.8 * vehicle.velocity.y


def reachable(point: Vector, site: Site) -> Vector:
    """The nearest point at which the limiter lets the drone rest."""
    inset_m = max(0.0, _SPARE_M - site.margin_m)
    x, y = (_clip(value, inset_m, site.size_m - inset_m) for value in point[:2])
    return Vector(x, y, site.allowed_height_m(point.z))
