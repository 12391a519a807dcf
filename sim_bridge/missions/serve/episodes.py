"""Whole episodes of a serving mission, played by a policy."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from sim_bridge.missions.serve import dynamics
from sim_bridge.missions.serve.contract import Policy
from sim_bridge.missions.serve.metrics import add, metrics
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import Slot, trace
from sim_bridge.physics.arrays import Array, Mask, map_arrays, one_hot
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import SlotTotals
from uav_agent.policy.contract import Floats
from uav_agent.records import Prediction


class Played(NamedTuple):
    state: dynamics.State  # after the slot
    slot: SlotTotals
    so_far: SlotTotals  # up to each episode's end
    ended: Mask | None  # the episodes that met the objective's stop rule before this slot


class Recorded:
    """A policy that keeps its last inputs and outputs."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self.memory_size = policy, policy.memory_size

    def __call__(self, *inputs: Floats) -> tuple[Floats, Floats, Floats]:
        self.inputs, self.outputs = inputs, self._policy(*inputs)
        return self.outputs


def play(
    scenario: ServeScenario, policy: Policy, slots: Iterator[Slot]
) -> Iterator[tuple[dynamics.State, SlotTotals]]:
    """The state after each slot of a trace, and that slot's sums."""
    state = dynamics.start(scenario, next(slots))
    memory = np.zeros((*state.backlog_mbit.shape, policy.memory_size), np.float32, order="F")
    for slot in slots:
        velocity, scores, memory = policy(*dynamics.observe(state), memory)
        weights = one_hot(scores)
        state, sums = dynamics.step(scenario, state, np.asfortranarray(velocity), weights, slot)
        yield state, sums


def play_to_the_end(
    scenario: ServeScenario, policy: Policy, seed: int, episodes: Sequence[int]
) -> Iterator[Played]:
    """The numbered episodes, each to its end or to the objective's stop rule."""
    played = play(scenario, policy, trace(scenario, Draws.for_episodes(seed, episodes)))
    total, ended = None, None
    for state, totals in islice(played, scenario.slots):
        total = add(total, totals if ended is None else _unless(ended, totals))
        yield Played(state, totals, total, ended)
        if (finished := scenario.objective.finished(total, state.backlog_mbit)) is not None:
            ended = finished if ended is None else ended | finished
            if ended.all():
                return


def simulate(
    scenario: ServeScenario, policy: Policy, seed: int, episodes: Sequence[int]
) -> SlotTotals:
    return deque(play_to_the_end(scenario, policy, seed, episodes), maxlen=1)[0].so_far


def example_inputs(scenario: ServeScenario, policy: Policy) -> list[tuple[Floats, ...]]:
    """What the policy meets in the first 200 slots of a few episodes."""
    recorded = Recorded(policy)
    played = play(scenario, recorded, trace(scenario, Draws.for_training(0, 8)))
    return [tuple(map(np.ascontiguousarray, recorded.inputs)) for _ in islice(played, 0, 200, 10)]


def _unless(finished: Array, sums: SlotTotals) -> SlotTotals:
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
