"""Random numbers for a batch of episodes.

Arrays are (slots, B, ...), but lie in memory with the batch innermost. NumPy keeps that order
from one operation to the next, so its loops run over the long axis and not over 2 or 8 numbers.
"""

import zlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from uav_agent.policy.contract import Floats

BLOCK_SLOTS = 100  # every source of a trace yields blocks of this many slots
_EVALUATION, _TRAINING = 0, 1


class World(NamedTuple):
    """What a source of a trace is told of the scenario."""

    users: int
    size_m: float
    slot_s: float


class Draws:
    """Streams of random numbers, each shared by `width` episodes."""

    def __init__(self, keys: Sequence[tuple[int, ...]], width: int) -> None:
        self._keys = keys
        self._width = width
        self.batch = len(keys) * width

    @classmethod
    def for_episodes(cls, seed: int, episodes: Sequence[int]) -> Draws:
        """A stream for each episode, which depends only on the seed and the episode's number."""
        return cls([(_EVALUATION, seed, episode) for episode in episodes], 1)

    @classmethod
    def for_training(cls, seed: int, batch: int, stream: int = 0) -> Draws:
        """Numbers that no evaluation meets, whatever its seed."""
        return cls([(_TRAINING, seed, stream)], batch)

    def apart(self, purpose: str) -> Draws:
        """Streams of their own, so that changing one part leaves the others' numbers alone."""
        return Draws([(*key, zlib.crc32(purpose.encode())) for key in self._keys], self._width)

    def uniform(self, slots: int, *shape: int) -> Floats:
        """(slots, B, *shape), uniform on [0, 1)."""
        return self._draw(Generator.random, slots, shape)

    def normal(self, slots: int, *shape: int) -> Floats:
        """(slots, B, *shape), standard normal."""
        return self._draw(Generator.standard_normal, slots, shape)

    @cached_property
    def _generators(self) -> list[Generator]:
        return [Generator(np.random.SFC64(np.array(key, np.uint32))) for key in self._keys]

    def _draw(self, method: Callable[..., object], slots: int, shape: tuple[int, ...]) -> Floats:
        drawn = np.empty((len(self._keys), slots, *shape[::-1], self._width), np.float32)
        for generator, row in zip(self._generators, drawn, strict=True):
            method(generator, dtype=np.float32, out=row)
        batch_last = np.ascontiguousarray(drawn.transpose(*range(1, drawn.ndim - 1), 0, -1))
        block = batch_last.reshape(slots, *shape[::-1], self.batch)
        return block.transpose(0, *range(block.ndim - 1, 0, -1))
