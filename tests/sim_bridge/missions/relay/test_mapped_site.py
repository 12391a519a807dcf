from itertools import islice

import numpy as np
import pytest
import shapely

import uavmec
from sim_bridge.inputs.maps import ground
from sim_bridge.missions import find_mission
from sim_bridge.missions.relay.delay import seconds_per_mbit
from sim_bridge.missions.relay.episodes import simulate
from sim_bridge.missions.relay.layouts import layouts, users_over_time
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from tests import maps
from uav_agent.errors import InputError
from uav_agent.flight.airspace import airspace_of

FILES = {"area": "area.plan", "buildings": "buildings.geojson"}
MAP = [f"site.{key}={maps.CAMPUS.with_name(name)}" for key, name in FILES.items()]
MAP += ["site.building_height_m=12", "users.count=4", "servers.count=2", "hover.lowest_m=33"]
HEADER = "name,latitude,longitude,kind,task_mbit,capacity_mbit_s"


@pytest.fixture(scope="module")
def campus():
    return load_scenario("relay", MAP)


def may_hover(scenario, points_m):
    """By the airspace that the agent would fly in."""
    flown, _ = find_mission("relay").within_limits(scenario)
    outline = shapely.Polygon(airspace_of(flown.site).outline_m)
    return shapely.contains_xy(outline.buffer(0.01), *np.reshape(points_m, (-1, 3)).T[:2]).all()


def outdoors(site, points_m):
    points_m = np.reshape(points_m, (-1, 3))[:, :2]
    inside = shapely.contains_xy(ground.boundary(site), points_m).all()
    return inside and not ground.indoors(site.map.buildings, points_m).any()


def test_everyone_stands_and_walks_outdoors_inside_the_boundary(campus):
    users, servers = layouts(campus, 0, range(200))
    assert outdoors(campus.site, users) and outdoors(campus.site, servers)
    more = layouts(uavmec.load_scenario(campus, ["users.count=5", "servers.count=3"]), 0, [7])
    assert (more.users[0, :4] == users[7]).all() and (more.servers[0, :2] == servers[7]).all()
    moving = uavmec.load_scenario(campus, ["crowd.moves=true", "mobility.spread_m_s=8"])
    walks = np.array(list(islice(users_over_time(moving, 0), 500)))
    assert outdoors(campus.site, walks) and np.ptp(walks[..., 0], axis=0).min() > 10


def at_the_tower(users, servers):
    return np.tile([52, 52, 0], (len(users), 1)), np.ones((*users.shape[:2], servers.shape[1]))


@pytest.mark.parametrize("policy", ["search", "random", "nearest", at_the_tower])
def test_no_policy_hovers_outside_the_airspace(campus, policy):
    played = uavmec.rollout(campus, policy, episodes=6)
    assert may_hover(campus, played.drone_m) and played.drone_m[:, 2].min() >= 33
    tall = [building for building in campus.site.map.buildings if building.height_m > 28]
    over = shapely.multipoints(played.drone_m[:, :2])
    assert shapely.distance(ground.footprints(tall), over).min() > 5


def test_a_building_blocks_a_link_and_the_search_finds_a_way_past(campus):
    either_side_m = np.array([[120.0, 70], [120, 30]])  # of a building of 30 m, and 40 to 62 north
    blocked, clear = 1 / seconds_per_mbit(campus, np.array([120.0, -70, 40]), either_side_m)
    channel = campus.channel
    gained_db = 10 * np.log10(
        (2 ** (clear / channel.bandwidth_mhz) - 1) / (2 ** (blocked / channel.bandwidth_mhz) - 1)
    )
    assert gained_db == pytest.approx(
        19 + 10 * np.log10((140**2 + 40**2) / (100**2 + 40**2)), abs=0.01
    )
    found_s, best_s, rule_s = (
        simulate(campus, load_policy(name, campus).policy, 1, range(2)).mean()
        for name in ("search", "optimum", "round-robin")
    )
    assert found_s < 1.02 * best_s < rule_s


def test_place_keeps_to_the_site_and_sees_buildings_beyond_it(tmp_path):
    def place(server_m, *houses):
        rows = [("u", (280, 20), "user", 1, ""), ("s", server_m, "server", "", 5)]
        (tmp_path / "nodes.csv").write_text(maps.table(rows, HEADER))
        shed = maps.polygon(maps.box(5, 200, 5, 5), height=3)
        named = maps.files(
            tmp_path, area=maps.plan(home=(60, 60)), buildings=maps.geojson(shed, *houses)
        )
        plan = uavmec.place("relay", tmp_path / "nodes.csv", overrides=named).plan
        assert may_hover(load_scenario("relay", named), plan.position_m)
        assert maps.CORNER.to_site(*plan.latitude_longitude_deg)[:2] == pytest.approx(
            plan.position_m[:2], abs=0.02
        )
        return plan.delay_s

    in_the_way = maps.polygon(maps.box(480, -100, 10, 400), height=60)
    assert place((500, 60), in_the_way) > 1.1 * place((500, 60))
    with pytest.raises(InputError, match=r"line 3: 's' is 9\.0 km from the site"):
        place((9000, 0))
