"""The environments: one episode, or a batch in one array operation."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.random import Generator

from sim_bridge.missions import find_mission
from sim_bridge.missions.game import Arrays, Game
from sim_bridge.physics.arrays import Array
from sim_bridge.physics.draws import Draws
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError

MAX_ENVIRONMENTS = 65_536
_METADATA = {"render_modes": ["rgb_array"], "render_fps": 10}


def _game(scenario: str, overrides: Sequence[str]) -> Game:
    loaded = load_scenario(scenario, overrides)
    return find_mission(loaded.mission).game(loaded)


def _draws(random: Generator, batch: int, seed: int | None = None, first: Any = None) -> Draws:
    """Numbers for training, unless asked for the episodes of `evaluate` from `first` on."""
    if first is None:
        words = random.integers(2**32, size=2).tolist()
        return Draws.for_training(words[0], batch, words[1])
    if seed is None:
        raise ValueError("the option `episode` needs a seed")
    return Draws.for_episodes(seed, range(first, first + batch))


class MissionEnv(gymnasium.Env[Arrays, Arrays]):
    """The last step's `info` holds the episode's metrics."""

    metadata = _METADATA

    def __init__(
        self, scenario: str, overrides: Sequence[str] = (), render_mode: str | None = None
    ) -> None:
        self.game, self.render_mode = _game(scenario, overrides), render_mode
        self.observation_space = self.game.observation_space
        self.action_space = self.game.action_space

    def reset(
        self, *, seed: int | None = None, options: Arrays | None = None
    ) -> tuple[Arrays, Arrays]:
        super().reset(seed=seed)
        episode = (options or {}).get("episode")
        if seed is None and episode is None:
            self.game.begin_another(partial(_draws, self.np_random))
        else:
            self.game.begin(_draws(self.np_random, 1, seed, episode))
        return self._observe(), {}

    def step(self, action: Arrays) -> tuple[Arrays, float, bool, bool, Arrays]:
        batch = {name: np.asarray(part)[None] for name, part in action.items()}
        (reward,), (terminated,), (truncated,) = self.game.step(batch)
        info = self.game.metrics(0) if terminated or truncated else {}
        return self._observe(), float(reward), bool(terminated), bool(truncated), info

    def render(self) -> Any:
        return self.game.draw(0) if self.render_mode else None

    def _observe(self) -> Arrays:
        return {name: part[0] for name, part in self.game.observe().items()}


class MissionVectorEnv(VectorEnv[Arrays, Arrays, Any]):
    """An ended episode restarts on the next step, or at once by `reset` with a `reset_mask`."""

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        scenario: str,
        num_envs: int = 1,
        overrides: Sequence[str] = (),
        render_mode: str | None = None,
    ) -> None:
        if not 1 <= num_envs <= MAX_ENVIRONMENTS:
            raise InputError(f"num_envs must be from 1 to {MAX_ENVIRONMENTS:,}, not {num_envs}")
        self.game, self.render_mode = _game(scenario, overrides), render_mode
        self.num_envs = num_envs
        self.single_observation_space = self.game.observation_space
        self.single_action_space = self.game.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: Arrays | None = None
    ) -> tuple[Arrays, Arrays]:
        super().reset(seed=seed)
        options = options or {}
        draws = _draws(self.np_random, self.num_envs, seed, options.get("episode"))
        if (rows := options.get("reset_mask")) is None:
            self.game.begin(draws)
            self._ended = np.zeros(self.num_envs, bool)
        else:
            self.game.restart(rows, draws)
            self._ended = self._ended & ~rows
        return self.game.observe(), {}

    def step(self, actions: Arrays) -> tuple[Arrays, Array, Array, Array, Arrays]:
        reward, terminated, truncated = self.game.step(actions)
        if self._ended.any():
            self.game.restart(self._ended, _draws(self.np_random, self.num_envs))
            going = ~self._ended
            reward, terminated, truncated = reward * going, terminated & going, truncated & going
        self._ended = terminated | truncated
        info: Arrays = {}
        for row in np.flatnonzero(self._ended).tolist():
            info = self._add_info(info, self.game.metrics(row), row)
        return self.game.observe(), reward, terminated, truncated, info

    def render(self) -> Any:
        return tuple(map(self.game.draw, range(self.num_envs))) if self.render_mode else None
