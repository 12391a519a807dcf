"""A site with a drawn boundary, a no-fly zone and buildings."""

import json
import math

import numpy as np
import pytest

from tests.flight.ramming import Rammer
from tests.flight.stored import circle, items_of, rally_point
from uav_agent.records import Header, Setpoint

HOME = 47.4, 8.5
# Metres east and north of home. The corner at (30, 30) hides a part of each arm of the L.
BOUNDARY = [(-40, -40), (150, -40), (150, 30), (30, 30), (30, 110), (-40, 110)]
ZONE, TOWER, HOUSE = (110, -5), (-5, 70), (20, -15)
SITE = """
extends = "field"
[site]
area = "area.plan"
buildings = "buildings.geojson"
free_altitude = true
altitude_m = 12
floor_m = 10
ceiling_m = 16
[users]
count = 3
"""


def degrees(east_m, north_m):
    return [HOME[0] + north_m / 111_180, HOME[1] + east_m / 75_490]


def building(east_m, north_m, height_m):
    corners = [(-5, -5), (5, -5), (5, 5), (-5, 5), (-5, -5)]
    ring = [degrees(east_m + x, north_m + y)[::-1] for x, y in corners]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    tags = {"building": "yes", "height": height_m}
    return {"type": "Feature", "properties": tags, "geometry": geometry}


@pytest.fixture
def drawn(rig):
    fence = {
        "polygons": [{"inclusion": True, "polygon": [degrees(*corner) for corner in BOUNDARY]}],
        "circles": [{"inclusion": False, "circle": {"center": degrees(*ZONE), "radius": 12}}],
    }
    plan = {"fileType": "Plan", "geoFence": fence, "mission": {"plannedHomePosition": [*HOME, 400]}}
    features = [building(*TOWER, 40), building(*HOUSE, 4)]
    (rig.folder / "area.plan").write_text(json.dumps(plan))
    collection = {"type": "FeatureCollection", "features": features}
    (rig.folder / "buildings.geojson").write_text(json.dumps(collection))
    (rig.folder / "site.toml").write_text(SITE)
    rig.use_site(rig.folder / "site.toml")
    return rig


def test_neither_ramming_nor_the_agents_death_breaches_it(drawn):
    drone, rammer = drawn.serve(speed=6), Rammer(drawn)
    assert [command for command, *_ in items_of(drone)] == [5001] * 6 + [5004] + [5002] * 4

    began_s = drone.time_s
    rammer.run_up(np.array(HOUSE), within_m=15)
    assert "on a building" in drawn.order("land")
    for target, rammer.climb_m_s in (TOWER, 1e3), ((100, 100), -1e3):
        rammer.ram(np.array(target), seconds=12)
    floor_m, ceiling_m = rammer.heights_m(began_s)
    assert 10 < floor_m < 11
    assert 15 < ceiling_m < 16
    rammer.run_up(np.array([-30, 0]), within_m=20)
    rammer.until_braking(np.array(ZONE))
    rammer.stop_agent()
    assert rammer.speed_m_s > 8

    boundary_m, zones_m, buildings_m = rammer.clearances()
    assert 4 < boundary_m < 12
    assert 4 < zones_m < 30
    assert 5 < buildings_m < 10
    assert math.hypot(*rammer.place_m) < 3
    assert drawn.logged(Header)[0].outline_m
    assert {setpoint.limited for setpoint in drawn.logged(Setpoint)} == {False, True}


def test_whatever_would_make_return_unsafe_is_refused(drawn):
    drone = drawn.start_autopilot()
    unsafe = {"RTL_RETURN_ALT": 6.0, "RTL_MIN_DIST": 40.0, "RTL_DESCEND_ALT": 3.0}
    unsafe |= {"COM_OBL_RC_ACT": 4, "COM_OF_LOSS_T": 2.0, "RTL_LAND_DELAY": 0.0}
    drone.set(**unsafe, MPC_ACC_HOR=1.5)
    drone.store(1, circle(*ZONE, 12, includes=False))  # as drawn, so not in the way
    drone.store(2, rally_point(60, 0))
    assert set(drawn.preflight()) >= {*unsafe, "MPC_ACC_HOR", "rally points"}

    plan = json.loads((drawn.folder / "area.plan").read_text())
    plan["mission"]["plannedHomePosition"][:2] = degrees(-8, 0)
    (drawn.folder / "area.plan").write_text(json.dumps(plan))
    failed = drawn.preflight("--simulated")
    assert set(failed) == {"home as drawn", "MPC_ACC_HOR", "rally points"}
    assert 9 <= drone.get("RTL_RETURN_ALT") <= 16
