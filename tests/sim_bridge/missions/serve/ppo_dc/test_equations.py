"""The paper's model. Each expected figure is worked out from the paper, in SI units."""

from itertools import count, islice, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.stats import poisson

from sim_bridge.missions import serve
from sim_bridge.missions.serve.dynamics import linked
from sim_bridge.missions.serve.episodes import play, simulate
from sim_bridge.missions.serve.metrics import metrics
from sim_bridge.missions.trace import Slot, blocks, trace
from sim_bridge.physics.airframe import at_rest
from sim_bridge.physics.draws import Draws, World
from sim_bridge.physics.mobility import GaussMarkov
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError

PAPER = load_scenario("ppo-dc")


def one_slot(backlog_mbit, command=(0, 0), drone_m=80.0, effort=None):
    """Three users right below the drone; the first is served, and each is offered 0.05 Mbit."""
    users_m, offered = np.full((1, 3, 2), drone_m), np.full((1, 3), 0.05)
    slot = Slot(users_m, offered, np.zeros(1), effort, None, None)
    drones = at_rest(np.array([[[drone_m, drone_m, PAPER.site.altitude_m]]]))
    state = serve.start(PAPER, slot)._replace(backlog_mbit=np.array([backlog_mbit]), drones=drones)
    command_m_s, weights = np.array([[[*command, 0.0]]]), np.array([[[1.0, 0, 0]]])
    return serve.step(PAPER, linked(PAPER, state, None), command_m_s, weights, slot)


class Rule:
    """A fixed velocity, and a user chosen by the slot's number."""

    memory_size = 1

    def __init__(self, user, velocity_m_s=(0, 0)):
        self.user, self.velocity_m_s, self.slots = user, np.float32(velocity_m_s), count()

    def __call__(self, uav, users, memory):
        scores = np.zeros_like(users[..., 0])
        scores[:, self.user(next(self.slots))] = 1
        return np.tile(self.velocity_m_s, (len(uav), 1)), scores, memory


def totals(policy, *overrides):
    scenario = load_scenario("ppo-dc", overrides)
    policy = load_policy(policy, scenario).policy if isinstance(policy, str) else policy
    return metrics(scenario, simulate(scenario, policy, 0, range(4)))


def test_eqs_1_and_2_mobility():
    class Ones(Draws):
        def normal(self, slots, *shape):
            return np.ones((slots, 1, *shape), np.float32)

    model = GaussMarkov(memory=0.6, spread_m_s=0.5, mean_m_s=2**0.5, start_share=0)
    east_m = next(model.positions_m(World(1, 160, 0.1), Ones([(0,)], 1)))[:3, 0, 0, 0]
    # From 1.5 m/s: 0.6 · 1.5 + 0.4 · 1 + 0.5 · 0.8 = 1.7, and then 1.82.
    assert east_m == pytest.approx([80, 80.17, 80.352], abs=1e-4)


def test_users_walk_at_up_to_2_m_s_and_tasks_are_clipped_poisson():
    block = next(blocks(PAPER, Draws.for_training(0, 200)))
    assert np.linalg.norm(np.diff(block.users_m, axis=0), axis=-1).max() == pytest.approx(0.2, 1e-3)
    tasks = np.rint(block.offered_mbit.ravel() / 0.01).astype(int)
    chances = [0, poisson.cdf(1, 5), *poisson.pmf(range(2, 10), 5), poisson.sf(9, 5)]
    assert np.bincount(tasks) / len(tasks) == pytest.approx(chances, abs=0.004)


def test_eqs_3_and_4_rate():
    # β0 = 1.42286e-4 and σ² = 3.46737e-15 W, so the SNR is 4.10357e7 at 10 m.
    rates = PAPER.channel.rate_mbit_s(np.array([0.0, 100.0]), 10)
    assert rates == pytest.approx([25.2904, 18.6322], abs=1e-3)


def test_eqs_5_to_13_delay_and_energy():
    state, sums = one_slot([1.0, 0.004, 2.0])
    assert sums.sent_mbit.tolist() == [[1, 0, 0]]
    assert state.backlog_mbit[0] == pytest.approx([0.05, 0.05, 2.04])
    # Sending 1e6 / 25.2904e6 s, the server 1e9 / 2.4e9 s, the others 0.04 s and a whole slot.
    assert sums.own["delay_s"] == pytest.approx(0.0395407 + 0.4166667 + 0.04 + 0.1, 1e-5)
    # 0.1 W to send, 1.3824 W on the server, and 1e-4 W on a user.
    assert sums.own["computing_j"] == pytest.approx(0.00395407 + 0.576 + 1.4e-5, 1e-6)


def test_eq_6_sending_is_cut_at_one_slot():
    state, sums = one_slot([4.0, 0, 0])
    assert sums.own["delay_s"] == pytest.approx(0.1 + 2.52904 / 2.4, 1e-5)
    assert state.backlog_mbit[0, 0] == pytest.approx(4 - 2.52904 + 0.05, 1e-4)


def test_more_cycles_for_a_bit_take_longer():
    state, sums = one_slot([1.0, 0.004, 2.0], effort=np.array([[1.2, 0.8, 1.25]]))
    assert sums.own["delay_s"] == pytest.approx(0.0395407 + 0.5 + 0.032 + 0.1, 1e-5)
    assert state.backlog_mbit[0, 2] == pytest.approx(2 - 0.008 + 0.05)


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1))
def test_eq_18_agrees_with_integration_of_eq_14(seed):
    random = np.random.default_rng(seed)
    drone, exact, previous = at_rest(np.zeros((1, 2))), np.zeros(4), np.zeros(2)
    for _ in range(8):
        command, chance = exact[2:] + random.normal(0, 0.5, 2), random.random(1)
        wanted = (command - exact[2:]) / 0.1  # eq. 19e
        acceleration = wanted * min(1, 5 / np.linalg.norm(wanted))
        spans_s = pairwise([0, 0.1 * chance[0], 0.1])
        for span_s, acting in zip(spans_s, (previous, acceleration), strict=True):
            exact = solve_ivp(lambda _, x, a=acting: [*x[2:], *a], span_s, exact).y[:, -1]
        drone, previous = PAPER.airframe.move(drone, command[None], 0.1, chance), acceleration
        assert np.r_[drone.position_m[0], drone.velocity_m_s[0]] == pytest.approx(exact, abs=1e-9)


def test_the_ideal_airframe_flies_a_command_at_once():
    ideal = load_scenario("ppo-dc", ["airframe.kind=ideal"]).airframe
    drone = ideal.move(at_rest(np.zeros((1, 2))), np.array([[15.0, -4.0]]), 0.1)
    assert np.r_[drone.position_m[0], drone.velocity_m_s[0]] == pytest.approx([1.5, -0.4, 15, -4])


def test_eq_20_flight_power():
    def power_w(velocity, previous):
        return PAPER.power.power_w(np.array([velocity]), np.array([previous]), 0.1)[0]

    # 10 m/s at 3 m/s²: 0.926 + 225 (1 + 9 / 96.04) + 2 (100 − 95.29) / 0.2.
    assert power_w((6, 8.0), (6, 7.7)) == pytest.approx(0.926 + 246.085 + 47.1, 1e-5)
    assert power_w((6, 8.0), (6, 8.3)) == pytest.approx(0.926 + 246.085 - 48.9, 1e-5)
    assert power_w((0, 0.0), (0, 0.0)) == pytest.approx(2250.000926)


def test_eqs_21_to_23_and_26_objective_and_penalties():
    _, sums = one_slot([1.0, 0.004, 4.99], command=(-7, 0), drone_m=0.0)
    figures = {name: value[0] for name, value in PAPER.objective.metrics(PAPER, sums).items()}
    energy_j = 0.1 * 225.0001 + 0.579968  # the edge holds the drone still
    assert figures["total_delay_s"] == pytest.approx(0.596207, 1e-5)
    assert figures["total_energy_j"] == pytest.approx(energy_j, 1e-4)
    assert figures["weighted_total_s"] == pytest.approx(0.596207 + 0.1 * energy_j, 1e-4)
    assert figures["penalty_s"] == pytest.approx(10 * 0.03 + 0.3 * 7, 1e-3)
    assert figures["cost"] == pytest.approx(figures["weighted_total_s"] + figures["penalty_s"])


@pytest.mark.parametrize("command", [(99, 99), (-99, 0)])
def test_eqs_23d_to_23g_area_and_speed(command):
    played = play(PAPER, Rule(lambda _: 0, command), trace(PAPER, Draws.for_episodes(0, [0])))
    path = np.array([slot.state.drones[:2] for slot in islice(played, 150)])
    position_m, velocity_m_s = path[..., :2].swapaxes(0, 1)
    assert 78 < np.abs(position_m - 80).max() < 81.6
    assert 14 < np.abs(velocity_m_s).max() < 15.5


def test_the_papers_delay_rewards_neglect():
    assert totals("hover")["total_delay_s"] == pytest.approx(853, abs=4)
    assert totals(Rule(lambda _: 0))["total_delay_s"] == pytest.approx(723, abs=2)


@pytest.mark.parametrize(("cache_mbit", "delay_s"), [(1e5, 2188), (1, 4876)])
def test_the_cache_decides_what_turns_of_3_s_cost(cache_mbit, delay_s):
    stop = "objective.stop_total_mbit=1000", "duration_s=1000"
    done = totals(Rule(lambda slot: slot // 30 % 8), *stop, f"computing.buffer_mbit={cache_mbit}")
    assert done["total_delay_s"] == pytest.approx(delay_s, 0.01)
    assert 1000 <= done["processed_mbit"] < 1003


def test_the_rule_for_each_user_waits_for_the_slowest_and_has_a_cap():
    # An unserved user computes 0.1 Mbit/s, from the second slot on.
    neglect = totals(Rule(lambda _: 0), "objective.stop_user_mbit=0.995")
    assert neglect["duration_s"] == pytest.approx(10.1)
    capped = totals("hover", "objective.stop_user_mbit=100", "duration_s=10")
    assert capped["duration_s"] == pytest.approx(10)
    assert 1.2 < capped["server_load"] < 1.4


def test_a_mean_task_outside_its_range_is_refused():
    with pytest.raises(InputError, match="between least_mbit and most_mbit"):
        load_scenario("ppo-dc", ["demand.mean_mbit=0.2"])
