"""Buildings, height, the limiter, the battery and a random channel, in the simulator."""

from itertools import islice

import numpy as np
import pytest
import shapely
from msgspec.structs import replace

import uavmec
from sim_bridge.missions.buildings import episode_buildings
from sim_bridge.missions.serve.episodes import play
from sim_bridge.missions.serve.links import LEVEL_POINTS, survey
from sim_bridge.missions.serve.random_sites import random_site
from sim_bridge.missions.trace import blocks, trace
from sim_bridge.physics.channel import AirToGround, Channel, LinkEnds
from sim_bridge.physics.draws import BLOCK_SLOTS, Draws
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError


def figures(scenario, policy, episodes=8):
    found = uavmec.evaluate(scenario, policies={"it": policy}, episodes=episodes, workers=1)
    return found.to_dict()["policies"]["it"]


class Ram:
    """Flat out on a bearing that turns slowly, and up and down by turns."""

    memory_size = 1
    columns = {"drones": ["z_m"], "users": ["backlog_mbit"], "settings": ["slot_s"]}

    def __call__(self, drones, users, settings, memory):
        time_s = memory[:, :1, 0] + 40 * np.arange(len(users))[:, None]
        way = np.stack([np.cos(time_s / 40), np.sin(time_s / 40), np.cos(time_s / 25)], axis=-1)
        return 50 * way, users[:, None, :, 0], memory + settings[:, None]


def test_users_start_and_stay_outdoors():
    town = load_scenario("town", ["mobility.spread_m_s=4"])
    users_m = np.concatenate(
        [b.users_m for b in islice(blocks(town, Draws.for_episodes(1, range(16))), 3)]
    )
    plots = shapely.union_all([shapely.Polygon(b.outline_m) for b in episode_buildings(town, 1, 0)])
    assert not shapely.contains_xy(plots, users_m[..., 0], users_m[..., 1]).any()
    assert users_m.min() >= 0 and users_m.max() <= 500
    assert np.ptp(users_m, axis=0).max(axis=-1).min() > 2


def test_an_episode_has_its_own_town_and_users_whatever_the_batch():
    town = load_scenario("town")
    alone, among = (next(trace(town, Draws.for_episodes(3, e))) for e in ([2], range(4)))
    assert (alone.roofs_m[0] == among.roofs_m[2]).all() and (
        alone.users_m[0] == among.users_m[2]
    ).all()
    assert [b.height_m for b in episode_buildings(town, 3, 2)] == alone.roofs_m[0].tolist()
    assert (among.roofs_m[0] != among.roofs_m[1]).any()


def test_a_blocked_link_loses_19_db_more():
    ends = np.array([0.0, 0, 120]), np.array([160.0, 0])
    clear, blocked = (AirToGround().link_mbit_s(LinkEnds(*ends, np.array(c))) for c in (1.0, 0.0))
    free_space_db = 20 * np.log10(4 * np.pi * 200 * 2e9 / 299_792_458)
    assert 10 * np.log10(2**clear - 1) == pytest.approx(115 - free_space_db - 1)
    assert 10 * np.log10(2**blocked - 1) == pytest.approx(115 - free_space_db - 20)


def test_the_rules_have_their_reference_order_and_power():
    town = load_scenario("town", ["duration_s=100"])
    hover, centroid, lookout = (
        figures(town, name, 64) for name in ("hover", "centroid", "lookout")
    )
    assert hover["cost"] > 1.2 * centroid["cost"] > 1.2**2 * lookout["cost"]
    watts = [each["power_w"] for each in (hover, centroid, lookout)]
    assert watts == pytest.approx([168.5, 148.0, 151.5], rel=0.02)


def test_a_survey_holds_the_rates_from_open_points_only():
    town = load_scenario("town")
    first = next(trace(town, Draws.for_episodes(0, [0])))
    made = survey(town, np.float32([[[30, 250, 120]]]), first.users_m, first.roofs_m, None)
    points_m, is_open, rates = (array[0, 0] for array in made[:3])
    assert points_m[1].tolist() == [50, 250, 120] and points_m[37].tolist() == [250, 250, 120]
    assert is_open[[1 + 6, 13 + 6]].tolist() == [
        1,
        0,
    ]  # westward, 20 m is on the site and 50 is not
    assert is_open[LEVEL_POINTS:].tolist() == [0, 1]  # at the ceiling
    assert (rates[is_open == 0] == rates[0]).all()


@pytest.mark.parametrize("preset", ["field", "town"])
def test_no_policy_leaves_the_airspace_and_the_figures_say_that_it_tried(preset):
    scenario = load_scenario(preset, ["duration_s=120"])
    found = figures(scenario, Ram())
    assert found["limited_fraction"] > 0.4 and 0 < found["clearance_m"] < 10
    heights_m = uavmec.rollout(scenario, policy=Ram(), episodes=4).height_m
    low_m, high_m = scenario.site.service_heights_m
    assert (heights_m.min(), heights_m.max()) == pytest.approx((low_m, high_m), abs=0.3)


def test_the_drone_may_not_fly_among_a_generated_towns_roofs():
    with pytest.raises(InputError, match=r"50 m or more; raise site\.floor_m"):
        load_scenario("town", ["site.floor_m=30"])


def test_a_low_battery_ends_the_service():
    small, large = (
        figures(
            load_scenario("field", [f"quadrotor.battery_wh={wh}", "duration_s=100"]), "hover", 2
        )
        for wh in (8, 77)
    )
    assert 20 < small["service_s"] < 80 and large["service_s"] == pytest.approx(100)
    assert small["power_w"] == pytest.approx(large["power_w"])


def test_shadowing_and_fading_have_their_statistics_and_leave_the_tasks_alone():
    plain = load_scenario("field", ["channel.noise_dbm=-180"])
    ends = np.array([0.0, 0, 30]), np.array([40.0, 0])

    def gains(clear, **keys):
        channel = replace(plain.channel, **keys)
        block = next(blocks(replace(plain, channel=channel), Draws.for_episodes(0, range(64))))
        assert (
            block.offered_mbit == next(blocks(plain, Draws.for_episodes(0, range(64)))).offered_mbit
        ).all()
        link = LinkEnds(*ends, np.array(clear), block.radio.astype(float))
        return 2 ** (channel.link_mbit_s(link) - channel.link_mbit_s(link._replace(random=None)))

    shadow_db = 10 * np.log10(gains(1.0, shadowing_db=6, shadowing_s=5))
    assert shadow_db.std() == pytest.approx(6, rel=0.06)
    assert np.corrcoef(shadow_db[0].ravel(), shadow_db[50].ravel())[0, 1] == pytest.approx(
        0.37, abs=0.1
    )
    rayleigh, rician = gains(0.0, fading=True), gains(1.0, fading=True)
    assert (rayleigh.mean(), rayleigh.var(), rician.mean()) == pytest.approx((1, 1, 1), rel=0.04)
    assert rician.var() == pytest.approx(21 / 121, rel=0.04)


class EastIsBetter(Channel, frozen=True):
    """It sees both ends of a link, and the first user always gets a quarter of what is expected."""

    def link_mbit_s(self, link):
        rate = 1 + (link.drone_m[..., 0] + link.user_m[..., 0]) / 1000
        return rate if link.random is None else rate * link.random[..., 0]

    def randomness(self, world, draws):
        while True:
            block = np.ones_like(draws.uniform(BLOCK_SLOTS, world.users, 1))
            block[:, :, 0] = 0.25
            yield block


@pytest.mark.parametrize(("corrects", "share"), [(True, 0.25), (False, 1)])
def test_a_policy_is_given_rates_that_are_corrected_by_what_was_sent(corrects, share):
    busy = [
        "users.count=3",
        "demand.idle_mbit_s=0.25",
        "demand.busy_mbit_s=0.25",
        f"reports.correct_rates={str(corrects).lower()}",
    ]
    scenario = replace(load_scenario("field", busy), channel=EastIsBetter())
    slots = trace(scenario, Draws.for_episodes(0, [0]))
    *_, last = islice(play(scenario, load_policy("hover", scenario).policy, slots), 600)
    radio = last.state.radio
    assert radio.rate_mbit_s[0, 0] == pytest.approx(1.2 + last.state.users_m[0, :, 0] / 1000)
    assert (radio.known_mbit_s / radio.rate_mbit_s)[0, 0] == pytest.approx([share, 1, 1], rel=0.02)


def test_a_simple_channel_that_extends_ours_is_not_passed_over_in_a_town():
    class Fixed(AirToGround, frozen=True):
        def rate_mbit_s(self, distance_m, height_m):
            return 0 * distance_m + 7

    assert Fixed().link_mbit_s(LinkEnds(np.ones(3), np.zeros(2), np.ones(()))) == 7
    assert AirToGround().sees_buildings and not Fixed().sees_buildings
    assert EastIsBetter().rate_mbit_s(np.array([100.0]), 30.0) == pytest.approx(1.1)


def test_an_unknown_column_is_named():
    class Mistaken(Ram):
        columns = {"links": ["rate_mbit"]}

    with pytest.raises(InputError, match=r"Mistaken: unknown column of links.*'rate_mbit_s'"):
        figures("field", Mistaken)


@pytest.mark.parametrize("seed", range(10))
def test_general_flies_any_random_site_inside_its_airspace(seed):
    scenario = random_site(np.random.default_rng([seed, 5]), 1.3)
    found = figures(replace(scenario, duration_s=150 * scenario.slot_s), "general", 2)
    assert np.isfinite(found["cost"]) and found["clearance_m"] > 0
