"""The user's aircraft and the air it flies in, and the power curve that follows from them.

`[quadrotor]` describes the aircraft once. The simulator, the embedded autopilot and the agent take
their power from `power_curve`, and the HIL bridge flies the same keys as a rigid body.
"""

import math
from functools import lru_cache
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict, replace

from sim_bridge.physics.part import key
from sim_bridge.physics.power import Power, RotaryWing
from sim_bridge.schema import Section

GRAVITY_M_S2 = 9.80665
AIR_KG_M3 = 1.225
PROFILE_SHARE = 0.5  # the blades' own drag, as a share of the induced power in hover
# A file that gives one of these describes an aircraft.
POWER_KEYS = "mass_kg", "rotor_count", "rotor_radius_m", "drag_n_s_m", "drag_area_m2", "efficiency"

_USUAL_THRUST_N = 30.0
_PUBLISHED = RotaryWing()


class Quadrotor(Section, frozen=True):
    """Your multirotor, its battery and the wind. See [Your aircraft](aircraft.md)."""

    mass_kg: Annotated[float, key(0.1, 50, "Mass with the battery, without `payload_kg`")] = 1.5
    thrust_n: Annotated[
        float, key(1, 2000, "HIL: all rotors' full thrust. If 30 cannot fly it, twice the weight")
    ] = _USUAL_THRUST_N
    arm_m: Annotated[float, key(0.05, 2, "HIL: from the centre to a rotor")] = 0.25
    rotor_radius_m: Annotated[float, key(0.02, 1, "Radius of a rotor")] = 0.12
    motor_lag_s: Annotated[float, key(0.005, 0.2, "HIL: time constant of a rotor's thrust")] = 0.02
    drag_n_s_m: Annotated[
        float, key(0, 20, "The rotors' drag, for each m/s of edgewise airspeed")
    ] = 0.2
    drag_area_m2: Annotated[
        float, key(0, 2, "The body's frontal area times its drag coefficient")
    ] = 0.03
    efficiency: Annotated[float, key(0.2, 1, "Shaft power as a share of the battery's")] = 0.75
    battery_wh: Annotated[float, key(0.1, 1e4, "The battery's usable energy")] = 77.0
    wind_m_s: Annotated[float, key(0, 25, "Mean wind speed")] = 0.0
    wind_from_deg: Annotated[float, key(0, 360, "The bearing that the wind comes from")] = 270.0
    gust_m_s: Annotated[
        float, key(0, 10, "HIL: standard deviation of gusts; vertically, half of it")
    ] = 0.0
    gust_s: Annotated[float, key(0.1, 120, "HIL: correlation time of gusts")] = 4.0
    payload_kg: Annotated[float, key(0, 50, "What it carries beyond `mass_kg`")] = 0.0
    rotor_count: Annotated[int, key(3, 16, "How many rotors; a coaxial pair counts as one")] = 4
    described: Annotated[
        bool,
        Meta(description="Power follows from this table. Set by a mass, rotor, drag or efficiency"),
    ] = False

    def __post_init__(self) -> None:
        if self.thrust_n != _USUAL_THRUST_N and not self._can_fly:
            raise ValueError(
                f"for this mass_kg and payload_kg, thrust_n must be from {1.25 * self.weight_n:.1f}"
                f" to {10 * self.weight_n:.1f}: 1.25 to 10 times the weight, for all rotors"
            )

    @property
    def _can_fly(self) -> bool:
        return 1.25 * self.weight_n <= self.thrust_n <= 10 * self.weight_n

    @property
    def takeoff_kg(self) -> float:
        return self.mass_kg + self.payload_kg

    @property
    def weight_n(self) -> float:
        return self.takeoff_kg * GRAVITY_M_S2

    @property
    def full_thrust_n(self) -> float:
        return self.thrust_n if self._can_fly else 2 * self.weight_n

    @property
    def disc_area_m2(self) -> float:
        return self.rotor_count * math.pi * self.rotor_radius_m**2

    @property
    def wind_east_north_m_s(self) -> tuple[float, float]:
        """The air's mean velocity."""
        bearing = math.radians(self.wind_from_deg)
        return -self.wind_m_s * math.sin(bearing), -self.wind_m_s * math.cos(bearing)


def is_given(power: Power) -> bool:
    """Whether `[power]` is a whole curve of its own: a fit, a paper's or a user's part."""
    if type(power) is not RotaryWing:
        return True
    return (power.blade_w, power.induced_w) != (_PUBLISHED.blade_w, _PUBLISHED.induced_w)


def power_curve(power: Power, quad: Quadrotor) -> Power:
    """The power in still air, at the take-off mass.

    A curve that is given stands. Otherwise a described aircraft has its rotors' curve, with any
    keys that `[power]` changes, and one that is not described has the published curve.
    """
    return _rotary_wing(power, quad) if type(power) is RotaryWing else power


@lru_cache(256)
def _rotary_wing(power: RotaryWing, quad: Quadrotor) -> RotaryWing:
    if quad.described and not is_given(power):
        changed = {k: v for k, v in asdict(power).items() if v != getattr(_PUBLISHED, k)}
        return replace(rotors_curve(quad), **changed)
    flown_kg = power.mass_kg or quad.mass_kg
    return loaded(
        power, ((quad.mass_kg if quad.described else flown_kg) + quad.payload_kg) / flown_kg
    )


def rotors_curve(quad: Quadrotor) -> RotaryWing:
    """By momentum theory. The rotors' drag takes a power that grows as the blades' does."""
    downwash_m_s = math.sqrt(quad.weight_n / (2 * AIR_KG_M3 * quad.disc_area_m2))
    lift_n = quad.weight_n / quad.efficiency
    blade_w = PROFILE_SHARE * lift_n * downwash_m_s
    tip_m_s = math.sqrt(3 * blade_w * quad.efficiency / max(quad.drag_n_s_m, 1e-9))
    blades_m2 = _PUBLISHED.solidity * _PUBLISHED.disc_area_m2  # what `drag_ratio` is a share of
    return RotaryWing(
        blade_w=blade_w,
        induced_w=lift_n * downwash_m_s,
        tip_speed_m_s=min(tip_m_s, 400.0),
        induced_speed_m_s=downwash_m_s,
        drag_ratio=quad.drag_area_m2 / (quad.efficiency * blades_m2),
        climb_n=lift_n,
        descent_n=lift_n,
        manoeuvres=True,
        manoeuvre_w=0.75 * blade_w,  # it goes as thrust to the power 1.5
    )


def loaded(curve: RotaryWing, times: float) -> RotaryWing:
    """The same rotors under so many times the weight. Their speed goes as its root."""
    if times == 1:
        return curve
    root = math.sqrt(times)
    return replace(
        curve,
        blade_w=curve.blade_w * times * root,
        induced_w=curve.induced_w * times * root,
        manoeuvre_w=curve.manoeuvre_w * times * root,
        jerk_w=curve.jerk_w * times * root,
        tip_speed_m_s=curve.tip_speed_m_s * root,
        induced_speed_m_s=curve.induced_speed_m_s * root,
        climb_n=curve.climb_n * times,
        descent_n=curve.descent_n * times,
    )


def bridge_curve(power: Power, quad: Quadrotor) -> Power | None:
    """The curve that the HIL bridge's rotors are scaled to, or None if they set the curve.

    A fit to the bridge's own flights leaves them as they were, or it would prove itself.
    """
    if not power.hovers or (isinstance(power, RotaryWing) and power.from_bridge):
        power = _PUBLISHED
    return None if quad.described and not is_given(power) else power_curve(power, quad)
