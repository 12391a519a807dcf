"""Action repeat: the slots that the gradient trainer plays on one call of the actor."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from sim_bridge.learning.algorithms.gradient.held_flight import fly_held
from sim_bridge.learning.algorithms.gradient.learners import Learner
from sim_bridge.learning.networks.layers import BONUS_POWER
from sim_bridge.learning.networks.place_network import Choice
from sim_bridge.missions.serve import dynamics
from sim_bridge.missions.serve.links import BEARINGS, DIRECTIONS, LEVEL_POINTS, RINGS_M
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import Slot
from sim_bridge.physics.arrays import Array, one_hot, through_numpy
from sim_bridge.physics.objective import SlotTotals
from uav_agent.policy.observation import Sight, Survey

_SHARPNESS = 1.5  # of the softmax
_UNCLIPPED_SHARE = 0.95  # of the episodes
_MOST_AIRTIME = 5.0  # at a point, over that from the drone's own place
_FAR = 0.2  # among buildings, the second ring's share in a slope


def play_one_action(
    scenario: ServeScenario,
    learner: Learner,
    state: dynamics.State,
    sight: Sight,
    memory: Tensor,
    slots: tuple[Slot, ...],
) -> tuple[dynamics.State, Tensor, list[SlotTotals]]:
    """The state and the memory after the slots, and each slot's sums.

    A shadow's edge has no useful derivative. So rates are exact, and their gradient is the slope
    across the survey's points: that of the rates averaged over the ground nearby.
    """
    assert sight.survey is not None
    place_m = state.drones.position_m
    slopes = _relative_slopes(sight.survey, among_buildings=state.radio.clear is not None)
    unity = 1 + (slopes * (place_m - place_m.detach())[:, :, None]).sum(-1)
    memory = learner.remember(sight.offered_mbit, scenario.slot_s, memory)
    choice = learner.act(sight._replace(rate_mbit_s=sight.rate_mbit_s * unity), memory)
    for part in choice:
        if part.requires_grad:
            part.register_hook(_clip_per_episode)  # type: ignore[no-untyped-call]
    flights = fly_held(scenario, state.drones, choice.velocity_m_s, slots)
    played: list[SlotTotals] = []
    # Scores are linear in these, so each slot's gradient needs only their changes.
    priority, bonus = (_SHARPNESS * (part - part.detach()).permute(2, 1, 0) for part in choice[1:])
    for slot, flown in zip(slots, flights, strict=True):
        if played:
            memory = learner.remember(dynamics.known(state).offered_mbit, scenario.slot_s, memory)
        weights = _choose(learner, choice, priority, bonus, state, scenario.slot_s)
        radio = state.radio._replace(rate_mbit_s=state.radio.rate_mbit_s * unity)
        state, sums = dynamics.serve_users(
            scenario, state._replace(radio=radio), flown, weights, slot
        )
        state = _linked(scenario, state, slot)
        played.append(sums)
    return state, memory, played


def _linked(scenario: ServeScenario, state: dynamics.State, slot: Slot) -> dynamics.State:
    reported_m = None if state.view is None else state.view.newest.position_m
    given = state.drones.position_m, state.users_m, reported_m, state.rate_share, slot.roofs_m
    return state._replace(radio=through_numpy(partial(dynamics.radio_between, scenario), *given))


def _relative_slopes(survey: Survey, among_buildings: bool) -> Tensor:
    """(B, D, K, 3): the share of its airtime that a user saves for a metre east, north and up.

    Cost goes with airtime. The slope of the rate itself would make light of losing a good link.
    """
    rates = (survey.rate_mbit_s + 1e-4).permute(2, 3, 1, 0)
    saved = -(rates[0] / rates).clamp(max=_MOST_AIRTIME)
    rings = saved[1 : 1 + 2 * BEARINGS].unflatten(0, (2, BEARINGS))
    far = _FAR if among_buildings else 0.0
    per_m = rings[0] * ((1 - far) / RINGS_M[0]) + rings[1] * (far / RINGS_M[1])
    level = torch.tensordot(saved.new_tensor(DIRECTIONS.T * (2 / BEARINGS)), per_m, 1)
    above_m, below_m = survey.points_m[..., LEVEL_POINTS:, 2].permute(2, 1, 0)
    upward = (saved[LEVEL_POINTS] - saved[LEVEL_POINTS + 1]) / (above_m - below_m + 1e-3)
    return torch.cat([level, upward[None]]).permute(3, 2, 1, 0)


def _choose(
    learner: Learner,
    choice: Choice,
    priority: Tensor,
    bonus: Tensor,
    state: dynamics.State,
    slot_s: float,
) -> Tensor:
    """A straight-through estimator: one-hot weights (B, D, K), with the gradient of a softmax.

    `priority` and `bonus` (K, D, B) are zeros, with the gradient of the choice's.
    """

    def figures(known_mbit: Array, backlog_mbit: Array, rate_mbit_s: Array, *terms: Array) -> Array:
        link_mbit = rate_mbit_s * slot_s + 1e-9
        scores = learner.scores(terms[0], terms[1], known_mbit[:, None], link_mbit)
        filled = (known_mbit[:, None] / link_mbit).clip(max=1) ** BONUS_POWER
        # Backlog moves the choice, which moves the backlog. At its full gain, or through stale
        # reports, that loop would overshoot in every slot and the gradient grow without bound.
        # So its gradient leaves out the bonus, and follows the true backlog.
        sendable_mbit = backlog_mbit[:, None] + link_mbit / 500
        slope = _SHARPNESS * (sendable_mbit < link_mbit) / sendable_mbit
        logits = _SHARPNESS * scores - slope * backlog_mbit[:, None]
        return tuple(
            a.T.astype(np.float32, copy=False) for a in (one_hot(scores), logits, filled, slope)
        )

    given = dynamics.known(state).backlog_mbit, state.backlog_mbit, state.radio.known_mbit_s
    chosen, logits, filled, slope = through_numpy(figures, *given, *choice[1:])
    logits = (
        (priority + logits).addcmul(bonus, filled).addcmul(state.backlog_mbit.T[:, None], slope)
    )
    soft = logits.softmax(0)
    weights: Tensor = (soft + (chosen - soft.detach())).permute(2, 1, 0)
    return weights


def _clip_per_episode(gradient: Tensor) -> Tensor:
    """Per-episode gradient clipping (B, D, ·), to the 95th percentile of the norms.

    Where a small change would flip an episode's course, its gradient explodes and would outweigh
    the rest. The mean norm is a floor, or a light load would leave nothing to learn from.
    """
    lengths = (gradient * gradient).sum(2, keepdim=True).sqrt()
    usual = lengths.kthvalue(max(1, int(_UNCLIPPED_SHARE * len(lengths))), dim=0).values
    longest = torch.maximum(usual, lengths.mean())
    return gradient * (longest / (lengths + 1e-12)).clamp(max=1)
