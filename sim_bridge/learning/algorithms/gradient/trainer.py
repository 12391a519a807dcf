"""Truncated backpropagation through the simulator.

An update plays a window of slots and back-propagates through it. The best-scored user is served,
as in flight; the gradient is that of a softmax over the scores. A window alone would make the
policy short-sighted, so the backlog left at its end is charged at prices that a critic learns
from the same backward pass.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sim_bridge.learning.algorithms.gradient.action_repeat import ActionRepeat
from sim_bridge.learning.algorithms.gradient.episode_batch import EpisodeBatch
from sim_bridge.learning.algorithms.gradient.soap import Soap
from sim_bridge.learning.algorithms.gradient.variants import variant
from sim_bridge.learning.networks.set_network import SetNetwork
from sim_bridge.learning.trainer import Exportable, Update
from sim_bridge.missions import serve
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import map_arrays
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.part import key
from sim_bridge.schema import Section
from uav_agent.errors import RunError, option

# Batches are played in turn, since one batch's windows are much alike. Each has one scenario.
_BATCHES, _VARIED_BATCHES = 4, 16
# Short windows give many early updates, and long ones the far-sighted gradients.
_FIRST_WINDOW_SLOTS, _UPDATES_TO_DOUBLE = 40, 30
_PRICED_SLOTS = 4  # in the first half of each window, as the critic's samples
_USERS_FOR_ONE_THREAD = 8192  # on small tensors more threads only spin, and change the last digit
_MOST_SKIPPED = 8


class GradientSettings(Section, frozen=True):
    learning_rate: Annotated[float, key(1e-6, 1, "At the start; it falls to zero")] = 0.012
    batch_users: Annotated[int, key(1, 2**20, "Episodes side by side, times their users")] = 2048
    window_slots: Annotated[int, key(2, 3000, "Slots in one update, at the most")] = 600
    hold_slots: Annotated[int, key(1, 100, "Action repeat: slots for each call of the actor")] = 5
    width: Annotated[int, key(4, 512, "Units in each layer")] = 32
    vary: Annotated[float, key(0, 1, "Share of the episodes played on varied scenarios")] = 0.0
    favour_quiet: Annotated[float, key(0, 2, "Scores fall by this times the log of demand")] = 0.0


class _CriticSample(NamedTuple):
    """What the critic saw in a slot, and a backlog whose gradient is the price to learn."""

    uav: Tensor
    users: Tensor
    memory: Tensor
    backlog_mbit: Tensor


class GradientTrainer:
    Settings = GradientSettings

    def __init__(
        self, scenario: ServeScenario, settings: GradientSettings, seed: int, device: torch.device
    ) -> None:
        self._scenario, self._settings, self._seed, self._device = scenario, settings, seed, device
        self._actor = SetNetwork(scenario, settings.width, settings.favour_quiet)
        self._critic = SetNetwork(scenario)
        self._networks = nn.ModuleList([self._actor, self._critic]).to(device)
        self._optimizer = Soap(self._networks.parameters())
        self._updates = 0
        self._skipped = 0  # in a row, for a gradient that overflowed
        self._batches: dict[int, EpisodeBatch] = {}  # by their stream of random numbers

    def update(self, progress: float) -> Update:
        threads = torch.get_num_threads()
        if self._settings.batch_users <= _USERS_FOR_ONE_THREAD:
            torch.set_num_threads(1)
        try:
            return self._learn(progress)
        finally:
            torch.set_num_threads(threads)

    def _learn(self, progress: float) -> Update:
        batch, slots = self._next_batch()
        cost, charge, samples = self._play(batch, slots)
        self._networks.zero_grad()
        torch.autograd.backward((cost + charge).sum())
        critic_loss = self._fit_critic(samples)
        # The actor's is far longer than this, so every window counts alike, whatever its load.
        norm, critic_norm = (
            nn.utils.clip_grad_norm_(net.parameters(), 0.5) for net in self._networks
        )
        self._skipped = 0 if (norm + critic_norm).isfinite() else self._skipped + 1
        if not self._skipped:
            self._optimizer.step(self._settings.learning_rate * (1 - progress))
        elif self._skipped >= _MOST_SKIPPED:
            raise RunError(f"the gradient is not finite; give {option('tune', 'window_slots=50')}")
        self._updates += 1
        figures = {
            "cost": cost.mean().item() / (slots * batch.scenario.slot_s),
            "gradient_norm": norm.item(),
            "critic_loss": critic_loss,
        }
        return Update(len(cost) * slots, figures)

    def _next_batch(self) -> tuple[EpisodeBatch, int]:
        """The batch whose turn it is, and its window."""
        settings, length = self._settings, self._scenario.slots
        grown = round(_FIRST_WINDOW_SLOTS * 2 ** min(self._updates / _UPDATES_TO_DOUBLE, 10))
        longest = length // math.ceil(length / settings.window_slots)  # these fill an episode
        slots = min(math.ceil(grown / settings.hold_slots) * settings.hold_slots, longest)
        batches = _VARIED_BATCHES if settings.vary else _BATCHES
        turn = self._updates % batches
        stream = next((stream for stream in self._batches if stream % batches == turn), turn)
        if stream == turn:  # the first episodes are cut short, each at another time
            length -= length * turn // batches
        if stream in self._batches and self._batches[stream].played + slots > length:
            del self._batches[stream]
            stream += batches
        if stream not in self._batches:
            self._batches[stream] = self._new_batch(stream)
        return self._batches[stream], slots

    def _new_batch(self, stream: int) -> EpisodeBatch:
        scenario, random = self._scenario, np.random.default_rng([self._seed, stream])
        if random.random() < self._settings.vary:
            scenario = variant(scenario, random)
        episodes = max(1, self._settings.batch_users // scenario.users.count)
        draws = Draws.for_training(self._seed, episodes, stream)
        return EpisodeBatch(scenario, draws, self._actor.memory_size, self._device)

    def _play(self, batch: EpisodeBatch, slots: int) -> tuple[Tensor, Tensor, list[_CriticSample]]:
        """Each episode's cost over the window, and the charge for the backlog that it leaves."""
        state, memory, hold = batch.state, batch.memory, self._settings.hold_slots
        priced = {slots * n // (2 * _PRICED_SLOTS * hold) * hold for n in range(_PRICED_SLOTS)}
        play, samples, costs = ActionRepeat(batch.scenario, self._actor), [], []
        for first in range(0, slots, hold):
            if first in priced:
                probe = torch.zeros_like(state.backlog_mbit, requires_grad=True)
                state = state._replace(backlog_mbit=state.backlog_mbit + probe)
                uav, users = map(Tensor.detach, serve.observe(state))
                samples.append(
                    _CriticSample(uav, users, self._actor.remember(users, memory), probe)
                )
            state, memory, cost = play(state, memory, batch.take(min(hold, slots - first)))
            costs.append(cost)
        with torch.no_grad():
            prices = self._prices(*serve.observe(state), memory)
        batch.state, batch.memory = map_arrays(Tensor.detach, state), memory
        return torch.stack(costs).sum(0), (prices * state.backlog_mbit).sum(-1), samples

    def _prices(self, uav: Tensor, users: Tensor, memory: Tensor) -> Tensor:
        """The future cost (B, K) of one more Mbit in each user's buffer."""
        priority = self._critic.act(uav, users, memory).priority
        return nn.functional.softplus(4 * priority) * (16 / users.shape[1])

    def _fit_critic(self, samples: list[_CriticSample]) -> float:
        rows = [(*seen, probe.grad) for *seen, probe in samples]
        uav, users, memory, wanted = (torch.cat(column) for column in zip(*rows, strict=True))
        # Huber loss: a near tie between two users gives a rare, huge target.
        scale = 8 / users.shape[1]
        error = (self._prices(uav, users, memory) - wanted) / scale
        loss = nn.functional.huber_loss(error, torch.zeros_like(error), delta=20)
        torch.autograd.backward(loss)
        return loss.item()

    def state_dict(self) -> dict[str, Any]:
        return {
            "networks": self._networks.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "updates": self._updates,
            "batches": {stream: batch.state_dict() for stream, batch in self._batches.items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._networks.load_state_dict(state["networks"])
        if "optimizer" in state:  # not after a migration
            self._optimizer.load_state_dict(state["optimizer"])
        self._updates = state["updates"]
        for stream, saved in state["batches"].items():
            self._batches[stream] = self._new_batch(stream)
            self._batches[stream].load_state_dict(saved)

    def policy(self) -> Exportable:
        return Exportable(self._actor, self._actor.memory_size)
