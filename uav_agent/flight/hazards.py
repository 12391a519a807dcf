"""What the site forbids at this moment: taking the drone from a pilot, or landing it."""

import math

import shapely

from uav_agent.flight.airspace import Enclosure, airspace_of, coast_s
from uav_agent.flight.obstacles import Shape, buildings_near
from uav_agent.flight.vehicle import Vehicle
from uav_agent.site import Site


def _coast(vehicle: Vehicle, site: Site) -> Shape:
    """The ground over which PX4 would bring the drone to rest."""
    (x, y, _), (vx, vy, _) = vehicle.position, vehicle.velocity
    ahead_s = coast_s(math.hypot(vx, vy), site.braking_m_s2)
    return shapely.MultiPoint([(x, y), (x + vx * ahead_s, y + vy * ahead_s)]).convex_hull


def against_taking_over(vehicle: Vehicle, site: Site) -> str | None:
    """The agent begins by climbing straight up, and might die at once."""
    airspace, coast, room_m = airspace_of(site), _coast(vehicle, site), site.building_clearance_m
    if isinstance(airspace, Enclosure) and not airspace.returnable.covers(coast):
        return "from here the way home is not clear; the pilot must fly nearer to home, and stop"
    roof_m = max((b.height_m for _, b in buildings_near(site, coast, room_m)), default=-math.inf)
    if vehicle.position.z < roof_m + room_m:
        return f"a building is within {room_m:g} m; the pilot must climb over it, or fly clear"
    return None


def against_landing(vehicle: Vehicle, site: Site) -> str | None:
    if buildings_near(site, _coast(vehicle, site), site.building_clearance_m):
        return "it would come down on a building or beside one; order return, or land by radio"
    return None
