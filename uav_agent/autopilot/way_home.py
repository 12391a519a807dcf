"""The checks and parameters that keep PX4's Return clear of a site's edges and buildings."""

import math

import shapely

from uav_agent.autopilot.check import Check
from uav_agent.autopilot.parameters import Rule
from uav_agent.flight import hazards
from uav_agent.flight.airspace import airspace_of, coast_s
from uav_agent.flight.obstacles import HOME_TOLERANCE_M, buildings_near
from uav_agent.flight.vehicle import Vehicle
from uav_agent.site import Anchor, Site, Vector

_ARRIVAL_M = 2.0  # NAV_ACC_RAD of a multirotor: from this far, Return begins to descend
_CONE_M = 10.0  # RTL_MIN_DIST, by default
_SETTLING_S = 10.0  # for a drone that passes home at full speed to come back


def _nearest_wall_m(site: Site, home: Vector) -> float:
    """Infinite if no coast over home can come near a building."""
    speed = site.max_speed_m_s
    reach_m = speed * coast_s(speed, site.braking_m_s2) + site.building_clearance_m + _CONE_M
    near = buildings_near(site, shapely.Point(home[:2]), reach_m)
    return min((distance_m for distance_m, _ in near), default=math.inf)


def checks(vehicle: Vehicle, site: Site, anchor: Anchor) -> list[Check]:
    airspace, home, found = airspace_of(site), vehicle.home, []
    if airspace.is_hard:
        places = (home, vehicle.position) if vehicle.landed else (home,)
        away_m = max(math.dist(place[:2], site.start_m[:2]) for place in places)
        latitude, longitude = anchor.to_earth(*site.start_m[:2])
        cure = (
            f"take off within {HOME_TOLERANCE_M:g} m of {latitude:.6f}, {longitude:.6f}, or draw "
            "home in site.area where you are: only the way to that point is kept clear"
        )
        text = f"the take-off is {away_m:,.1f} m from the site's home"
        found.append(Check("home as drawn", away_m <= HOME_TOLERANCE_M, text, cure))
    if site.map.buildings:
        wall_m, needed_m = _nearest_wall_m(site, home), site.building_clearance_m + _ARRIVAL_M
        text = f"a building is {wall_m:.0f} m from home" if wall_m < math.inf else "none is near"
        cure = f"take off at least {needed_m:g} m from every building"
        found.append(Check("buildings at home", wall_m >= needed_m, text, cure))
        lowest_m, least_m = site.service_heights_m[0], airspace.least_height_m(home.z)
        text = f"the roofs need a height of {least_m:.0f} m, with home at {home.z:+.1f} m"
        cure = "correct site.ground_amsl_m, or fly higher"
        found.append(Check("height over the roofs", least_m <= lowest_m, text, cure))
    if not vehicle.landed and (airspace.is_hard or site.map.buildings):
        hazard = hazards.against_taking_over(vehicle, site)
        found.append(Check("way home", not hazard, hazard or "clear", "then ask again"))
    return found


def rules(site: Site, home: Vector) -> list[Rule]:
    """Among buildings, these take the place of the usual rules of the same names."""
    if not site.map.buildings:
        return []
    roofs = "Land could come down on a roof"
    # Return's heights are from home. The roofs' are from the ground, which may lie above it.
    over_m, headroom_m = airspace_of(site).over_roofs_m - min(home.z, 0), site.ceiling_m - home.z
    height_m = min(float(math.ceil(max(site.service_heights_m[0], over_m))), headroom_m)
    found = [
        Rule("COM_OBL_RC_ACT", 3, lambda v: v == 3, f"return when the agent dies; {roofs}"),
        Rule("NAV_RCL_ACT", 2, lambda v: v == 2, f"return when the radio is lost; {roofs}"),
        Rule("NAV_DLL_ACT", 0, lambda v: v in (0, 2), f"go on or return without a link; {roofs}"),
        Rule("COM_LOW_BAT_ACT", 3, lambda v: v == 3, f"return on a low battery; {roofs}"),
        Rule("GF_ACTION", 3, lambda v: v == 3, f"return at PX4's own fence; {roofs}"),
        Rule(
            "RTL_RETURN_ALT",
            height_m,
            lambda v: over_m - 0.5 <= v <= headroom_m + 1,
            "Return stays over the roofs and under the site's ceiling",
        ),
    ]
    open_m = max(_nearest_wall_m(site, home) - site.building_clearance_m, _ARRIVAL_M)
    low = "Return flies under the roofs only in the open space around home"
    found += [
        Rule("RTL_MIN_DIST", float(int(min(open_m, _CONE_M))), lambda v: v <= open_m, low),
        Rule("NAV_ACC_RAD", _ARRIVAL_M, lambda v: v <= open_m, low),
    ]
    if open_m < math.inf:
        settle = "Return comes to rest over home before it descends between the buildings"
        found += [
            Rule("RTL_DESCEND_ALT", height_m, lambda v: v >= over_m - 0.5, settle),
            Rule("RTL_LAND_DELAY", _SETTLING_S, lambda v: _SETTLING_S <= v <= 30, settle),
        ]
    return found
