import math

import numpy as np
import pytest
import shapely
from msgspec.structs import replace

from sim_bridge.physics.airframe import Drone, VelocityLoop, at_rest
from sim_bridge.physics.arrays import limit_length
from tests.uav_agent.flight.sites import ELL, box, free_area, random_site
from uav_agent.errors import InputError
from uav_agent.flight.airspace import airspace_of
from uav_agent.site import Building, Site

AIRFRAMES = [
    VelocityLoop(),
    VelocityLoop(drag_per_s=0.05),
    VelocityLoop(gain_per_s=0.9, max_acceleration_m_s2=4, lag_s=0.45, drag_per_s=0.2),
    VelocityLoop(gain_per_s=2.5, max_acceleration_m_s2=12, lag_s=0.12, drag_per_s=0.3),
]
BEARINGS = np.stack([f(np.arange(12) * math.tau / 12) for f in (np.cos, np.sin)], axis=-1)


def ram(site, airframe, slot_s, rng, drones=32, seconds=90):
    """Each slot's states and commands, of drones that push one way for a while and then another."""
    airspace = airspace_of(site, slot_s)
    state = at_rest(np.tile(np.float32(site.start_m), (drones, 1, 1)))
    wish, patience_s = np.zeros((drones, 1, 3), np.float32), rng.uniform(1, 40, drones)
    for slot in range(round(seconds / slot_s)):
        turning = (rng.random(drones) < slot_s / patience_s) | (slot == 0)
        wish[turning] = 1e3 * rng.normal(size=(turning.sum(), 1, 3))
        wish[..., :2] = limit_length(wish[..., :2], site.max_speed_m_s)
        command = airspace.limit(wish, state.position_m, state.velocity_m_s)
        yield state, command
        state = airframe.fly(state, command, slot_s)


def coast(airframe, state, command):
    """PX4 flies the last setpoint for a second, and then brakes at 3 m/s² and holds that course."""
    track = []
    for _ in range(11):
        state = airframe.move(state, command, 0.1)
    planned_m, planned_m_s = state.position_m, state.velocity_m_s
    for tick in range(100):
        planned_m_s = planned_m_s - limit_length(planned_m_s, min(0.3, 0.04 * tick) + 1e-6)
        planned_m = planned_m + 0.1 * planned_m_s
        state = airframe.move(state, planned_m_s + 0.95 * (planned_m - state.position_m), 0.1)
        track.append(state.position_m)
    return np.array(track)


@pytest.mark.parametrize("seed", range(12))
def test_neither_ramming_nor_the_agents_death_leaves_a_random_site(seed):
    rng = np.random.default_rng(seed)
    site = random_site(rng, max_speed_m_s=float(rng.choice([5, 10, 20])))
    airframe, slot_s, free = AIRFRAMES[seed % 4], [0.1, 0.5, 2.0][seed % 3], free_area(site)
    states, commands = zip(*ram(site, airframe, slot_s, rng), strict=True)
    flown = Drone(*(np.concatenate(field)[:, 0] for field in zip(*states, strict=True)))
    assert shapely.contains_xy(free, *flown.position_m.T[:2]).all()
    assert site.floor_m - 0.01 < flown.position_m[:, 2].min() < site.floor_m + 1
    assert site.ceiling_m - 1 < flown.position_m[:, 2].max() < site.ceiling_m + 0.01
    assert shapely.distance(free.boundary, shapely.multipoints(flown.position_m[::7, :2])) < 15

    deaths = rng.choice(len(flown.position_m), 1000)
    last = np.concatenate(commands)[deaths, 0, :2]
    track = coast(airframe, Drone(*(field[deaths, :2] for field in flown)), last)
    assert shapely.contains_xy(free, *track.T).all()
    homes = np.array(site.map.home_m) + 5 * BEARINGS[rng.integers(12, size=len(deaths))]
    assert shapely.contains(free, shapely.linestrings(np.stack([track[-1], homes], 1))).all()


@pytest.mark.parametrize("slot_s", [0.1, 0.5, 2.0])
@pytest.mark.parametrize("airframe", AIRFRAMES)
def test_ramming_keeps_within_the_margin_of_a_square(airframe, slot_s):
    for site in Site(size_m=600, max_speed_m_s=20), Site(size_m=60, margin_m=5):
        flight = ram(site, airframe, slot_s, np.random.default_rng(0), seconds=60)
        away_m = max(abs(state.position_m[..., :2] - site.size_m / 2).max() for state, _ in flight)
        assert site.size_m / 2 + site.margin_m - 7 < away_m < site.size_m / 2 + site.margin_m


@pytest.mark.parametrize("site", [ELL, Site(free_altitude=True)], ids=["drawn", "square"])
def test_a_safe_command_comes_back_bit_for_bit_whatever_the_others_do(site):
    rng = np.random.default_rng(1)
    command = np.asfortranarray(rng.uniform(-1.4, 1.4, (50, 2, 3)), np.float32)
    position = np.zeros_like(command) + np.float32(site.start_m)
    position[0, :, 0] = -30
    limited = airspace_of(site).limit(command, position, np.zeros_like(command))
    assert limited.dtype == np.float32
    assert (limited[1:] == command[1:]).all()
    assert (limited[0, :, 0] > 2).all()


def test_it_slides_along_an_edge():
    at_edge = np.array([100.0, 8, 30])
    east, north, _ = airspace_of(ELL).limit(np.array([3.0, -6, 0]), at_edge, np.zeros(3))
    assert (east, north) == pytest.approx((3, 0), abs=0.1)


def test_the_outline_leaves_out_what_home_cannot_see_and_keeps_what_is_flown_over():
    outline = shapely.Polygon(airspace_of(ELL).outline_m)
    assert shapely.contains_xy(outline, [85, 280, 110, 10], [60, 10, 280, 10]).all()
    assert not shapely.contains_xy(outline, [250, 40, 200], [60, 260, 200]).any()
    assert airspace_of(ELL).over_roofs_m == 17


@pytest.mark.parametrize("site", [ELL, Site()], ids=["drawn", "square"])
def test_reach_ends_on_the_outline(site):
    airspace = airspace_of(site)
    outline = shapely.Polygon(airspace.outline_m)
    places = np.random.default_rng(2).uniform(0, 300, (200, 3)).astype(np.float32)
    places = places[shapely.contains_xy(outline.buffer(-2), *places.T[:2])]
    reach_m = airspace.reach_m(places[:, None], BEARINGS)[:, 0]
    assert reach_m.dtype == np.float32
    ends = places[:, None, :2] + reach_m[..., None] * BEARINGS
    assert shapely.distance(outline.exterior, shapely.points(ends)).max() < 0.5
    rays = shapely.linestrings(np.stack(np.broadcast_arrays(places[:, None, :2], ends), axis=2))
    assert shapely.contains(outline.buffer(0.5), rays).all()


def test_from_just_outside_the_outline_only_the_way_in_is_open():
    north, south = airspace_of(ELL).reach_m(np.array([100.0, 6, 30]), BEARINGS[[3, 9]])
    assert north > 200
    assert south < 0.1


def test_clearance_is_to_what_was_drawn():
    places = np.array([[20, 100, 30], [180, 55, 30], [200, 60, 30], [150, 160, 30]], np.float32)
    assert airspace_of(ELL).clearance_m(places) == pytest.approx([20, -5, 10, -10])
    assert airspace_of(Site()).clearance_m(places[:1]) == 40


def test_a_tall_building_makes_a_square_hard():
    site = Site(map=replace(Site().map, buildings=(Building(26, box(300, 190, 320, 210)),)))
    assert not shapely.contains_xy(shapely.Polygon(airspace_of(site).outline_m), 380, 200)
    assert not airspace_of(replace(site, altitude_m=31)).is_hard


@pytest.mark.parametrize(
    ("home", "cause"),
    [((6, 60), "6 m from the boundary"), ((165, 60), "5 m from a no-fly"), ((47, 168), "too tall")],
)
def test_a_home_without_room_is_refused(home, cause):
    with pytest.raises(InputError, match=cause):
        airspace_of(replace(ELL, map=replace(ELL.map, home_m=home)))
