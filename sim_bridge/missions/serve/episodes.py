"""Whole episodes of a serving mission, played by a policy."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from sim_bridge.missions.serve import dynamics
from sim_bridge.missions.serve.contract import Answer, Policy, ask, columns_of, wants_survey
from sim_bridge.missions.serve.metrics import metrics, tally
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.serve.surveyor import Surveyor
from sim_bridge.missions.trace import Slot, trace
from sim_bridge.physics import battery
from sim_bridge.physics.arrays import Mask, one_hot, replace_rows
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import SlotTotals
from uav_agent.policy.contract import Floats
from uav_agent.records import Prediction


class Played(NamedTuple):
    state: dynamics.State  # after the slot
    slot: SlotTotals
    so_far: SlotTotals  # up to each episode's end
    ended: Mask | None  # the episodes that were over before this slot
    answer: Answer


class _Recorded:
    """A policy that keeps its last inputs."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self.memory_size, self.columns = (
            policy,
            policy.memory_size,
            columns_of(policy),
        )

    def __call__(self, *inputs: Floats) -> Answer:
        self.inputs = inputs
        return self._policy(*inputs)


def play(scenario: ServeScenario, policy: Policy, slots: Iterator[Slot]) -> Iterator[Played]:
    """Each slot of a trace. Nothing ends an episode."""
    state, total = dynamics.start(scenario, next(slots)), None
    surveyor = Surveyor(scenario, wants_survey(policy))
    memory = np.zeros((*state.backlog_mbit.shape, policy.memory_size), np.float32, order="F")
    for number, slot in enumerate(slots):
        answer = ask(policy, surveyor.sight(state, slot.roofs_m, number), memory)
        velocity_m_s, scores, memory = answer
        state, sums = dynamics.step(
            scenario, state, np.asfortranarray(velocity_m_s), one_hot(scores), slot
        )
        total = tally(scenario, total, sums, state.drones.position_m, slot.roofs_m)
        yield Played(state, sums, total, None, answer)


def is_over(scenario: ServeScenario, total: SlotTotals, state: dynamics.State) -> Mask:
    """Which episodes have met the objective's stop rule, or must turn home for their battery.

    Like the agent, it looks at the battery once a second.
    """
    over = np.zeros(len(total.seconds), bool)
    if (finished := scenario.objective.finished(total, state.backlog_mbit)) is not None:
        over |= finished
    due = (total.seconds + scenario.slot_s / 2) % 1 < scenario.slot_s
    if scenario.runs_on_battery and due.any():
        drones, power_w = state.drones, (total.energy_j / total.seconds)[:, None]
        charge = state.battery_fraction
        low = battery.must_return(scenario, drones.position_m, charge, drones.velocity_m_s, power_w)
        over |= due & low.all(axis=1)
    return over


def play_to_the_end(
    scenario: ServeScenario, policy: Policy, seed: int, episodes: Sequence[int]
) -> Iterator[Played]:
    """The numbered episodes, each to its end or until it `is_over`."""
    slots = trace(scenario, Draws.for_episodes(seed, episodes))
    total, ended = None, None
    for played in islice(play(scenario, policy, slots), scenario.slots):
        total = (
            played.so_far
            if total is None or ended is None
            else replace_rows(ended, total, played.so_far)
        )
        yield played._replace(so_far=total, ended=ended)
        if (over := is_over(scenario, total, played.state)).any():
            ended = over if ended is None else ended | over
            if ended.all():
                return


def simulate(
    scenario: ServeScenario, policy: Policy, seed: int, episodes: Sequence[int]
) -> SlotTotals:
    return deque(play_to_the_end(scenario, policy, seed, episodes), maxlen=1)[0].so_far


def example_inputs(scenario: ServeScenario, policy: Policy) -> list[tuple[Floats, ...]]:
    """What the policy meets in the first 200 slots of a few episodes."""
    recorded = _Recorded(policy)
    played = play(scenario, recorded, trace(scenario, Draws.for_training(0, 8)))
    return [tuple(map(np.ascontiguousarray, recorded.inputs)) for _ in islice(played, 0, 200, 10)]


def predict(scenario: ServeScenario, policy: Policy, seed: int, slots: int) -> Prediction:
    """What a flight of `slots` should give: it plays episode 0 of the seed."""
    each_second = max(1, round(1 / scenario.slot_s))
    track_m, backlog_mbit, total = [scenario.site.start_m[:2]], [0.0], None
    played = play(scenario, policy, trace(scenario, Draws.for_episodes(seed, [0])))
    for done, slot in enumerate(islice(played, slots), 1):
        state, total = slot.state, slot.so_far
        if done % each_second == 0:
            track_m.append(tuple(state.drones.position_m[0, 0, :2].tolist()))
            backlog_mbit.append(float(state.backlog_mbit.sum() + state.server_backlog_mbit.sum()))
    return Prediction(
        time_s=0.0,
        metrics={} if total is None else metrics(scenario, total),
        track_m=track_m,
        backlog_mbit=backlog_mbit,
    )
