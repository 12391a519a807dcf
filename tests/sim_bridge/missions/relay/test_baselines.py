import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim_bridge.missions.relay.delay import delays
from sim_bridge.missions.relay.episodes import plan, predict, simulate
from sim_bridge.missions.relay.exhaustive import EveryMatching
from sim_bridge.missions.relay.layouts import Layouts, layouts, users_over_time
from sim_bridge.missions.relay.mission import MISSION
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError


def mean_delays_s(scenario, name, episodes):
    return simulate(scenario, load_policy(name, scenario).policy, 5, range(episodes)).mean(axis=1)


def sized(preset, users, servers):
    return load_scenario(preset, [f"users.count={users}", f"servers.count={servers}"])


@pytest.mark.parametrize(
    ("preset", "overrides", "published_s"),
    [
        (
            "pbjo",
            ["crowd.clustered_fraction=0"],
            {"round-robin": 0.899, "random": 1.05, "nearest": 1.17, "greedy": 2.10},
        ),
        ("relay", [], {"round-robin": 0.328, "random": 0.454, "nearest": 0.482}),
    ],
)
def test_baselines_agree_with_another_implementation(preset, overrides, published_s):
    scenario = load_scenario(preset, overrides)
    found_s = {name: mean_delays_s(scenario, name, 1000).mean() for name in published_s}
    assert found_s == pytest.approx(published_s, rel=0.03)


def test_enumeration_gives_the_delay_of_each_matching():
    scenario = sized("relay", 5, 3)
    (users,), (servers,) = layouts(scenario, 1)
    every, point_m = EveryMatching(scenario, users, servers), np.array([[400.0, 300, 90]])
    assert set(map(tuple, every.matchings)) == set(itertools.product(range(3), repeat=5))
    direct_s = delays(scenario, point_m, users[None], servers[None], every.matchings).mean(axis=1)
    assert every.delays_s(point_m)[:, 0] == pytest.approx(direct_s)


@pytest.mark.parametrize(
    ("preset", "users", "servers", "sites"),
    [("relay", 9, 3, 3), ("pbjo", 9, 3, 1), ("relay", 6, 2, 10), ("relay", 5, 4, 10)],
)
def test_search_reaches_the_optimum(preset, users, servers, sites):
    scenario = sized(preset, users, servers)
    gaps = mean_delays_s(scenario, "search", sites) / mean_delays_s(scenario, "optimum", sites) - 1
    assert abs(gaps.mean()) < 0.001
    assert abs(gaps).max() < 0.01


@pytest.mark.parametrize("preset", ["pbjo", "relay"])
def test_search_beats_every_baseline_on_a_large_site(preset):
    scenario = sized(preset, 200, 20)
    found_s = mean_delays_s(scenario, "search", 1)
    for name in ("greedy", "nearest", "random", "round-robin"):
        assert found_s < mean_delays_s(scenario, name, 1)
    with pytest.raises(InputError, match="too many"):
        mean_delays_s(scenario, "optimum", 1)


@settings(max_examples=30)
@given(st.integers(0, 99), st.integers(1, 12), st.integers(1, 7), st.sampled_from([0, 1, 3]))
def test_any_site_gets_a_plan_in_bounds(seed, users, servers, stretch):
    scenario = sized("relay", users, servers)
    sites = Layouts(*(side * np.float32([stretch, stretch, 1]) for side in layouts(scenario, seed)))
    position_m, scores = load_policy("search", scenario).policy(*sites)
    assert (position_m == position_m.clip(*scenario.bounds_m)).all()
    assert (scores.sum(axis=-1) == 1).all()


def test_a_layout_depends_only_on_the_seed_and_the_episode():
    scenario = load_scenario("relay")
    batch, alone = layouts(scenario, 3, range(4)), layouts(scenario, 3, [2])
    larger = layouts(sized("relay", 10, 4), 3, [2])
    for side, count in enumerate((9, 3)):
        assert (batch[side][2] == alone[side][0]).all()
        assert (larger[side][:, :count] == alone[side]).all()
    assert (layouts(scenario, 4, [2]).users != alone.users).any()
    assert (mean_delays_s(scenario, "random", 3)[:2] == mean_delays_s(scenario, "random", 2)).all()


@pytest.mark.parametrize("moves", [False, True])
def test_users_start_on_the_layout_and_move_only_if_told_to(moves):
    scenario = load_scenario("relay", [f"crowd.moves={str(moves).lower()}"])
    first, later = itertools.islice(users_over_time(scenario, 0), 0, 301, 300)
    assert first == pytest.approx(layouts(scenario, 0).users[0], abs=1e-3)
    assert (first[:, :2] != later[:, :2]).any() == moves
    assert (first[:, 2] == later[:, 2]).all()
    policy = load_policy("round-robin", scenario).policy
    predicted = predict(scenario, policy, 0, 300).metrics
    assert (predicted["delay_s"] != simulate(scenario, policy, 0, [0]).mean()) == moves


@pytest.mark.parametrize("name", ["search", "greedy", "random"])
def test_a_flight_plans_between_the_floor_and_the_ceiling(name):
    scenario, _ = MISSION.within_limits(
        load_scenario("pbjo", ["site.floor_m=60", "site.ceiling_m=70"])
    )
    position_m, _ = load_policy(name, scenario).policy(*layouts(scenario, 0, range(3)))
    assert ((position_m[:, 2] >= 60) & (position_m[:, 2] <= 70)).all()


def test_a_policy_gains_nothing_by_leaving_the_bounds():
    scenario = load_scenario("relay")
    outside = np.array([[-5, 2000, 1]]), np.zeros((1, 9, 3))
    position_m, _ = plan(scenario, lambda *_: outside, layouts(scenario, 0))
    assert position_m.tolist() == [[0, 1000, 40]]
