"""Users who follow recorded tracks."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim_bridge.physics.draws import BLOCK_SLOTS, Draws, World
from uav_agent.policy.contract import Floats


class Track(NamedTuple):
    time_s: NDArray[np.float64]  # rising, from 0
    position_m: NDArray[np.float64]  # (N, 2), about their mean


def follow(tracks: list[Track], world: World, draws: Draws) -> Iterator[Floats]:
    """Endless blocks (BLOCK_SLOTS, B, K, 2). Each user plays a random track, back and forth."""
    lengths_s = np.array([track.time_s[-1] for track in tracks])
    starts_s = np.cumsum(lengths_s + 1) - lengths_s  # end to end, so one interpolation serves all
    times_s = np.concatenate([t.time_s + start for t, start in zip(tracks, starts_s, strict=True)])
    points_m = np.concatenate([track.position_m for track in tracks]) + world.size_m / 2
    plane_m = points_m @ (1, 1j)
    chance = draws.uniform(world.users)[..., None].astype(np.float64)  # (K, B, 1)
    chosen = (chance * len(tracks)).astype(int)
    length_s, end_s = lengths_s[chosen], (starts_s + lengths_s)[chosen]
    period_s = np.maximum(2 * length_s, 1e-9)
    for first in itertools.count(0, BLOCK_SLOTS):
        now_s = (first + np.arange(BLOCK_SLOTS)) * world.slot_s
        phase_s = now_s - period_s * np.floor(now_s / period_s)
        found_m = np.interp(end_s - np.abs(length_s - phase_s), times_s, plane_m)
        # In memory as `Draws` has it.
        block = np.empty((BLOCK_SLOTS, 2, world.users, draws.batch), np.float32)
        block[:, 0], block[:, 1] = found_m.real.transpose(2, 0, 1), found_m.imag.transpose(2, 0, 1)
        yield block.clip(0, world.size_m, out=block).transpose(0, 3, 2, 1)
