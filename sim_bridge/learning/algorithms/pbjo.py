"""PBJO (Liu, Zhang and Su, 2023): PPO on the hover point and matching factors of one layout."""

from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn

from sim_bridge.learning.algorithms.ppo import Heads, Observation, Ppo, PpoSettings, StepResult
from sim_bridge.learning.trainer import Exportable, Update
from sim_bridge.missions.relay.baselines import RoundRobin
from sim_bridge.missions.relay.episodes import planned_delays_s
from sim_bridge.missions.relay.factors import EPISODE_STEPS, FactorProcess, reward
from sim_bridge.missions.relay.layouts import layouts
from sim_bridge.missions.relay.scenario import RelayScenario

_VALUE_SCALE = 10.0  # a return sums about 100 rewards


class PbjoSettings(PpoSettings, frozen=True, kw_only=True):
    """Table 1. The epochs and the network are assumed."""

    environments: Annotated[int, Meta(ge=1, le=4096)] = 8
    rollout_slots: Annotated[int, Meta(ge=2, le=8192)] = 256  # 2,048 steps for each update
    minibatch: Annotated[int, Meta(ge=2, le=65_536)] = 64
    epochs: Annotated[int, Meta(ge=1, le=100)] = 10
    width: Annotated[int, Meta(ge=4, le=1024)] = 64


class ActorCritic(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.actor, self.critic = _layers(size, width, size), _layers(size, width, 1)
        self.log_std = nn.Parameter(torch.zeros(size))

    def forward(self, state: Tensor) -> Heads:
        centred = 2 * state - 1
        value = _VALUE_SCALE * self.critic(centred)[:, 0]
        return Heads(self.actor(centred), self.log_std, None, value)


def _layers(inputs: int, width: int, outputs: int) -> nn.Sequential:
    last = nn.Linear(width, outputs)
    nn.init.orthogonal_(last.weight, 0.01)
    nn.init.zeros_(last.bias)
    return nn.Sequential(
        nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), last
    )


class _FactorEnvironment:
    """Episodes of one length, out of step with each other so that every update sees all ages."""

    def __init__(
        self, process: FactorProcess, typical_s: float, batch: int, device: torch.device
    ) -> None:
        self._process, self._typical_s, self._device = process, typical_s, device
        self.state = process.start(batch)
        self.age = np.arange(batch) * EPISODE_STEPS // batch

    def observe(self) -> Observation:
        return (self._tensor(self.state),)

    def step(self, action: Tensor, choice: Tensor | None) -> StepResult:
        reached = self._process.step(self.state, action.cpu().numpy())
        earned = reward(self._process.delays_s(reached).mean(axis=-1), self._typical_s)
        self.age = (self.age + 1) % EPISODE_STEPS
        cut = self.age == 0
        self.state = np.where(cut[:, None], self._process.start(1), reached)
        return StepResult(
            self._tensor(earned.astype(np.float32)),
            self._tensor(np.zeros_like(cut)),
            self._tensor(cut),
            (self._tensor(reached),) if cut.any() else None,
        )

    def _tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self._device)


class FixedPlan(nn.Module):
    """The relay contract for one layout. The paper's state holds no layout, so nothing varies."""

    def __init__(self, position_m: Tensor, factors: Tensor) -> None:
        super().__init__()
        self.position_m, self.factors = nn.Buffer(position_m), nn.Buffer(factors)

    def forward(self, users: Tensor, servers: Tensor) -> tuple[Tensor, Tensor]:
        batch = torch.zeros_like(users[:, :1, :1] + servers[:, :1, :1])
        return self.position_m + batch[:, 0], self.factors + batch


class PbjoTrainer:
    """Algorithm 1, on episode 0 of the seed."""

    Settings = PbjoSettings

    def __init__(
        self, scenario: RelayScenario, settings: PbjoSettings, seed: int, device: torch.device
    ) -> None:
        torch.set_num_threads(1)  # on so small a network, a second thread only waits
        self._site, self._device = layouts(scenario, seed), device
        self._process = FactorProcess(scenario, self._site)
        self._typical_s = float(planned_delays_s(scenario, RoundRobin(scenario), self._site).mean())
        self._network = ActorCritic(self._process.size, settings.width).to(device)
        self._task = _FactorEnvironment(
            self._process, self._typical_s, settings.environments, device
        )
        self._ppo = Ppo(self._network, self._task, settings, seed)

    def update(self, progress: float) -> Update:
        figures = self._ppo.update()
        delay_s = (1 - figures["reward"]) * self._typical_s
        return Update(self._ppo.steps_per_update, {"cost": delay_s, **figures})

    @torch.no_grad()
    def policy(self) -> Exportable:
        """Line 17: where an episode without exploration ends."""
        state = self._process.start(1)
        for _ in range(EPISODE_STEPS):
            action = self._network(torch.from_numpy(state).to(self._device)).mean
            state = self._process.step(state, action.cpu().numpy())
        users, servers = self._site.users[0], self._site.servers[0]
        plan = FixedPlan(*map(torch.from_numpy, self._process.plan(state)))
        return Exportable(plan, users=len(users), layout=(users, servers))

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self._network.state_dict(),
            "ppo": self._ppo.state_dict(),
            "state": torch.from_numpy(self._task.state),
            "age": torch.from_numpy(self._task.age),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._network.load_state_dict(state["network"])
        self._ppo.load_state_dict(state["ppo"])
        self._task.state, self._task.age = state["state"].numpy(), state["age"].numpy()
