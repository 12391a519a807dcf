import math
from itertools import islice

import numpy as np
import pytest
import torch

from sim_bridge.estimates import ratio
from sim_bridge.missions import serve
from sim_bridge.missions.serve.baselines import Centroid
from sim_bridge.missions.serve.episodes import play, predict, simulate
from sim_bridge.missions.serve.metrics import flown_metrics, metrics, tally
from sim_bridge.missions.trace import trace
from sim_bridge.physics.arrays import map_arrays
from sim_bridge.physics.draws import Draws
from sim_bridge.scenario import load_scenario
from uav_agent.records import Totals

CROWDED = ["users.count=5", "demand.busy_mbit_s=9", "demand.idle_s=20", "computing.buffer_mbit=4"]
FAULTY = ["reports.delay_slots=1", "reports.loss_fraction=0.2", "reports.position_noise_m=3"]


def limit(vector, longest):
    return vector * min(1, longest / max(abs(vector), 1e-9))


def test_a_slot_is_the_model_written_out_with_plain_numbers():
    scenario = load_scenario("field", [*CROWDED, "computing.server_ghz=3"])
    slots = trace(scenario, Draws.for_episodes(3, [0]))
    state, total = serve.start(scenario, next(slots)), None
    position, v, a, i = 200 + 200j, 0j, 0j, 0j
    backlog, server, held, dropped, energy = [0.0] * 5, 0.0, 0.0, 0.0, 0.0
    for n, slot in enumerate(islice(slots, 150)):
        command, chosen = 14 * 1j ** (n // 30 * 2.5), n % 6  # the sixth is nobody
        away = abs(complex(*state.users_m[0, chosen % 5]) - position)
        rate = scenario.channel.rate_mbit_s(np.array([away]), 30.0)[0]
        sent = min(backlog[chosen], rate * 0.1) if chosen < 5 else 0
        for k in range(5):
            backlog[k] -= sent if k == chosen else min(backlog[k], 0.01)
            backlog[k] += float(slot.offered_mbit[0, k])
            dropped += max(0, backlog[k] - 4)
            backlog[k] = min(backlog[k], 4)
        server = max(0, server + sent - 0.3)
        error = limit(command, 10) - v
        wanted = 1.35 * error + i
        given = limit(wanted, 8.2)
        i += 0.029 * (error - 2 * (wanted - given) / 1.35)
        a += (given - a) * (1 - math.exp(-0.1 / 0.27))
        position, v = position + (2 * v + (a - 0.75 * v) * 0.1) * 0.05, v + (a - 0.75 * v) * 0.1
        held += (sum(backlog) + server) * 0.1
        energy += scenario.power.steady_w(abs(v)) * 0.1

        velocity = np.float32([[[command.real, command.imag, 0]]])
        state, sums = serve.step(scenario, state, velocity, np.eye(6, 5)[None, None, chosen], slot)
        total = tally(scenario, total, sums, state.drones.position_m, None)
    assert dropped > 0 and server > 0
    assert complex(*state.drones.position_m[0, 0, :2]) == pytest.approx(position, abs=1e-3)
    cost = ((held + 60 * dropped) / (0.5 * 5) + 0.002 * energy) / 15
    assert metrics(scenario, total)["cost"] == pytest.approx(cost, rel=1e-4)


def test_torch_gives_numpys_answer_and_a_gradient_at_rest():
    scenario = load_scenario("field", CROWDED + FAULTY)
    first, *slots = islice(trace(scenario, Draws.for_training(0, 3)), 12)

    def run(convert, velocity):
        state, cost = serve.start(scenario, map_arrays(convert, first)), 0
        for n, slot in enumerate(slots):
            weights = convert(np.eye(5, dtype=np.float32)[np.full((3, 1), n % 5)])
            state, sums = serve.step(scenario, state, velocity, weights, map_arrays(convert, slot))
            cost = cost + scenario.objective.cost(scenario, sums).sum()
        return cost, serve.observe(state)[1]

    velocity = torch.zeros(3, 1, 3, requires_grad=True)
    cost, users = run(torch.from_numpy, velocity)
    numpy_cost, numpy_users = run(np.asarray, np.zeros((3, 1, 3), np.float32))
    assert cost.item() == pytest.approx(numpy_cost, rel=1e-5)
    assert users.detach().numpy() == pytest.approx(numpy_users, abs=1e-4)
    cost.backward()
    assert velocity.grad.isfinite().all() and velocity.grad.abs().sum() > 0


def test_a_trace_depends_only_on_the_seed_and_the_episode():
    def users_and_tasks(overrides, draws, row):
        slot = next(islice(trace(load_scenario("field", overrides), draws), 130, None))
        return slot.users_m[row].tolist(), slot.offered_mbit[row].tolist()

    alone = users_and_tasks([], Draws.for_episodes(5, [2]), 0)
    assert alone == users_and_tasks([*FAULTY, "duration_s=1"], Draws.for_episodes(5, range(4)), 2)
    assert alone != users_and_tasks([], Draws.for_episodes(6, [2]), 0)
    assert alone != users_and_tasks([], Draws.for_training(5, 1, stream=2), 0)


def test_every_mbit_is_sent_computed_dropped_or_still_held():
    scenario = load_scenario("field", [*CROWDED, *FAULTY, "computing.local_ghz=0"])
    for played in islice(
        play(scenario, Centroid(scenario), trace(scenario, Draws.for_training(0, 16))), 200
    ):
        state, total = played.state, played.so_far
        assert state.backlog_mbit.min() >= 0 and state.backlog_mbit.max() <= 4
    accounted = total.sent_mbit + total.dropped_mbit + state.backlog_mbit
    assert accounted == pytest.approx(total.offered_mbit, abs=1e-3)


def test_a_flight_and_its_prediction_have_the_figures_of_episode_0():
    scenario = load_scenario("field", [*CROWDED, "duration_s=12"])
    total = simulate(scenario, Centroid(scenario), 9, [0])
    prediction = predict(
        load_scenario("field", [*CROWDED, "duration_s=1"]), Centroid(scenario), 9, 120
    )
    assert prediction.metrics == metrics(scenario, total)
    assert len(prediction.track_m) == len(prediction.backlog_mbit) == 13
    sums = {name: value[0].tolist() for name, value in total._asdict().items() if name != "own"}
    del sums["limited_s"], sums["clearance_m"]
    record = Totals(
        time_s=0, slots=round(sums.pop("seconds") * 10), names=[], simulated=True, **sums
    )
    flown = flown_metrics(scenario, record)
    assert len(flown) == 5
    assert flown == pytest.approx({name: prediction.metrics[name] for name in flown})


def test_the_interval_of_a_ratio_covers_the_truth_19_times_in_20():
    random, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        below = random.gamma(2, size=200)
        estimate = ratio(0.7 * below + random.normal(0, 0.3, 200), below)
        covered += abs(estimate.value - 0.7) < estimate.ci95
    assert 930 <= covered <= 970
