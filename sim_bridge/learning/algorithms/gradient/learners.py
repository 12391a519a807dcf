"""The networks that the gradient trainer can train, each an actor and a critic."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor, nn

from sim_bridge.learning.networks import place_network
from sim_bridge.learning.networks.layers import serving_scores
from sim_bridge.learning.networks.place_network import Choice, PlaceNetwork, UserLayers
from sim_bridge.learning.networks.set_network import SetNetwork
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import Array
from uav_agent.policy.observation import Sight, named_inputs, simple_inputs


class Learner(Protocol):
    networks: nn.ModuleList  # the actor, then the critic
    memory_size: int

    def remember(self, offered_mbit: Tensor, slot_s: float, memory: Tensor) -> Tensor: ...

    def act(self, sight: Sight, memory: Tensor) -> Choice:
        """`memory` has taken this slot in."""

    def scores(
        self, priority: Array, bonus: Array, backlog_mbit: Array, link_mbit: Array, /
    ) -> Array:
        """On NumPy arrays too."""

    def waits_s(self, sight: Sight, memory: Tensor) -> Tensor:
        """(B, K + D): the waiting that one more Mbit will cause, in each buffer and each server."""


class PlaceLearner:
    memory_size = PlaceNetwork.memory_size
    scores = staticmethod(PlaceNetwork.scores)

    def __init__(self, scenario: ServeScenario, width: int, favour_quiet: float) -> None:
        self._actor = PlaceNetwork(width, favour_quiet)
        self._critic = UserLayers(32, each_user=1, for_site=1)
        self.networks = nn.ModuleList([self._actor, self._critic])

    def remember(self, offered_mbit: Tensor, slot_s: float, memory: Tensor) -> Tensor:
        return place_network.remember(offered_mbit, slot_s, memory)

    def act(self, sight: Sight, memory: Tensor) -> Choice:
        return self._actor.act(self._features(sight, memory))

    def waits_s(self, sight: Sight, memory: Tensor) -> Tensor:
        each, site, _ = self._critic(self._features(sight, memory))
        return 8 * nn.functional.softplus(4 * torch.cat([each[0], site - 0.5])).T

    def _features(self, sight: Sight, memory: Tensor) -> place_network.Features:
        return place_network.features(named_inputs(sight, place_network.COLUMNS), memory)


class SetLearner:
    """It has the simple form of a policy: one height, and the scenario's channel built in."""

    memory_size = SetNetwork.memory_size
    scores = staticmethod(serving_scores)

    def __init__(self, scenario: ServeScenario, width: int, favour_quiet: float) -> None:
        self._actor, self._critic = SetNetwork(scenario, width, favour_quiet), SetNetwork(scenario)
        self.networks = nn.ModuleList([self._actor, self._critic])

    def remember(self, offered_mbit: Tensor, slot_s: float, memory: Tensor) -> Tensor:
        return self._actor.remember(offered_mbit[..., None], memory)

    def act(self, sight: Sight, memory: Tensor) -> Choice:
        output = self._actor.act(*simple_inputs(sight), memory)
        rows = nn.functional.pad(output.velocity_m_s, (0, 1)), output.priority, output.bonus
        return Choice._make(row[:, None] for row in rows)

    def waits_s(self, sight: Sight, memory: Tensor) -> Tensor:
        priority = self._critic.act(*simple_inputs(sight), memory).priority
        return nn.functional.pad(8 * nn.functional.softplus(4 * priority), (0, 1))


LEARNERS: dict[str, Callable[[ServeScenario, int, float], Learner]] = {
    "places": PlaceLearner,
    "set": SetLearner,
}
