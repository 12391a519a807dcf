"""The radio link between the drone and a point on the ground."""

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from sim_bridge.physics.arrays import Array, length, namespace
from sim_bridge.physics.draws import BLOCK_SLOTS, Draws, World
from sim_bridge.physics.part import Part, key
from uav_agent.policy.contract import Floats

_LIGHT_M_S = 299_792_458.0
_NEPERS_PER_DB = math.log(10) / 10


class LinkEnds(NamedTuple):
    """Many links, as arrays that broadcast together."""

    drone_m: Array  # (..., 3)
    user_m: Array  # (..., 2), on the ground
    clear: Array | None = None  # (...): 1 with a line of sight and 0 without; None with no map
    random: Array | None = None  # (..., N) from `Channel.randomness`; None for the expected rate

    @property
    def distance_m(self) -> Array:
        """Along the ground."""
        return length(self.user_m - self.drone_m[..., :2])

    @property
    def height_m(self) -> Array:
        return self.drone_m[..., 2]


class Channel(Part, frozen=True):
    """Write `rate_mbit_s` for a simple channel, or `link_mbit_s` for one that needs more."""

    def __init_subclass__(cls) -> None:
        """Whichever of the two a class writes, the other follows from it."""
        for own, other in ("rate_mbit_s", "link_mbit_s"), ("link_mbit_s", "rate_mbit_s"):
            if own in vars(cls) and other not in vars(cls):
                setattr(cls, other, vars(Channel)[other])

    def rate_mbit_s(self, distance_m: Array, height_m: Array | float) -> Array:
        """The expected rate at a horizontal distance from, and a height below, the drone."""
        xp, zeros = namespace(distance_m), 0 * (distance_m + height_m)
        drone_m = xp.stack([zeros, zeros, zeros + height_m], axis=-1)
        return self.link_mbit_s(LinkEnds(drone_m, xp.stack([zeros + distance_m, zeros], axis=-1)))

    def link_mbit_s(self, link: LinkEnds) -> Array:
        """The rate between both ends of a link, given what stands between them."""
        return self.rate_mbit_s(link.distance_m, link.height_m)

    def randomness(self, world: World, draws: Draws) -> Iterator[Floats] | None:
        """Endless blocks (BLOCK_SLOTS, B, K, N) for `LinkEnds.random`, or None if it needs none."""
        return None

    @property
    def sees_buildings(self) -> bool:
        return type(self).link_mbit_s is not Channel.link_mbit_s


def free_space_loss_db(carrier_ghz: float) -> float:
    """The loss over the first metre."""
    return 20 * math.log10(4 * math.pi * carrier_ghz * 1e9 / _LIGHT_M_S)


def shannon_mbit_s(bandwidth_mhz: float, snr: Array) -> Array:
    return bandwidth_mhz * namespace(snr).log2(1 + snr)


class AirToGround(Channel, frozen=True, tag="air-to-ground"):
    """Free-space loss, plus an excess by the line of sight or, with no buildings, by its chance."""

    bandwidth_mhz: Annotated[float, key(0.001, 2000, "Bandwidth")] = 1.0
    carrier_ghz: Annotated[float, key(0.03, 300, "Carrier frequency")] = 2.0
    transmit_dbm: Annotated[float, key(-40, 60, "Power sent")] = 10.0
    noise_dbm: Annotated[float, key(-180, -30, "Noise over the whole band")] = -105.0
    los_loss_db: Annotated[float, key(0, 100, "Excess loss with a line of sight")] = 1.0
    nlos_loss_db: Annotated[float, key(0, 100, "Excess loss without one")] = 20.0
    los_a: Annotated[float, key(0, 50, "a in p = 1 / (1 + a exp(−b (elevation − a)))")] = 9.61
    los_b: Annotated[float, key(0, 1, "b in the same, for each degree")] = 0.16
    shadowing_db: Annotated[float, key(0, 20, "Standard deviation of log-normal shadowing")] = 0.0
    shadowing_s: Annotated[float, key(0.01, 1e6, "Its correlation time")] = 10.0
    fading: Annotated[bool, Meta(description="Whether each slot's power fades at random")] = False
    rician_k_db: Annotated[
        float, key(-20, 40, "Of that fading, with a line of sight; without, it is Rayleigh")
    ] = 10.0

    def rate_mbit_s(self, distance_m: Array, height_m: Array | float) -> Array:
        return self._rate_mbit_s(distance_m, height_m, None, None)

    def link_mbit_s(self, link: LinkEnds) -> Array:
        return self._rate_mbit_s(link.distance_m, link.height_m, link.clear, link.random)

    def randomness(self, world: World, draws: Draws) -> Iterator[Floats] | None:
        return self._normals(world, draws) if self.shadowing_db or self.fading else None

    def _rate_mbit_s(
        self, distance_m: Array, height_m: Array | float, clear: Array | None, random: Array | None
    ) -> Array:
        xp = namespace(distance_m)
        if clear is None:
            elevation_deg = xp.atan(height_m / (distance_m + 1e-6)) * (180 / math.pi)
            clear = 1 / (1 + self.los_a * xp.exp(self.los_b * (self.los_a - elevation_deg)))
        gain_db = (self.nlos_loss_db - self.los_loss_db) * clear
        budget_db = self.transmit_dbm - self.noise_dbm - free_space_loss_db(self.carrier_ghz)
        if random is not None:
            gain_db = gain_db + self.shadowing_db * random[..., 0]
        snr_at_1_m = xp.exp((gain_db + (budget_db - self.nlos_loss_db)) * _NEPERS_PER_DB)
        if random is not None and self.fading:
            k = clear * 10 ** (self.rician_k_db / 10)
            power = (random[..., 1] + (2 * k) ** 0.5) ** 2 + random[..., 2] ** 2
            snr_at_1_m = snr_at_1_m * power / (2 + 2 * k)
        range_m2 = distance_m * distance_m + height_m * height_m
        return shannon_mbit_s(self.bandwidth_mhz, snr_at_1_m / range_m2)

    def _normals(self, world: World, draws: Draws) -> Iterator[Floats]:
        """For each user: the shadowing, which drifts, and the two parts of the scattered wave."""
        kept = math.exp(-world.slot_s / self.shadowing_s)
        shadow = draws.normal(1, world.users)[0]
        while True:
            block = draws.normal(BLOCK_SLOTS, world.users, 3)
            for row in block[..., 0]:
                row[...] = shadow = kept * shadow + np.float32(math.sqrt(1 - kept**2)) * row
            yield block
