from itertools import groupby, islice, permutations

import numpy as np
import pytest

from sim_bridge.missions.serve.episodes import simulate
from sim_bridge.missions.serve.ppo_dc.baselines import ant_tour
from sim_bridge.missions.serve.simple_form import SimpleForm
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario


def simple(name, scenario):
    return SimpleForm(scenario, load_policy(name, scenario).policy)


def visits(name, east_m):
    """Whom it serves, from x = 0, among users on a line whose backlogs never fall."""
    policy = simple(name, load_scenario("ppo-dc"))
    users = np.float32([[[x, 0, 1, 0.05] for x in east_m]])
    uav, memory = np.zeros((1, 5), np.float32), np.zeros((1, len(east_m), 3), np.float32)
    while True:
        velocity_m_s, scores, memory = policy(uav, users, memory)
        uav[:, :2] += 0.1 * velocity_m_s
        yield scores.argmax()


def turns(name, east_m):
    return [user for user, _ in groupby(islice(visits(name, east_m), 400))]


def test_around_takes_the_nearest_that_it_has_not_visited():
    assert turns("around", [90, 20, -30, 50])[:6] == [1, 3, 0, 2, 1, 3]


def test_aco_plans_the_whole_tour():
    assert turns("aco", [90, 20, -25, 50, 130])[:5] == [2, 1, 3, 0, 4]


def test_ants_come_near_the_best_tour():
    random, gaps = np.random.default_rng(0), []
    for _ in range(10):
        way_m, backlog_mbit = random.uniform(-80, 80, (7, 2)), random.random(7)
        tours = np.array([ant_tour(way_m, backlog_mbit), *permutations(range(7))])
        flown_m = np.linalg.norm(np.diff(way_m[tours], axis=1, prepend=0), axis=-1).cumsum(axis=1)
        cost = flown_m[:, -1] + (flown_m * backlog_mbit[tours]).sum(axis=1) / backlog_mbit.sum()
        assert sorted(tours[0]) == list(range(7))
        gaps.append(cost[0] / cost.min())
    assert np.mean(gaps) < 1.02


@pytest.mark.parametrize("name", ["around", "aco"])
@pytest.mark.parametrize(("preset", "users"), [("field", 3), ("ppo-dc", 8), ("ppo-dc", 1)])
def test_everyone_is_served_whatever_the_batch(name, preset, users):
    seconds = {"field": 90, "ppo-dc": 50}[preset]
    scenario = load_scenario(preset, [f"users.count={users}", f"duration_s={seconds}"])
    policy = load_policy(name, scenario).policy
    both, alone = (simulate(scenario, policy, 0, episodes) for episodes in ([0, 1], [1]))
    assert both.sent_mbit.min() > 0
    assert both.sent_mbit[1] == pytest.approx(alone.sent_mbit[0], 1e-3)


@pytest.mark.parametrize("name", ["around", "aco"])
def test_outside_the_paper_a_tour_differs_from_hover_only_by_its_route(name):
    scenario, random = load_scenario("field"), np.random.default_rng(0)
    uav, users = np.zeros((4, 5), "f"), random.uniform(0, [400, 400, 5, 1], (4, 8, 4)).astype("f")
    tour, hover = (simple(each, scenario) for each in (name, "hover"))
    velocity_m_s, scores, _ = tour(uav, users, np.zeros((4, 8, 3), "f"))
    assert (scores == hover(uav, users, None)[1]).all() and velocity_m_s.all()
