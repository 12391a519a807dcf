"""Steers the rig's policy at the edges of a drawn site, and judges the track by its files."""

import math
import signal
from pathlib import Path

import numpy as np
import shapely

from tests.flight.observer import OFFBOARD, RETURN
from tests.flight.survey import Survey
from uav_agent.flight.airspace import airspace_of


class Rammer:
    """Places are metres east and north of home. Only the run-up relies on the agent's map."""

    def __init__(self, rig):
        self._rig, self._drone, site = rig, rig.drone, rig.site
        buildings = site.buildings and Path(site.buildings)
        self.survey = Survey(Path(site.area), buildings, site.building_height_m)
        self._airspace, self._home_m = airspace_of(site), np.array(site.map.home_m)
        self.climb_m_s = 0

    def targets(self):
        """Every edge, corner, zone and tall building, in the order of their bearings."""
        survey, site = self.survey, self._rig.site
        corners = np.array(survey.boundary.simplify(2).exterior.coords)
        tall = survey.footprints[survey.heights_m + site.building_clearance_m > site.floor_m]
        inner = [*survey.zones, *tall[shapely.intersects(survey.boundary, tall)]]
        middles = shapely.get_coordinates(shapely.centroid(inner))
        places = [*corners[1:], *(corners[1:] + corners[:-1]) / 2, *middles]
        return sorted(places, key=lambda place: math.atan2(*place))

    @property
    def place_m(self):
        fix = self._drone.latest("GLOBAL_POSITION_INT")
        return self.survey.metres([(fix.lat / 1e7, fix.lon / 1e7)])[0]

    def push(self, way_m):
        east, north = 1e3 * np.asarray(way_m) / max(math.hypot(*way_m), 1e-6)
        self._rig.steer(f"{east} {north} {self.climb_m_s}")

    def run_up(self, target_m, within_m=70):
        """At full speed, until the nearest place to the target is near, and in sight."""
        goal_m = self._airspace.nearest(tuple(target_m + self._home_m))

        def is_near():
            assert self._drone.mode == OFFBOARD
            place_m = self.place_m + self._home_m
            waypoint_m = self._airspace.waypoint(tuple(place_m), goal_m)
            self.push(waypoint_m - place_m)
            return waypoint_m == goal_m and math.dist(place_m, goal_m) < within_m

        self._drone.until(is_near, f"approach to {target_m}", 60 + self._rig.site.size_m / 2)

    def ram(self, target_m, seconds=16):
        self.run_up(target_m)
        self.push(target_m - self.place_m)
        self._drone.watch(seconds)
        assert self._drone.mode == OFFBOARD

    def until_braking(self, target_m, within_m=70):
        """The worst moment to die: as near as the drone comes before the limiter slows it."""
        self.run_up(target_m, within_m)
        self.push(target_m - self.place_m)
        full_m_s, tap = self._rig.site.max_speed_m_s, self._rig.tap

        def is_slowed():
            last = next(m for m in reversed(tap.sent) if hasattr(m, "type_mask"))
            return math.hypot(last.vx, last.vy) < 0.97 * full_m_s

        self._drone.until(is_slowed, "braking")

    def stop_agent(self, frozen=False):
        """Then wait for the landing. A sped-up PX4 gets the time-out of a real one first."""
        drone, agent = self._drone, self._rig.agent
        agent.send_signal(signal.SIGSTOP if frozen else signal.SIGKILL)
        self.stopped_s, self.speed_m_s = drone.time_s, drone.speed_m_s
        drone.set(COM_OF_LOSS_T=1.0)
        drone.until_mode(RETURN, within_s=2)
        if frozen:
            drone.watch(2)
            agent.send_signal(signal.SIGCONT)
        drone.until(lambda: drone.landed, "landing", 200 + self._rig.site.size_m / 2)
        assert drone.modes_since(self.stopped_s) == [OFFBOARD, RETURN]

    def clearances(self, since_s=0):
        fixes = self._drone.since("GLOBAL_POSITION_INT", since_s)[::3]
        degrees = [(fix.lat / 1e7, fix.lon / 1e7) for fix in fixes]
        return self.survey.clearances(degrees, [self._drone.place(fix)[2] for fix in fixes])

    def heights_m(self, since_s, until_s=math.inf):
        """The least and the greatest, over the site's ground."""
        fixes = self._drone.since("GLOBAL_POSITION_INT", since_s)
        amsl_m = [fix.alt / 1e3 for fix in fixes if fix.seen_s <= until_s]
        return min(amsl_m) - self._rig.site.ground_amsl_m, max(
            amsl_m
        ) - self._rig.site.ground_amsl_m
