"""Users who follow recorded tracks."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim_bridge.physics.draws import BLOCK_SLOTS, Draws, World
from uav_agent.policy.contract import Floats


class Leg(NamedTuple):
    """A part of a track that is played without a break."""

    time_s: NDArray[np.float64]  # rising, from 0
    position_m: NDArray[np.float64]  # (N, 2) in the site's frame; beyond an edge, it is mirrored


class Walks:
    """The legs of each track, laid end to end in time so that one interpolation serves all."""

    def __init__(self, tracks: Sequence[Sequence[Leg]]) -> None:
        self.tracks = tracks
        legs = [leg for track in tracks for leg in track]
        self._lengths_s = np.array([leg.time_s[-1] for leg in legs])
        self._ends_s = np.cumsum(self._lengths_s + 1)
        starts_s = self._ends_s - self._lengths_s
        self._times_s = np.concatenate(
            [leg.time_s + s for leg, s in zip(legs, starts_s, strict=True)]
        )
        self._plane_m = np.concatenate([leg.position_m for leg in legs]) @ (1, 1j)
        self._bounds_s = np.append(0, self._ends_s[np.cumsum([len(t) for t in tracks]) - 1])

    def deal(self, users: int, draws: Draws) -> NDArray[np.intp]:
        """(K, B): each user's track. None is dealt again until all have been."""
        chance, count = draws.uniform(users).astype(np.float64), len(self.tracks)
        dealt = np.empty(chance.shape, np.intp)
        for user in range(users):
            taken = np.sort(dealt[user - user % count : user], axis=0)
            rank = (chance[user] * (count - len(taken))).astype(np.intp)  # among those left
            dealt[user] = rank + (taken - np.arange(len(taken))[:, None] <= rank).sum(axis=0)
        return dealt

    def follow(self, world: World, draws: Draws) -> Iterator[Floats]:
        """Endless blocks (BLOCK_SLOTS, B, K, 2). Each user plays one leg, back and forth."""
        dealt = self.deal(world.users, draws)
        share = 1 - draws.apart("legs").uniform(world.users).astype(np.float64)
        moment_s = self._bounds_s[dealt] + share * np.diff(self._bounds_s)[dealt] * (1 - 1e-6)
        chosen = np.searchsorted(self._ends_s, moment_s, "right")[..., None]  # longer is likelier
        length_s, end_s = self._lengths_s[chosen], self._ends_s[chosen]
        period_s = np.maximum(2 * length_s, 1e-9)
        for first in itertools.count(0, BLOCK_SLOTS):
            now_s = (first + np.arange(BLOCK_SLOTS)) * world.slot_s
            phase_s = now_s - period_s * np.floor(now_s / period_s)
            found_m = np.interp(end_s - np.abs(length_s - phase_s), self._times_s, self._plane_m)
            # In memory as `Draws` has it.
            block = np.empty((BLOCK_SLOTS, 2, world.users, draws.batch), np.float32)
            block[:, 0] = found_m.real.transpose(2, 0, 1)
            block[:, 1] = found_m.imag.transpose(2, 0, 1)
            _mirror(block, world.size_m)
            yield block.transpose(0, 3, 2, 1)


def standing(places_m: Sequence[tuple[float, float]], batch: int) -> Iterator[Floats]:
    """Endless blocks (BLOCK_SLOTS, B, K, 2) of users who never move."""
    while True:
        block = np.empty((BLOCK_SLOTS, 2, len(places_m), batch), np.float32)  # as `Draws` has it
        block[...] = np.transpose(places_m)[..., None]
        yield block.transpose(0, 3, 2, 1)


def _mirror(position_m: Floats, size_m: float) -> None:
    """Fold into the site, in place: a walk turns back at an edge, and keeps its speed."""
    nearest_m = position_m / (2 * size_m)
    np.rint(nearest_m, out=nearest_m)
    nearest_m *= 2 * size_m
    position_m -= nearest_m
    np.abs(position_m, out=position_m)
    np.minimum(position_m, size_m, out=position_m)  # against rounding
