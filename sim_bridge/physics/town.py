"""A generated town: the urban grid of ITU-R P.1410."""

import math
from typing import Annotated

import numpy as np

from sim_bridge.physics.draws import Draws
from sim_bridge.physics.part import key
from sim_bridge.schema import Section
from uav_agent.policy.contract import Floats
from uav_agent.site import Building

_LOWEST_M = 3.0


class Town(Section, frozen=True):
    """Square buildings on a grid, where `site.buildings` gives none. Each episode has its own."""

    built_share: Annotated[
        float, key(0, 0.8, "α: the share of the ground built on; 0 for none")
    ] = 0.0
    buildings_per_km2: Annotated[float, key(10, 2000, "β")] = 500.0
    height_m: Annotated[float, key(1, 200, "γ: the scale of the heights, which are Rayleigh")] = (
        15.0
    )
    tallest_m: Annotated[float, key(_LOWEST_M, 900, "Heights are cut to this")] = 45.0

    @property
    def pitch_m(self) -> float:
        """From one building to the next."""
        return 1000 / math.sqrt(self.buildings_per_km2)

    def buildings(self, size_m: float) -> tuple[Building, ...]:
        """Those that cover a square, each as tall as it can be."""
        width_m = self.pitch_m * math.sqrt(self.built_share)
        starts_m = [number * self.pitch_m for number in range(self._on_a_side(size_m))]
        return tuple(
            Building(
                self.tallest_m,
                ((x, y), (x + width_m, y), (x + width_m, y + width_m), (x, y + width_m)),
            )
            for x in starts_m
            for y in starts_m
        )

    def roofs_m(self, size_m: float, draws: Draws) -> Floats:
        """(B, N): the heights of those buildings in each episode."""
        chance = draws.uniform(1, self._on_a_side(size_m) ** 2)[0]
        heights_m = self.height_m * np.sqrt(-2 * np.log1p(-chance))
        return np.ascontiguousarray(heights_m.clip(_LOWEST_M, self.tallest_m))

    def _on_a_side(self, size_m: float) -> int:
        return math.ceil(size_m / self.pitch_m)
