"""DDPG (Lillicrap et al., 2016), with the user found by flooring a third continuous action."""

import copy
from typing import Annotated

import torch
from torch import Tensor, nn

from sim_bridge.learning.algorithms.environment import Assembled, Episodes, ServeEnvironment
from sim_bridge.learning.algorithms.ppo import Discount, LearningRate, Minibatch
from sim_bridge.learning.trainer import Exportable, Update
from sim_bridge.missions.flat import flat_size, flatten
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.part import key
from sim_bridge.schema import Section

_ACTIONS = 3  # east, north and the user, each from −1 to 1
_SLOTS_IN_AN_UPDATE = 100
_SATURATION_WEIGHT = 1e-3  # a saturated tanh passes no gradient, and the actor would stay there


class DdpgSettings(Section, frozen=True):
    learning_rate: LearningRate = 1e-4
    critic_learning_rate: LearningRate = 1e-3
    episodes: Episodes = 32
    minibatch: Minibatch = 128
    discount: Discount = 0.98
    noise: Annotated[float, key(0, 2, "Spread of the noise on each action")] = 0.3
    target_rate: Annotated[float, key(1e-5, 1, "How fast the target networks follow")] = 0.01
    replay_slots: Annotated[int, key(100, 100_000, "Kept of each episode")] = 4000
    width: Annotated[int, key(4, 2048, "Units in each of two layers")] = 128


def _layers(inputs: int, width: int, outputs: int) -> nn.Sequential:
    last = nn.Linear(width, outputs)
    for weights in last.parameters():
        nn.init.uniform_(weights, -3e-3, 3e-3)
    hidden = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(*hidden, last)


def user_scores(action: Tensor, users: int) -> Tensor:
    """Scores (B, K) whose highest is at ⌊K (a + 1) / 2⌋, for the last action a."""
    middles = torch.arange(users, device=action.device) + 0.5
    return -((action[:, 2:] + 1) * (users / 2) - middles).abs()


class FlatPolicy(nn.Module):
    """The actor. Called, it keeps the ONNX contract."""

    def __init__(self, scenario: ServeScenario, width: int) -> None:
        super().__init__()
        self.scenario = scenario
        self.layers = _layers(flat_size(scenario), width, _ACTIONS)

    def forward(self, uav: Tensor, users: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        action = self.layers(flatten(self.scenario, uav, users)).tanh()
        velocity_m_s = action[:, :2] * self.scenario.airframe.max_speed_m_s
        return velocity_m_s, user_scores(action, users.shape[1]), memory.clone()


class DdpgTrainer(Assembled):
    """One step of each network for every slot of the batch. A checkpoint omits the replay."""

    Settings = DdpgSettings

    def __init__(
        self, scenario: ServeScenario, settings: DdpgSettings, seed: int, device: torch.device
    ) -> None:
        self._scenario, self._settings, size = scenario, settings, flat_size(scenario)
        self._task = ServeEnvironment(scenario, settings.episodes, settings.discount, seed, device)
        self._policy = FlatPolicy(scenario, settings.width).to(device)
        self._actor = self._policy.layers
        self._critic = _layers(size + _ACTIONS, settings.width, 1).to(device)
        self._networks = nn.ModuleList([self._actor, self._critic])
        self._targets = copy.deepcopy(self._networks).requires_grad_(False)
        self._actor_optimizer, self._critic_optimizer = (
            torch.optim.Adam(network.parameters(), rate, fused=True)
            for network, rate in (
                (self._actor, settings.learning_rate),
                (self._critic, settings.critic_learning_rate),
            )
        )
        self._columns = [size, _ACTIONS, 1, size]  # state, action, reward, next state
        shape = settings.replay_slots, settings.episodes, sum(self._columns)
        self._replay, self._stored = torch.empty(shape, device=device), 0
        self.parts = {
            "networks": self._networks,
            "targets": self._targets,
            "actor_optimizer": self._actor_optimizer,
            "critic_optimizer": self._critic_optimizer,
            "task": self._task,
        }

    def update(self, progress: float) -> Update:
        losses = []
        for _ in range(_SLOTS_IN_AN_UPDATE):
            self._play()
            kept = self._replay[: self._stored].flatten(0, 1)
            rows = torch.randint(len(kept), (self._settings.minibatch,), device=kept.device)
            losses.append(self._learn(*torch.split(kept[rows], self._columns, -1)))
        figures = {"cost": self._task.take_cost(), "value_loss": float(torch.stack(losses).mean())}
        return Update(_SLOTS_IN_AN_UPDATE * self._settings.episodes, figures)

    @torch.no_grad()
    def _play(self) -> None:
        scenario, task = self._scenario, self._task
        state = flatten(scenario, *task.observe()[:2])
        action = self._actor(state).tanh()
        action = (action + self._settings.noise * torch.randn_like(action)).clamp(-1, 1)
        outcome = task.step(action[:, :2], user_scores(action, scenario.users.count).argmax(-1))
        # Only time ends an episode, so the state before a restart keeps its value.
        following = flatten(scenario, *(outcome.final or task.observe())[:2])
        row = torch.cat([state, action, outcome.reward[:, None], following], -1)
        self._replay[self._stored % len(self._replay)] = row
        self._stored += 1

    def _learn(self, state: Tensor, action: Tensor, reward: Tensor, following: Tensor) -> Tensor:
        target_actor, target_critic = self._targets
        future = target_critic(torch.cat([following, target_actor(following).tanh()], -1))
        value = self._critic(torch.cat([state, action], -1))
        value_loss: Tensor = (value - reward - self._settings.discount * future).square().mean()
        _descend(self._critic_optimizer, value_loss)

        wish = self._actor(state)
        worth = self._critic(torch.cat([state, wish.tanh()], -1)).mean()
        _descend(self._actor_optimizer, _SATURATION_WEIGHT * wish.square().mean() - worth)

        for old, new in zip(self._targets.parameters(), self._networks.parameters(), strict=True):
            old.lerp_(new.detach(), self._settings.target_rate)
        return value_loss.detach()

    def policy(self) -> Exportable:
        return Exportable(self._policy, users=self._scenario.users.count)


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    torch.autograd.backward(loss, inputs=optimizer.param_groups[0]["params"])
    optimizer.step()
