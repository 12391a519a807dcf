"""The power that flight takes."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from sim_bridge.physics.arrays import Array, length, squared_length
from sim_bridge.physics.part import Part, key


class Power(Part, frozen=True):
    hovers: ClassVar[bool] = True  # false for a paper's model of an aircraft that cannot

    def power_w(self, velocity_m_s: Array, previous_m_s: Array, step_s: float) -> Array:
        """The power (N,) over a step from `previous_m_s` to this velocity (N, 2) in the air."""
        raise NotImplementedError

    def climb_w(self, climb_m_s: Array) -> Array:
        """What a rate of climb adds to that."""
        return 0 * climb_m_s

    @property
    def counts_jerk(self) -> bool:
        return False

    def rocking_w(self, jerk_m_s3: Array) -> Array:
        """What a horizontal jerk (N, 2) adds, if `counts_jerk`."""
        raise NotImplementedError

    def steady_w(self, speed_m_s: float) -> float:
        """The power in level flight at one speed."""
        velocity_m_s = np.array([[speed_m_s, 0.0]])
        return float(self.power_w(velocity_m_s, velocity_m_s, 1.0)[0])


class RotaryWing(Power, frozen=True, tag="rotary-wing"):
    """Blade profile, induced and parasite power (Zeng, Xu and Zhang, 2019)."""

    blade_w: Annotated[float, key(0, 1e5, "Blade profile power in hover")] = 79.86
    induced_w: Annotated[float, key(0, 1e5, "Induced power in hover")] = 88.63
    tip_speed_m_s: Annotated[float, key(10, 400, "Speed of a blade's tip")] = 120.0
    induced_speed_m_s: Annotated[float, key(0.1, 50, "Speed of the downwash in hover")] = 4.03
    drag_ratio: Annotated[float, key(0, 1000, "Fuselage drag ratio")] = 0.6
    air_density_kg_m3: Annotated[float, key(0.3, 2, "Density of the air")] = 1.225
    solidity: Annotated[float, key(0.001, 1, "Share of the rotor disc that is blade")] = 0.05
    disc_area_m2: Annotated[float, key(0.001, 100, "Area of the rotor disc")] = 0.503
    climb_n: Annotated[float, key(0, 1e4, "Power for each m/s of climb")] = 20.0
    manoeuvres: Annotated[bool, Meta(description="Whether acceleration costs power")] = False
    manoeuvre_w: Annotated[
        float, key(0, 1e5, "With `manoeuvres`: more blade power at an acceleration of 1 g")
    ] = 0.0
    descent_n: Annotated[float, key(0, 1e4, "Power saved for each m/s of descent")] = 0.0
    jerk_w: Annotated[
        float, key(0, 1e4, "The power of rocking: at a jerk of 1 g a second, and by its square")
    ] = 0.0
    mass_kg: Annotated[
        Annotated[float, Meta(ge=0.1, le=100)] | None,
        Meta(description="The take-off mass at which this curve holds; `quadrotor.mass_kg`"),
    ] = None
    from_bridge: Annotated[
        bool, Meta(description="Fitted to the HIL bridge, whose rotors so do not follow it")
    ] = False

    @property
    def counts_jerk(self) -> bool:
        return self.jerk_w > 0

    def rocking_w(self, jerk_m_s3: Array) -> Array:
        """To tilt, rotors push unevenly, and that takes more than their mean thrust does."""
        return squared_length(jerk_m_s3) * (self.jerk_w / 9.81**2)

    def climb_w(self, climb_m_s: Array) -> Array:
        climbing_w = self.climb_n * climb_m_s.clip(min=0)
        if not self.descent_n:
            return climbing_w
        # A descent saves at most half of the induced power.
        return climbing_w + (self.descent_n * climb_m_s).clip(-self.induced_w / 2, 0)

    def power_w(self, velocity_m_s: Array, previous_m_s: Array, step_s: float) -> Array:
        speed = length(velocity_m_s)
        squared = speed * speed
        x = squared / (2 * self.induced_speed_m_s**2)
        # √(load + x²) − x, in a form that float32 does not round to zero at high speed.
        load = 1.0  # the thrust over the weight, squared
        if self.manoeuvres:
            load = 1 + squared_length(velocity_m_s - previous_m_s) / (9.81 * step_s) ** 2
        induced = self.induced_w * load / ((load + x * x) ** 0.5 + x) ** 0.5
        parasite = self.drag_ratio * self.air_density_kg_m3 * self.solidity * self.disc_area_m2 / 2
        blade = 3 * self.blade_w / self.tip_speed_m_s**2
        total_w = self.blade_w + induced + squared * (blade + parasite * speed)
        if self.manoeuvres and self.manoeuvre_w:
            return total_w + self.manoeuvre_w * (load - 1)
        return total_w
