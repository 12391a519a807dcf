"""What the Gymnasium environments need of a mission. It is always a batch of episodes."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sim_bridge.physics.arrays import Array, Mask
from sim_bridge.physics.draws import Draws

Arrays = dict[str, Any]


class Game(Protocol):
    observation_space: spaces.Dict
    action_space: spaces.Dict
    flat_spaces: tuple[spaces.Box, spaces.Box]  # of the observation and the action

    def begin(self, draws: Draws) -> None: ...

    def begin_another(self, draws: Callable[[int], Draws]) -> None:
        """One episode, whichever. `draws` gives new numbers for a count of episodes."""

    def restart(self, rows: Mask, draws: Draws) -> None: ...

    def observe(self) -> Arrays: ...

    def step(self, action: Arrays) -> tuple[Array, Mask, Mask]:
        """The rewards, and which episodes are terminated and which truncated."""

    def metrics(self, row: int) -> dict[str, float]: ...

    def draw(self, row: int) -> NDArray[np.uint8]: ...

    def flat_observation(self, observation: Arrays) -> Array: ...

    def hybrid_action(self, flat: Array) -> Arrays: ...


def any_numbers(*shape: int) -> spaces.Box:
    return spaces.Box(-1e30, 1e30, shape)  # Gymnasium's checker dislikes infinity


def shares(*shape: int) -> spaces.Box:
    return spaces.Box(-1.0, 1.0, shape)


def checked_action(share: Array, index: Array, choices: int) -> tuple[Array, Array]:
    """NumPy would carry a NaN on, and take a wrong index for nobody or for the last."""
    share, index = np.asarray(share, np.float32), np.asarray(index)
    if np.isnan(share).any() or index.dtype.kind not in "iu":
        raise ValueError("an action needs numbers that are not NaN, and whole numbers to choose")
    if index.min() < 0 or index.max() >= choices:
        raise ValueError(f"an action must choose from 0 to {choices - 1}")
    return share.clip(-1, 1), index
