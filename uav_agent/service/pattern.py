"""The calibration flight: velocity steps of several sizes, out from the site's middle and back."""

import math
import random

from shapely import Polygon
from shapely.ops import polylabel

from uav_agent.flight.airspace import CLIMB_M_S, DESCENT_M_S, airspace_of
from uav_agent.flight.state import Guidance
from uav_agent.flight.vehicle import Vehicle
from uav_agent.service import Allocation, Publish
from uav_agent.service.roster import Roster
from uav_agent.site import Site, Vector

# Each leg's share of the top speed, and its length in seconds. Reversals at full speed show the
# acceleration limit, long legs the drag and the integrator, and short ones the lag.
_LEGS = [(0.3, 4), (0.6, 6), (1.0, 8), (0.0, 4), (1.0, 3), (0.5, 1.5), (0.5, 1.5), (0.8, 5)]
_TURN_RAD = 0.5
# A policy may change its command in every slot, and that takes power. So every third leg does.
_DITHER_EVERY, _DITHER_SHARE = 3, 0.25
# Where the height is free, the legs take these rates in turn. They add up to about nothing.
_CLIMBS_M_S = [0.0, -DESCENT_M_S, -DESCENT_M_S, CLIMB_M_S, 0.0, -1.0, 1.0]
_LEVEL_S = 2.0  # a leg starts level, or a fit would take the climb's start for the turn's cost


class Pattern:
    def __init__(self, site: Site) -> None:
        self._site = site
        roomiest = polylabel(Polygon(airspace_of(site).outline_m))
        self._centre = Vector(roomiest.x, roomiest.y, site.altitude_m)
        self._leg, self._ends_s = -1, -math.inf
        self._velocity = (0.0, 0.0)
        self._noise = random.Random(0)

    def guide(self, roster: Roster, vehicle: Vehicle, slot: int | None) -> Guidance:
        if slot is None:
            return Guidance(self._centre)
        if vehicle.time_s >= self._ends_s:
            self._leg += 1
            share, seconds = _LEGS[self._leg % len(_LEGS)]
            self._ends_s = vehicle.time_s + seconds
            position, speed = vehicle.position, share * self._site.max_speed_m_s
            inward = math.atan2(self._centre.y - position.y, self._centre.x - position.x)
            heading = inward + _TURN_RAD * (self._leg % 3 - 1)
            self._velocity = (speed * math.cos(heading), speed * math.sin(heading))
        climb_m_s = _CLIMBS_M_S[self._leg % len(_CLIMBS_M_S)] if self._site.free_altitude else None
        if (
            climb_m_s
            and vehicle.time_s < self._ends_s - _LEGS[self._leg % len(_LEGS)][1] + _LEVEL_S
        ):
            climb_m_s = 0.0
        most_m_s = _DITHER_SHARE * self._site.max_speed_m_s * (self._leg % _DITHER_EVERY == 1)
        east, north = (v + self._noise.uniform(-most_m_s, most_m_s) for v in self._velocity)
        return Guidance(self._centre, (east, north), climb_m_s=climb_m_s)

    def allocate(
        self, roster: Roster, vehicle: Vehicle, slot: int | None, publish: Publish
    ) -> Allocation:
        return Allocation()
