"""Whole episodes of a serving mission, played by a policy."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from sim_bridge.missions import serve
from sim_bridge.missions.metrics import add, estimates, metrics
from sim_bridge.missions.trace import Slot, trace
from sim_bridge.physics.arrays import Array, map_arrays, one_hot
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import Sums
from sim_bridge.scenario.serve import ServeScenario
from uav_agent.policy import Policy
from uav_agent.records import Prediction

__all__ = ["estimates", "play", "predict", "simulate"]


def play(
    scenario: ServeScenario, policy: Policy, slots: Iterator[Slot]
) -> Iterator[tuple[serve.State, Sums]]:
    """The state after each slot of a trace, and that slot's sums."""
    state = serve.start(scenario, next(slots))
    memory = np.zeros((*state.backlog_mbit.shape, policy.memory_size), np.float32, order="F")
    for slot in slots:
        velocity, scores, memory = policy(*serve.observe(state), memory)
        weights = one_hot(scores)
        state, sums = serve.step(scenario, state, np.asfortranarray(velocity), weights, slot)
        yield state, sums


def simulate(scenario: ServeScenario, policy: Policy, seed: int, episodes: Sequence[int]) -> Sums:
    """The sums of the numbered episodes, each to its end or to the objective's stop rule."""
    played = play(scenario, policy, trace(scenario, Draws.for_episodes(seed, episodes)))
    state, sums = next(played)
    total = add(None, sums)
    finished = scenario.objective.finished(total, state.backlog_mbit)
    for state, sums in islice(played, scenario.slots - 1):
        if finished is None:
            total = add(total, sums)
            continue
        total = add(total, _unless(finished, sums))
        finished = finished | scenario.objective.finished(total, state.backlog_mbit)
        if finished.all():
            break
    return total


def _unless(finished: Array, sums: Sums) -> Sums:
    return map_arrays(lambda array: (array.T * ~finished).T, sums)


def predict(scenario: ServeScenario, policy: Policy, seed: int, slots: int) -> Prediction:
    """What a flight of `slots` should give: it plays episode 0 of the seed."""
    each_second = max(1, round(1 / scenario.slot_s))
    centre_m = scenario.site.size_m / 2
    track_m, backlog_mbit, total = [(centre_m, centre_m)], [0.0], None
    played = play(scenario, policy, trace(scenario, Draws.for_episodes(seed, [0])))
    for done, (state, sums) in enumerate(islice(played, slots), 1):
        total = add(total, sums)
        if done % each_second == 0:
            track_m.append(tuple(state.drone.position_m[0].tolist()))
            backlog_mbit.append(float(state.backlog_mbit.sum() + state.server_backlog_mbit[0]))
    return Prediction(
        time_s=0.0,
        metrics={} if total is None else metrics(scenario, total),
        track_m=track_m,
        backlog_mbit=backlog_mbit,
    )
