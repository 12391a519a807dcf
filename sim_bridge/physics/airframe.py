"""How the drone answers a velocity command. Vectors may have two components or three."""

import math
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from sim_bridge.physics.arrays import Array, length, limit_length, namespace
from sim_bridge.physics.part import Part, key

_LONGEST_STEP_S = 0.25  # a longer slot is cut up, or the velocity loop would ring


class Drone(NamedTuple):
    position_m: Array
    velocity_m_s: Array
    acceleration_m_s2: Array  # what the rotors give, before drag
    integral_m_s2: Array  # the velocity controller's own state


def at_rest(position_m: Array) -> Drone:
    zeros = namespace(position_m).zeros_like(position_m)
    return Drone(position_m, zeros, zeros, zeros)


class Airframe(Part, frozen=True):
    idealised: ClassVar[bool] = False  # a paper's model, which keeps its own limits and cannot fly

    max_speed_m_s: Annotated[float, key(0.5, 100, "The greatest speed commanded")] = 10.0
    climb_lag_s: Annotated[float, key(0.01, 2, "Time constant of the rate of climb")] = 0.5

    @property
    def top_speed_m_s(self) -> float:
        """On a diagonal, where a limit on each axis allows most."""
        return float(length(self.limit(np.full((1, 2), 1e3)))[0])

    def limit(self, command_m_s: Array) -> Array:
        """The nearest command that the airframe takes."""
        return limit_length(command_m_s, self.max_speed_m_s)

    def confine(self, command_m_s: Array, position_m: Array, size_m: float) -> Array:
        """The command, less what the site's edge forbids. By default there is no wall."""
        return command_m_s

    def move(self, drone: Drone, command_m_s: Array, step_s: float, chance: Array = None) -> Drone:
        """The drone after `step_s` of a command that has passed `limit`.

        `chance` (B,) is uniform on [0, 1) in a mission, for an airframe that needs randomness.
        """
        raise NotImplementedError

    def fly(self, drones: Drone, command_m_s: Array, step_s: float, chance: Array = None) -> Drone:
        """The same for vectors (B, D, 3): `move` sideways, and `climb` up and down."""
        xp, shape = namespace(command_m_s), command_m_s.shape
        *level, wanted = (vectors[..., :2].reshape(-1, 2) for vectors in (*drones, command_m_s))
        moved = self.move(Drone(*level), wanted, step_s, chance)
        climbed = self.climb(Drone(*(v[..., 2:] for v in drones)), command_m_s[..., 2:], step_s)
        return Drone._make(
            xp.concat([sideways.reshape(*shape[:-1], 2), upward], axis=-1)
            for sideways, upward in zip(moved, climbed, strict=True)
        )

    def climb(self, drone: Drone, command_m_s: Array, step_s: float) -> Drone:
        """The upward components after `step_s` of a commanded rate of climb."""
        lag_s, short_m_s = self.climb_lag_s, drone.velocity_m_s - command_m_s
        left = math.e ** (-step_s / lag_s)
        reached = command_m_s + short_m_s * left
        height_m = drone.position_m + command_m_s * step_s + short_m_s * (lag_s * (1 - left))
        return drone._replace(position_m=height_m, velocity_m_s=reached)


class VelocityLoop(Airframe, frozen=True, tag="velocity-loop"):
    """PX4's velocity controller on a multirotor: PI with anti-windup, a lag and linear drag."""

    gain_per_s: Annotated[float, key(0.05, 10, "Proportional gain")] = 1.35
    integral_gain_per_s2: Annotated[float, key(0, 10, "Integral gain")] = 0.29
    max_acceleration_m_s2: Annotated[float, key(0.2, 50, "The most that the rotors give")] = 8.2
    lag_s: Annotated[float, key(0.001, 5, "Time constant of the attitude's response")] = 0.27
    drag_per_s: Annotated[float, key(0, 5, "Deceleration for each m/s")] = 0.75

    def move(self, drone: Drone, command_m_s: Array, step_s: float, chance: Array = None) -> Drone:
        steps = math.ceil(step_s / _LONGEST_STEP_S)
        for _ in range(steps):
            drone = self._advance(drone, command_m_s, step_s / steps)
        return drone

    def _advance(self, drone: Drone, command_m_s: Array, step_s: float) -> Drone:
        position, velocity, acceleration, integral = drone
        error = command_m_s - velocity
        wanted = self.gain_per_s * error + integral
        given = limit_length(wanted, self.max_acceleration_m_s2)
        unwound = error - (wanted - given) * (2 / self.gain_per_s)
        integral = integral + unwound * (self.integral_gain_per_s2 * step_s)
        acceleration = given + (acceleration - given) * math.e ** (-step_s / self.lag_s)
        reached = velocity * (1 - self.drag_per_s * step_s) + acceleration * step_s
        position = position + (velocity + reached) * (step_s / 2)
        return Drone(position, reached, acceleration, integral)
