"""How users move."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sim_bridge.physics.draws import BLOCK_SLOTS, Draws, World
from sim_bridge.physics.part import Part, key
from uav_agent.policy.contract import Floats


class Mobility(Part, frozen=True):
    def positions_m(self, world: World, draws: Draws) -> Iterator[Floats]:
        """Endless blocks (BLOCK_SLOTS, B, K, 2) of positions; the first row is the start."""
        raise NotImplementedError


class GaussMarkov(Mobility, frozen=True, tag="gauss-markov"):
    """Velocities that drift at random, and turn back at the edge (PPO-DC, eqs. 1 and 2)."""

    memory: Annotated[float, key(0, 1, "Share of the velocity that is kept after 0.1 s")] = 0.995
    spread_m_s: Annotated[float, key(0, 30, "Standard deviation of each axis's velocity")] = 0.8
    mean_m_s: Annotated[float, key(0, 30, "Speed of each user's mean velocity")] = 0.0
    max_speed_m_s: Annotated[float, key(0.01, 100, "The greatest speed, if any")] | None = None
    start_share: Annotated[
        float, key(0, 1, "Side of the central square where users start, as a share of the site's")
    ] = 1.0

    def positions_m(self, world: World, draws: Draws) -> Iterator[Floats]:
        users, size_m, slot_s = world
        kept = self.memory ** (slot_s / 0.1)
        position = (0.5 + (draws.uniform(1, users, 2)[0] - 0.5) * self.start_share) * size_m
        heading = draws.normal(1, users, 2)[0]
        mean = heading * (self.mean_m_s / (np.linalg.norm(heading, axis=-1, keepdims=True) + 1e-9))
        velocity = mean + self.spread_m_s * draws.normal(1, users, 2)[0]
        while True:
            block = draws.normal(BLOCK_SLOTS, users, 2)
            block *= self.spread_m_s * math.sqrt(1 - kept**2)
            for row in block:  # holds the slot's noise, then its positions
                velocity *= kept
                velocity += row
                if self.mean_m_s:
                    velocity += (1 - kept) * mean
                if self.max_speed_m_s is not None:
                    speed = np.linalg.norm(velocity, axis=-1, keepdims=True)
                    velocity *= self.max_speed_m_s / np.maximum(speed, self.max_speed_m_s)
                row[...] = position
                free = position + velocity * slot_s
                position = free.clip(0, size_m)
                at_edge = position != free
                np.negative(velocity, out=velocity, where=at_edge)
                if self.mean_m_s:
                    np.negative(mean, out=mean, where=at_edge)
            yield block
