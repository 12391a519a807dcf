import math
from collections import deque

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from sim_bridge.physics.airframe import VelocityLoop, at_rest
from tests.uav_agent.flight.sites import ELL, free_area
from tests.uav_agent.flight.vehicles import CENTRE, PARKED, SITE
from uav_agent.flight.limiter import limit, reachable, route, towards
from uav_agent.site import Site, Vector

AIRFRAMES = {
    "px4": VelocityLoop(),
    "no drag": VelocityLoop(drag_per_s=0.05),
    "heavy": VelocityLoop(gain_per_s=0.9, max_acceleration_m_s2=4, lag_s=0.45, drag_per_s=0.2),
}
anything = st.floats()
places = st.builds(Vector, st.floats(-500, 600), st.floats(-500, 600), st.floats(-5, 200))
speeds = st.builds(Vector, *[st.floats(-30, 30)] * 3)


def fly(site, airframe, start, wish, seconds):
    """The track of a drone whose setpoints arrive two ticks late."""
    drone, on_the_way = at_rest(np.array([start], float)), deque([(0.0, 0.0)] * 2)
    for tick in range(seconds * 10):
        (x, y), (vx, vy) = drone.position_m[0], drone.velocity_m_s[0]
        vehicle = PARKED._replace(position=Vector(x, y, 12), velocity=Vector(vx, vy, 0))
        on_the_way.append(limit(wish(tick / 10, vehicle), 12, vehicle, site).velocity[:2])
        drone = airframe.move(drone, np.array([on_the_way.popleft()]), 0.1)
        yield vehicle


@settings(max_examples=400)
@given(anything, anything, anything, places, speeds)
def test_whatever_is_asked_the_setpoint_is_finite_and_within_limits(vx, vy, z, position, velocity):
    target = limit((vx, vy), z, PARKED._replace(position=position, velocity=velocity), SITE)
    assert all(map(math.isfinite, (*target.velocity, target.z_m)))
    assert math.hypot(*target.velocity[:2]) <= SITE.max_speed_m_s + 1e-9
    assert min(SITE.floor_m, position.z) - 1e-9 <= target.z_m
    assert target.z_m <= max(SITE.ceiling_m, position.z - 1) + 1e-9
    assert -1.5 - 1e-9 <= target.velocity.z + target.z_m - position.z <= 3 + 1e-9


def test_a_sound_command_in_the_open_passes_unchanged():
    vehicle = PARKED._replace(position=CENTRE, velocity=Vector(6, -8, 0))
    assert limit((6, -8), 12, vehicle, SITE) == ((6, -8, 0), 12, False)


def test_a_command_that_is_not_a_number_stops_the_drone():
    target = limit((math.nan, 3), 12, PARKED._replace(position=CENTRE), SITE)
    assert target == ((0, 0, 0), 12, False)


@settings(max_examples=40)
@given(
    st.sampled_from(list(AIRFRAMES.values())),
    st.sampled_from([SITE, Site(), Site(size_m=30, margin_m=2), Site(margin_m=5)]),
    st.lists(st.tuples(st.floats(0, 2 * math.pi), st.floats(0.3, 35)), min_size=1, max_size=5),
)
def test_no_sequence_of_pushes_takes_the_drone_past_the_margin(airframe, site, pushes):
    def wish(time_s, _):
        headings, seconds = zip(*pushes, strict=True)
        heading = headings[np.searchsorted(np.cumsum(seconds[:-1]), time_s)]
        return 1e6 * math.cos(heading), 1e6 * math.sin(heading)

    centre = site.size_m / 2
    for vehicle in fly(site, airframe, (centre, centre), wish, 60):
        assert max(abs(v - centre) for v in vehicle.position[:2]) <= centre + site.margin_m


@pytest.mark.parametrize("airframe", AIRFRAMES)
def test_it_comes_to_rest_over_a_far_point(airframe):
    site, point = Site(), Vector(390, 20, 12)
    *_, last = fly(site, AIRFRAMES[airframe], (200, 200), lambda _, v: towards(point, v, site), 55)
    assert math.dist(last.position, point) < 0.7
    assert math.hypot(*last.velocity) < 0.3


def test_a_drone_that_starts_beside_the_site_climbs_straight_up():
    beside = PARKED._replace(position=Vector(-80, 50, 1))
    assert limit((0, 0), 12, beside, SITE, start=beside.position).velocity == (0, 0, 2)
    assert limit((0, 0), 12, beside, SITE).velocity.x > 5


def test_a_hover_point_is_brought_within_the_limits():
    assert reachable(Vector(-7, 300, 500), SITE) == (0, 100, SITE.ceiling_m)


def test_a_limited_setpoint_says_so():
    at_edge = PARKED._replace(position=Vector(110, 50, 12))
    assert limit((10, 0), 12, at_edge, SITE).limited
    assert not limit((-1e6, 0), 12, at_edge, SITE).limited  # only its speed was too great


def test_it_reaches_a_point_that_a_corner_hides():
    point = reachable(Vector(110, 280, 30), ELL)
    track = list(fly(ELL, VelocityLoop(), (280, 110), lambda _, v: route(point, v, ELL), 70))
    assert shapely.contains_xy(free_area(ELL), [v.position[:2] for v in track]).all()
    assert math.dist(track[-1].position[:2], point[:2]) < 0.7


def test_a_hover_point_keeps_out_of_zones_and_over_the_roofs():
    relay = replace(ELL, free_altitude=False, floor_m=5)
    x, y, z = reachable(Vector(172, 60, 5), relay)
    assert (x, z) == pytest.approx((162, 17), abs=0.6)
    assert free_area(ELL).contains(shapely.Point(x, y))


def test_a_take_off_near_a_drawn_edge_climbs_straight_up():
    beside = PARKED._replace(position=Vector(6, 60, 1))
    assert limit((0, 0), 30, beside, ELL, start=beside.position).velocity[:2] == (0, 0)
    assert limit((0, 0), 30, beside, ELL).velocity.x > 0.5
