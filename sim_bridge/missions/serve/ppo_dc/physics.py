"""The channel, tasks, dynamics and flight power of the PPO-DC paper (Wang et al., 2025)."""

import math
from collections.abc import Iterator
from typing import Annotated, ClassVar

from sim_bridge.physics.airframe import Airframe, Drone
from sim_bridge.physics.arrays import Array, length, limit_length, namespace, squared_length
from sim_bridge.physics.channel import Channel, free_space_loss_db, shannon_mbit_s
from sim_bridge.physics.demand import Demand, poisson
from sim_bridge.physics.draws import BLOCK_SLOTS, Draws, World
from sim_bridge.physics.part import key
from sim_bridge.physics.power import Power
from uav_agent.policy.contract import Floats

_BOLTZMANN_DBW_K_HZ = -228.6  # the paper prints −288.6
_GRAVITY_M_S2 = 9.8
_MOST_TASKS_PER_SLOT = 1e4


class FreeSpace(Channel, frozen=True, tag="free-space"):
    """A clear line of sight, and thermal noise (PPO-DC, eqs. 3 and 4)."""

    bandwidth_mhz: Annotated[float, key(0.001, 2000, "Bandwidth")] = 1.0
    carrier_ghz: Annotated[float, key(0.03, 300, "Carrier frequency")] = 2.0
    transmit_dbm: Annotated[float, key(-40, 60, "Power sent")] = 20.0
    noise_temperature_dbk: Annotated[float, key(0, 100, "Of the receiver")] = 24.0

    def rate_mbit_s(self, distance_m: Array, height_m: Array | float) -> Array:
        band_dbhz = 10 * math.log10(self.bandwidth_mhz * 1e6)
        noise_dbm = self.noise_temperature_dbk + _BOLTZMANN_DBW_K_HZ + band_dbhz + 30
        snr_at_1_m_db = self.transmit_dbm - free_space_loss_db(self.carrier_ghz) - noise_dbm
        range_m2 = distance_m * distance_m + height_m * height_m
        return shannon_mbit_s(self.bandwidth_mhz, 10 ** (snr_at_1_m_db / 10) / range_m2)


class TruncatedPoisson(Demand, frozen=True, tag="truncated-poisson"):
    """A Poisson number of tasks in every slot, clipped to a range (PPO-DC, section 4)."""

    task_mbit: Annotated[float, key(1e-4, 1000, "Size of one task")] = 0.01
    mean_mbit: Annotated[float, key(0, 1e4, "Mean for one slot, before clipping")] = 0.05
    least_mbit: Annotated[float, key(0, 1e4, "The least in one slot")] = 0.01
    most_mbit: Annotated[float, key(0, 1e4, "The most in one slot")] = 0.1

    def __post_init__(self) -> None:
        if not self.least_mbit <= self.mean_mbit <= self.most_mbit:
            raise ValueError("mean_mbit must lie between least_mbit and most_mbit")
        if self.mean_mbit / self.task_mbit > _MOST_TASKS_PER_SLOT:
            raise ValueError(f"over {_MOST_TASKS_PER_SLOT:,.0f} tasks a slot; raise task_mbit")

    def offered_mbit(self, world: World, draws: Draws) -> Iterator[Floats]:
        while True:
            tasks = poisson(
                self.mean_mbit / self.task_mbit, draws.uniform(BLOCK_SLOTS, world.users)
            )
            yield (tasks * self.task_mbit).clip(self.least_mbit, self.most_mbit)


class Ideal(Airframe, frozen=True, tag="ideal"):
    """Flies each command at once: PPO-DC's comparison without dynamics. Limits are by axis."""

    idealised = True

    max_speed_m_s: Annotated[float, key(0.5, 100, "The greatest speed on each axis")] = 15.0
    braking_m_s2: Annotated[
        float, key(0.1, 1e6, "Towards an edge it flies no faster than this can stop")
    ] = 3.0

    def limit(self, command_m_s: Array) -> Array:
        """Eqs. 23f and 23g, on the absolute value."""
        return command_m_s.clip(-self.max_speed_m_s, self.max_speed_m_s)

    def confine(self, command_m_s: Array, position_m: Array, size_m: float) -> Array:
        """Eqs. 23d and 23e, kept by braking: a wall would break eq. 23a."""
        xp = namespace(command_m_s)
        backward, forward = (
            (2 * self.braking_m_s2 * room_m.clip(min=1e-6)) ** 0.5
            for room_m in (position_m, size_m - position_m)
        )
        return xp.minimum(xp.maximum(command_m_s, -backward), forward)

    def move(self, drone: Drone, command_m_s: Array, step_s: float, chance: Array = None) -> Drone:
        return drone._replace(
            position_m=drone.position_m + command_m_s * step_s, velocity_m_s=command_m_s
        )


class DelayedIntegrator(Ideal, frozen=True, tag="delayed-integrator"):
    """A bounded acceleration that acts after a random delay (PPO-DC, eqs. 14 to 19)."""

    max_acceleration_m_s2: Annotated[float, key(0.2, 50, "The greatest acceleration")] = 5.0
    max_delay_slots: Annotated[float, key(0, 1, "The delay is uniform from 0 to this")] = 1.0

    def move(self, drone: Drone, command_m_s: Array, step_s: float, chance: Array = None) -> Drone:
        """Eq. 18, with its matrices multiplied out. Without `chance` the delay is its mean."""
        position, velocity, previous, _ = drone
        acceleration = limit_length((command_m_s - velocity) / step_s, self.max_acceleration_m_s2)
        delay_s = (0.5 if chance is None else chance[..., None]) * self.max_delay_slots * step_s
        acting_s = step_s - delay_s
        moved_m = (acceleration * acting_s**2 + previous * (step_s**2 - acting_s**2)) / 2
        return drone._replace(
            position_m=position + velocity * step_s + moved_m,
            velocity_m_s=velocity + acceleration * acting_s + previous * delay_s,
            acceleration_m_s2=acceleration,
        )


class FixedWing(Power, frozen=True, tag="fixed-wing"):
    """Parasite and induced power, and the change in kinetic energy (PPO-DC, eq. 20)."""

    hovers: ClassVar[bool] = False

    parasite_kg_m: Annotated[float, key(0, 10, "κ1")] = 9.26e-4
    induced_w_m_s: Annotated[float, key(0, 1e6, "κ2")] = 2250.0
    mass_kg: Annotated[float, key(0, 1000, "Mass; braking refunds its kinetic energy")] = 2.0
    least_speed_m_s: Annotated[float, key(0.01, 50, "Slower flight costs the same as this")] = 1.0

    def power_w(self, velocity_m_s: Array, previous_m_s: Array, step_s: float) -> Array:
        speed = length(velocity_m_s).clip(min=self.least_speed_m_s)
        load = 1 + squared_length(velocity_m_s - previous_m_s) / (_GRAVITY_M_S2 * step_s) ** 2
        kinetic_j = self.mass_kg / 2 * (squared_length(velocity_m_s) - squared_length(previous_m_s))
        return (
            self.parasite_kg_m * speed**3 + self.induced_w_m_s / speed * load + kinetic_j / step_s
        )
