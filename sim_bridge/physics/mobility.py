"""How users move."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated

import numpy as np

from sim_bridge.physics.arrays import Mask
from sim_bridge.physics.draws import BLOCK_SLOTS, Draws, World
from sim_bridge.physics.part import Part, key
from uav_agent.errors import InputError
from uav_agent.policy.contract import Floats

# Which steps between points (B, K, 2) are in or into something: (B, K).
Obstacles = Callable[[Floats, Floats], Mask]

_MOST_PLACINGS = 2000


class Mobility(Part, frozen=True):
    def positions_m(self, world: World, draws: Draws) -> Iterator[Floats]:
        """Endless blocks (BLOCK_SLOTS, B, K, 2) of positions; the first row is the start."""
        raise NotImplementedError

    def among(self, obstacles: Obstacles, world: World, draws: Draws) -> Iterator[Floats]:
        """The same on a site with buildings or a drawn boundary. By default it ignores them."""
        return self.positions_m(world, draws)


def _anywhere(world: World, draws: Draws, share: float) -> Floats:
    position_m: Floats = (0.5 + (draws.uniform(1, world.users, 2)[0] - 0.5) * share) * world.size_m
    return position_m


def uniform_outdoors(
    obstacles: Obstacles, world: World, draws: Draws, share: float = 1.0
) -> Floats:
    """(B, K, 2), clear of obstacles, in the central square that has this share of the side."""
    position_m = _anywhere(world, draws, share)
    for _ in range(_MOST_PLACINGS):
        if not (blocked := obstacles(position_m, position_m)).any():
            return position_m
        np.copyto(position_m, _anywhere(world, draws, share), where=blocked[..., None])
    raise InputError("the site has too little open ground to place the users on")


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
        def turn_at_edges(position: Floats, free: Floats) -> tuple[Floats, Mask]:
            reached = free.clip(0, world.size_m)
            return reached, reached != free

        start = _anywhere(world, draws, self.start_share)
        return self._walk(start, turn_at_edges, world, draws)

    def among(self, obstacles: Obstacles, world: World, draws: Draws) -> Iterator[Floats]:
        """A step into an obstacle or off the site is not taken, and the user turns right round."""

        def turn_round(position: Floats, free: Floats) -> tuple[Floats, Mask]:
            off_site = (free < 0) | (free > world.size_m)
            stopped = (obstacles(position, free) | off_site[..., 0] | off_site[..., 1])[..., None]
            np.copyto(free, position, where=stopped)
            return free, stopped

        start = uniform_outdoors(obstacles, world, draws.apart("places"), self.start_share)
        return self._walk(start, turn_round, world, draws)

    def _walk(
        self,
        position: Floats,
        take_step: Callable[[Floats, Floats], tuple[Floats, Mask]],
        world: World,
        draws: Draws,
    ) -> Iterator[Floats]:
        """`take_step` gives where a step ends, and which components of the velocity reverse."""
        users, _, slot_s = world
        kept = self.memory ** (slot_s / 0.1)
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
                position, reverses = take_step(position, position + velocity * slot_s)
                np.negative(velocity, out=velocity, where=reverses)
                if self.mean_m_s:
                    np.negative(mean, out=mean, where=reverses)
            yield block
