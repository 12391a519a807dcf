"""One lane of the gradient trainer: its own episodes, and the gradient of a window of them."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sim_bridge.learning.algorithms.gradient.action_repeat import play_one_action
from sim_bridge.learning.algorithms.gradient.episode_batch import EpisodeBatch
from sim_bridge.learning.algorithms.gradient.learners import Learner
from sim_bridge.learning.algorithms.gradient.settings import GradientSettings
from sim_bridge.learning.algorithms.gradient.variants import variant
from sim_bridge.missions.serve.conditions import conditions
from sim_bridge.missions.serve.random_sites import training_site
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import map_arrays
from sim_bridge.physics.draws import Draws
from uav_agent.policy.observation import Sight

# Batches are played in turn, since one batch's windows are much alike. Each has one scenario.
_BATCHES, _VARIED_BATCHES = 4, 12
_UPDATES_TO_DOUBLE = 30  # short windows give many early updates, and long ones the far-sighted
_PRICED_SLOTS = 4  # in the first half of each window, as the critic's samples
_LONGEST_HOLD_S = 1.0


class WindowGradient(NamedTuple):
    """What a lane found in one window."""

    gradients: list[
        Tensor
    ]  # of the actor's parameters and then the critic's, each network's clipped
    steps: int
    figures: dict[str, float]
    conditions: dict[str, float]  # of its scenario


class _CriticSample(NamedTuple):
    """What the critic saw in a slot, and backlogs whose gradient is the price to learn."""

    sight: Sight
    memory: Tensor
    backlogs_mbit: Tensor


class Lane:
    def __init__(
        self,
        scenario: ServeScenario,
        settings: GradientSettings,
        learner: Learner,
        seed: int,
        number: int,
        device: torch.device,
    ) -> None:
        self._scenario, self._settings, self._learner = scenario, settings, learner
        self._seed, self._number, self._device = seed, number, device
        self._batches: dict[int, EpisodeBatch] = {}  # by the order in which they were begun

    def play_window(self, weights: dict[str, Tensor], update: int) -> WindowGradient:
        networks = self._learner.networks
        networks.load_state_dict(weights)
        networks.zero_grad()
        batch, slots = self._next_batch(update)
        cost, charge, samples = self._play(batch, slots)
        torch.autograd.backward((cost + charge).sum())
        critic_loss = self._fit_critic(samples)
        # The actor's is far longer than this, so every window counts alike, whatever its load.
        norm, _ = (nn.utils.clip_grad_norm_(network.parameters(), 0.5) for network in networks)
        figures = {
            "cost": cost.mean().item() / (slots * batch.scenario.slot_s),
            "gradient_norm": norm.item(),
            "critic_loss": critic_loss,
        }
        gradients = [
            torch.zeros_like(p) if p.grad is None else p.grad for p in networks.parameters()
        ]
        return WindowGradient(gradients, len(cost) * slots, figures, conditions(batch.scenario))

    def _next_batch(self, update: int) -> tuple[EpisodeBatch, int]:
        """The batch whose turn it is, and its window."""
        settings = self._settings
        batches = _VARIED_BATCHES if settings.vary or settings.sites else _BATCHES
        turn = update % batches
        order = next((order for order in self._batches if order % batches == turn), turn)
        if batch := self._batches.get(order):
            length = batch.scenario.slots
            if order == turn:  # the first episodes are cut short, each at another time
                length -= length * turn // batches
            if batch.played + self._window_slots(batch, update) > length:
                del self._batches[order]
                order += batches
        if order not in self._batches:
            self._batches[order] = self._new_batch(order)
        return self._batches[order], self._window_slots(self._batches[order], update)

    def _window_slots(self, batch: EpisodeBatch, update: int) -> int:
        settings, length, hold = self._settings, batch.scenario.slots, self._hold_slots(batch)
        grown = settings.first_window_slots * 2 ** min(update / _UPDATES_TO_DOUBLE, 10)
        longest = length // math.ceil(length / settings.window_slots)  # these fill an episode
        return min(math.ceil(round(grown) / hold) * hold, longest)

    def _hold_slots(self, batch: EpisodeBatch) -> int:
        return max(1, min(self._settings.hold_slots, int(_LONGEST_HOLD_S / batch.scenario.slot_s)))

    def _new_batch(self, order: int) -> EpisodeBatch:
        settings, stream = self._settings, order * self._settings.lanes + self._number
        scenario, random = self._scenario, np.random.default_rng([self._seed, stream])
        if random.random() < settings.vary:
            scenario = variant(scenario, random)
        if random.random() < settings.sites:
            scenario = training_site(random)
        episodes = max(1, settings.batch_users // scenario.users.count)
        draws = Draws.for_training(self._seed, episodes, stream)
        return EpisodeBatch(scenario, draws, self._learner.memory_size, self._device)

    def _play(self, batch: EpisodeBatch, slots: int) -> tuple[Tensor, Tensor, list[_CriticSample]]:
        """Each episode's cost over the window, and the charge for the backlog that it leaves."""
        scenario, learner, hold = batch.scenario, self._learner, self._hold_slots(batch)
        state, memory, samples, played = batch.state, batch.memory, [], []
        priced = {slots * n // (2 * _PRICED_SLOTS * hold) * hold for n in range(_PRICED_SLOTS)}
        batch.begin_window()
        for first in range(0, slots, hold):
            if first in priced:
                held = torch.cat([state.backlog_mbit.T, state.server_backlog_mbit.T])
                probe = torch.zeros_like(held, requires_grad=True)
                still = batch.sight(map_arrays(Tensor.detach, state))
                samples.append(_CriticSample(still, memory, probe))
                users, servers = (held + probe).tensor_split([scenario.users.count])
                state = state._replace(backlog_mbit=users.T, server_backlog_mbit=servers.T)
            sight, taken = batch.sight(state), batch.take(min(hold, slots - first))
            state, memory, sums = play_one_action(scenario, learner, state, sight, memory, taken)
            played += sums
        batch.state, batch.memory = map_arrays(Tensor.detach, state), memory
        with torch.no_grad():
            sight = batch.sight(batch.state)
            prices = learner.waits_s(sight, memory) * _cost_of_waiting(sight)
        held = torch.cat([state.backlog_mbit, state.server_backlog_mbit], 1)
        total = map_arrays(lambda *slots: torch.stack([s.t() for s in slots]).sum(0).t(), *played)
        return scenario.objective.cost(scenario, total), (prices * held).sum(-1), samples

    def _fit_critic(self, samples: list[_CriticSample]) -> float:
        errors_s = []
        for sight, memory, probe in samples:
            assert probe.grad is not None
            wanted_s = probe.grad.T / _cost_of_waiting(sight)
            errors_s.append(self._learner.waits_s(sight, memory) - wanted_s)
        # Huber loss: a near tie between two users gives a rare, huge target.
        error = torch.cat(errors_s) / 4
        loss = nn.functional.huber_loss(error, torch.zeros_like(error), delta=20)
        torch.autograd.backward(loss)
        return loss.item()

    def state_dict(self) -> dict[int, Any]:
        return {order: batch.state_dict() for order, batch in self._batches.items()}

    def load_state_dict(self, state: dict[int, Any]) -> None:
        for order, saved in state.items():
            self._batches[order] = self._new_batch(order)
            self._batches[order].load_state_dict(saved)


def _cost_of_waiting(sight: Sight) -> float:
    """Of one Mbit for a second."""
    return float(1 / (sight.settings["user_mbit_s"] * sight.backlog_mbit.shape[1]))
