"""PPO on a velocity and a choice of user: `ppo-dc` as in its paper, and `ppo`."""

import math
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn

from sim_bridge.learning.algorithms import ppo
from sim_bridge.learning.algorithms.environment import Assembled, Episodes, ServeEnvironment
from sim_bridge.learning.algorithms.ppo import Heads, Ppo, PpoSettings
from sim_bridge.learning.networks.grid_network import MIN_GRID_CELLS, Cnn, GridActor, GridPolicy
from sim_bridge.learning.networks.set_network import SetNetwork
from sim_bridge.learning.trainer import Exportable, Update
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.part import key

Noise = Annotated[float, key(0.01, 2, "The velocity's first spread, as a share of the top speed")]
Anneal = Annotated[bool, Meta(description="Whether the learning rate falls to nothing")]


class PpoDcSettings(PpoSettings, frozen=True):
    """Section 4's figures, with its 4,000 slots an update spread over more episodes than 8."""

    learning_rate: ppo.LearningRate = 1e-4
    clip: ppo.Clip = 0.1
    continuous_share: ppo.Share | None = 0.5
    episodes: Episodes = 80
    rollout_slots: ppo.RolloutSlots = 50
    epochs: ppo.Epochs = 1
    minibatch: ppo.Minibatch = 125
    gae_weight: ppo.GaeWeight = 0.9
    entropy_weight: ppo.EntropyWeight = 0.01
    noise: Noise = 0.3
    anneal: Anneal = False
    grid_cells: Annotated[int, key(MIN_GRID_CELLS, 256, "On each side of the picture")] = 36
    sees_velocity: Annotated[bool, Meta(description="Add the drone's own to eq. 24")] = False


class SetPpoSettings(PpoSettings, frozen=True):
    learning_rate: ppo.LearningRate = 3e-3
    episodes: Episodes = 256
    rollout_slots: ppo.RolloutSlots = 64
    epochs: ppo.Epochs = 1
    minibatch: ppo.Minibatch = 1024
    discount: ppo.Discount = 0.995
    noise: Noise = 0.5
    anneal: Anneal = True
    width: Annotated[int, key(4, 512, "Units in each layer")] = 32


class GridActorCritic(nn.Module):
    """Figure 2: the actor and the critic each have a CNN of their own."""

    def __init__(self, scenario: ServeScenario, settings: PpoDcSettings) -> None:
        super().__init__()
        self.actor = GridActor(scenario, settings.grid_cells, settings.sees_velocity)
        self.critic = Cnn(settings.grid_cells, self.actor.extras, 1)
        self.log_std = nn.Parameter(torch.full((2,), math.log(settings.noise)))

    def forward(self, uav: Tensor, users: Tensor, memory: Tensor) -> Heads:
        view = self.actor.view(uav, users)
        outputs = self.actor.cnn(*view)
        return Heads(outputs[:, :2], self.log_std, outputs[:, 2:], self.critic(*view)[:, 0])


class SetActorCritic(nn.Module):
    """The set network, and a critic on its summary of the site."""

    def __init__(self, scenario: ServeScenario, settings: SetPpoSettings) -> None:
        super().__init__()
        self.actor = SetNetwork(scenario, settings.width)
        self.critic = nn.Sequential(nn.Linear(settings.width, 64), nn.ReLU(), nn.Linear(64, 1))
        self.log_std = nn.Parameter(torch.full((2,), math.log(settings.noise)))
        self.log_sharpness = nn.Parameter(torch.ones(()))
        self._top_speed_m_s = scenario.airframe.max_speed_m_s  # an action's unit

    def forward(self, uav: Tensor, users: Tensor, memory: Tensor) -> Heads:
        output = self.actor.act(uav, users, memory)
        logits = self.actor.scores(output, users[..., 2]) * self.log_sharpness.exp()
        value = self.critic(output.summary)[:, 0]
        return Heads(output.velocity_m_s / self._top_speed_m_s, self.log_std, logits, value)


class _HybridTrainer(Assembled):
    def __init__(
        self,
        network: nn.Module,
        task: ServeEnvironment,
        settings: PpoDcSettings | SetPpoSettings,
        seed: int,
        policy: Exportable,
    ) -> None:
        self._task, self._anneal, self._policy = task, settings.anneal, policy
        self.ppo = Ppo(network, task, settings, seed)
        self.parts = {"network": self.ppo.network, "ppo": self.ppo, "task": self._task}

    def update(self, progress: float) -> Update:
        figures = self.ppo.update(progress * self._anneal)
        return Update(self.ppo.steps_per_update, {"cost": self._task.take_cost(), **figures})

    def policy(self) -> Exportable:
        return self._policy


class PpoDcTrainer(_HybridTrainer):
    Settings = PpoDcSettings

    def __init__(
        self, scenario: ServeScenario, settings: PpoDcSettings, seed: int, device: torch.device
    ) -> None:
        network = GridActorCritic(scenario, settings).to(device)
        task = ServeEnvironment(scenario, settings.episodes, settings.discount, seed, device)
        policy = Exportable(
            GridPolicy(network.actor, network.log_std), GridPolicy.memory_size, scenario.users.count
        )
        super().__init__(network, task, settings, seed, policy)


class SetPpoTrainer(_HybridTrainer):
    Settings = SetPpoSettings

    def __init__(
        self, scenario: ServeScenario, settings: SetPpoSettings, seed: int, device: torch.device
    ) -> None:
        network = SetActorCritic(scenario, settings).to(device)
        memory = network.actor.remember, network.actor.memory_size
        task = ServeEnvironment(
            scenario, settings.episodes, settings.discount, seed, device, *memory
        )
        super().__init__(network, task, settings, seed, Exportable(network.actor, memory[1]))
