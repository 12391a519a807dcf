"""The serving mission as a task for reinforcement learning."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from sim_bridge.learning.algorithms.ppo import Observation, StepResult
from sim_bridge.missions import serve
from sim_bridge.missions.serve.batch import VectorEpisodes
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import Mask
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.part import key

Episodes = Annotated[int, key(2, 65_536, "Played side by side")]

_COST_MEMORY_SLOTS = 2000


class ServeEnvironment:
    """Observations are `uav`, `users` and `memory`. An action is a share of the top speed.

    Only time ends an episode, so shifting the reward changes no policy's rank. It is the cost,
    centred and scaled by its running mean and spread, so that values are near 1 in any scenario.
    """

    def __init__(
        self,
        scenario: ServeScenario,
        episodes: int,
        discount: float,
        seed: int,
        device: torch.device,
        remember: Callable[[Tensor, Tensor], Tensor] = lambda users, memory: memory,
        memory_size: int = 1,
    ) -> None:
        self._scenario, self._discount, self._device = scenario, discount, device
        self._seed, self._remember = seed, remember
        self._memory = torch.zeros(episodes, scenario.users.count, memory_size, device=device)
        self._costs: list[float] = []
        self.load_state_dict({"slots": 0, "mean": 0.0, "variance": 0.0})

    def state_dict(self) -> dict[str, float]:
        return {"slots": self._slots, "mean": self._mean, "variance": self._variance}

    def load_state_dict(self, state: dict[str, float]) -> None:
        """A resumed run meets new episodes."""
        self._slots, self._mean = int(state["slots"]), state["mean"]
        self._variance, episodes = state["variance"], len(self._memory)
        draws = Draws.for_training(self._seed, episodes, self._slots % 2**32)
        self._batch, self._starts = VectorEpisodes(self._scenario, draws), draws.apart("starts")
        self._restart(np.ones(episodes, bool))
        # Out of step with each other, so that every rollout holds every stage of an episode.
        self._batch.age_slots += np.arange(episodes) * self._scenario.slots // episodes

    def observe(self) -> Observation:
        return self._observation

    def step(self, action: Tensor, choice: Tensor | None) -> StepResult:
        assert choice is not None
        scenario, batch = self._scenario, self._batch
        velocity_m_s = action.cpu().numpy().clip(-1, 1) * scenario.airframe.max_speed_m_s
        cost = scenario.objective.cost(scenario, batch.step(velocity_m_s, choice.cpu().numpy()))
        self._look()
        timed_out, final = batch.timed_out, None
        if timed_out.any():
            final = self._observation
            self._restart(timed_out)
        truncated = self._tensor(timed_out)
        return StepResult(self._reward(cost), torch.zeros_like(truncated), truncated, final)

    def take_cost(self) -> float:
        """The mean cost of one second, since the last call."""
        costs, self._costs = self._costs, []
        return float(np.mean(costs)) / self._scenario.slot_s

    def _reward(self, cost: np.ndarray) -> Tensor:
        self._costs.append(float(cost.mean()))
        self._slots += 1
        rate = 1 / min(self._slots, _COST_MEMORY_SLOTS)
        self._mean += rate * (self._costs[-1] - self._mean)
        self._variance += rate * (float(np.square(cost - self._mean).mean()) - self._variance)
        spread = max(self._variance**0.5, 0.1 * abs(self._mean), 1e-9)
        return self._tensor((self._mean - cost) * ((1 - self._discount) / spread))

    def _look(self) -> None:
        uav, users = map(self._tensor, serve.observe(self._batch.state))
        self._memory = self._remember(users, self._memory)
        self._observation: Observation = uav, users, self._memory

    def _restart(self, rows: Mask) -> None:
        """Half of the drones start anywhere, or a young policy would see little of the site."""
        share = self._starts.uniform(1, 2)[0]
        site, airspace = self._scenario.site, self._scenario.airspace
        starts_m = share * site.size_m
        starts_m[::2] = site.start_m[:2]
        if airspace.is_hard:
            starts_m[rows] = [airspace.nearest(place_m) for place_m in starts_m[rows]]
        self._batch.restart(rows, starts_m)
        self._memory = self._memory * ~self._tensor(rows)[:, None, None]
        self._observation = (*map(self._tensor, serve.observe(self._batch.state)), self._memory)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)


class Assembled:
    """A trainer whose state is that of its named parts."""

    parts: dict[str, Any]

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.parts.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self.parts.items():
            part.load_state_dict(state[name])
