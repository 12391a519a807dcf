"""A quadrotor with six degrees of freedom, for hardware in the loop.

Frames are PX4's: north-east-down for the world, forward-right-down for the body. One body is
stepped 250 times a second, where plain floats are many times quicker than arrays.
"""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from sim_bridge.physics.part import key
from sim_bridge.schema import Section

GRAVITY_M_S2 = 9.80665
_AIR_KG_M3 = 1.225
# PX4's "quad X" in motor order: forward, right, and the sign of the torque about "down".
_ROTORS = ((1, 1, 1), (-1, -1, 1), (1, -1, -1), (-1, 1, -1))
_TORQUE_PER_THRUST_M = 0.05  # PX4's default CA_ROTORn_KM
_GYRATION_PER_ARM = 0.55  # radius of gyration in roll and pitch, as a share of the arm
_SPIN_DAMPING_PER_S = 0.2
_FASTEST_SPIN_RAD_S = 50.0  # past any gyro's range; a step of 4 ms could not follow more
_PROFILE_SHARE = 0.5  # the blades' own drag, as a share of the induced power in hover
# The legs are a critically damped spring: a hard stop would saturate the accelerometer.
_LEGS_RAD_S = 30.0

Triple = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
_ZERO = (0.0, 0.0, 0.0)


class Quadrotor(Section, frozen=True):
    """The `[quadrotor]` table of a scenario: the aircraft and the air that `uavmec hil` flies."""

    mass_kg: Annotated[float, key(0.1, 50, "Mass at take-off")] = 1.5
    thrust_n: Annotated[float, key(1, 2000, "The greatest thrust of the four rotors together")] = (
        30.0
    )
    arm_m: Annotated[float, key(0.05, 2, "From the centre to a rotor")] = 0.25
    rotor_radius_m: Annotated[float, key(0.02, 1, "Radius of a rotor")] = 0.12
    motor_lag_s: Annotated[float, key(0.005, 0.2, "Time constant of a rotor's thrust")] = 0.02
    drag_n_s_m: Annotated[
        float, key(0, 20, "The rotors' drag, for each m/s of edgewise airspeed")
    ] = 0.2
    drag_area_m2: Annotated[
        float, key(0, 2, "The body's frontal area times its drag coefficient")
    ] = 0.03
    efficiency: Annotated[float, key(0.2, 1, "Shaft power as a share of the battery's")] = 0.75
    battery_wh: Annotated[float, key(0.1, 1e4, "Usable energy, in any simulated flight")] = 77.0
    wind_m_s: Annotated[float, key(0, 25, "Mean wind speed")] = 0.0
    wind_from_deg: Annotated[float, key(0, 360, "The bearing that the wind comes from")] = 270.0
    gust_m_s: Annotated[
        float, key(0, 10, "Standard deviation of gusts; vertically, half of it")
    ] = 0.0
    gust_s: Annotated[float, key(0.1, 120, "Correlation time of gusts")] = 4.0

    def __post_init__(self) -> None:
        weight_n = self.mass_kg * GRAVITY_M_S2
        if not 1.25 * weight_n <= self.thrust_n <= 10 * weight_n:
            raise ValueError(
                f"for this mass_kg, thrust_n must be from {1.25 * weight_n:.1f} to "
                f"{10 * weight_n:.1f}: 1.25 to 10 times the weight, for all four rotors together"
            )


class RigidBody(NamedTuple):
    """The aircraft's state. By default it stands level at the origin, facing north."""

    position_m: Triple = (0.0, 0.0, GRAVITY_M_S2 / _LEGS_RAD_S**2)
    velocity_m_s: Triple = _ZERO
    attitude: Quaternion = (1.0, 0.0, 0.0, 0.0)  # body to world; the scalar comes first
    rates_rad_s: Triple = _ZERO
    thrusts_n: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    felt_m_s2: Triple = (0.0, 0.0, -GRAVITY_M_S2)  # specific force in the body's frame
    power_w: float = 0.0
    energy_j: float = 0.0


def step(
    quad: Quadrotor, body: RigidBody, throttles: Sequence[float], wind: Triple, dt: float
) -> RigidBody:
    """Newton's and Euler's equations over `dt` seconds. Thrust is linear in throttle (0 to 1)."""
    lag = -math.expm1(-dt / quad.motor_lag_s)
    thrusts = tuple(
        now + (quad.thrust_n / 4 * min(max(0.0, throttle), 1.0) - now) * lag
        for now, throttle in zip(body.thrusts_n, throttles, strict=True)
    )
    airspeed = to_body(body.attitude, _add(body.velocity_m_s, wind, -1.0))
    felt = _rotors_and_air(quad, sum(thrusts), airspeed, dt)
    spin = _angular_acceleration(quad, thrusts, body.rates_rad_s)
    if body.position_m[2] > 0:
        push, righting = _legs(body)
        felt, spin = _add(felt, to_body(body.attitude, push)), _add(spin, righting)

    acceleration = _add(to_world(body.attitude, felt), (0.0, 0.0, GRAVITY_M_S2))
    velocity = _add(body.velocity_m_s, acceleration, dt)
    position = _add(body.position_m, _add(body.velocity_m_s, velocity), dt / 2)
    rates = _add(body.rates_rad_s, spin, dt)
    rates = _add(_ZERO, rates, _FASTEST_SPIN_RAD_S / max(math.hypot(*rates), _FASTEST_SPIN_RAD_S))
    attitude = _turn(body.attitude, rates, dt)
    power_w = sum(_shaft_power_w(quad, thrust, airspeed) for thrust in thrusts) / quad.efficiency
    return RigidBody(
        position, velocity, attitude, rates, thrusts, felt, power_w, body.energy_j + power_w * dt
    )


def gusts(quad: Quadrotor, now: Triple, normal: Sequence[float], dt: float) -> Triple:
    """The next gust velocity, a Gauss–Markov process, from three standard normal numbers."""
    keep = math.exp(-dt / quad.gust_s)
    kick = quad.gust_m_s * math.sqrt(1 - keep**2)
    return _add((kick * normal[0], kick * normal[1], kick * normal[2] / 2), now, keep)


def wind(quad: Quadrotor, gust: Triple) -> Triple:
    bearing = math.radians(quad.wind_from_deg)
    return _add(gust, (math.cos(bearing), math.sin(bearing), 0.0), -quad.wind_m_s)


def to_world(attitude: Quaternion, vector: Triple) -> Triple:
    w, i, j, k = attitude
    x, y, z = vector
    a, b, c = 2 * (j * z - k * y), 2 * (k * x - i * z), 2 * (i * y - j * x)
    return x + w * a + j * c - k * b, y + w * b + k * a - i * c, z + w * c + i * b - j * a


def to_body(attitude: Quaternion, vector: Triple) -> Triple:
    w, i, j, k = attitude
    return to_world((w, -i, -j, -k), vector)


def _rotors_and_air(quad: Quadrotor, thrust_n: float, airspeed: Triple, dt: float) -> Triple:
    x, y, z = airspeed
    body_drag = 0.5 * _AIR_KG_M3 * quad.drag_area_m2 * math.hypot(x, y, z)
    # Rotor drag grows with the rotors' speed, which goes as the root of thrust.
    edgewise = body_drag + quad.drag_n_s_m * math.sqrt(thrust_n / (quad.mass_kg * GRAVITY_M_S2))
    # Drag can stop the body within a step, but never reverse it.
    edgewise, body_drag = min(edgewise, quad.mass_kg / dt), min(body_drag, quad.mass_kg / dt)
    return _add(_ZERO, (edgewise * x, edgewise * y, body_drag * z + thrust_n), -1 / quad.mass_kg)


def _angular_acceleration(quad: Quadrotor, thrusts: Sequence[float], rates: Triple) -> Triple:
    """Euler's equations for a flat body, whose inertia in yaw is twice that in roll and pitch."""
    lever_m = quad.arm_m / math.sqrt(2)
    roll = pitch = yaw = 0.0
    for thrust, (forward, right, sense) in zip(thrusts, _ROTORS, strict=True):
        roll -= thrust * right * lever_m
        pitch += thrust * forward * lever_m
        yaw += thrust * sense * _TORQUE_PER_THRUST_M
    inertia = quad.mass_kg * (_GYRATION_PER_ARM * quad.arm_m) ** 2
    p, q, r = rates
    driven = (roll / inertia - q * r, pitch / inertia + p * r, yaw / (2 * inertia))
    return _add(driven, rates, -_SPIN_DAMPING_PER_S)


def _legs(body: RigidBody) -> tuple[Triple, Triple]:
    """The ground's push in the world's frame, and the angular acceleration that levels the body."""
    stiffness, damping = _LEGS_RAD_S**2, 2 * _LEGS_RAD_S
    north, east, down = body.velocity_m_s
    support = max(0.0, stiffness * body.position_m[2] + damping * down)
    grip = min(1.0, support / GRAVITY_M_S2)  # friction fades as the rotors take the weight
    x, y, _ = to_body(body.attitude, (0.0, 0.0, 1.0))
    righting = _add(
        (-stiffness * grip * y, stiffness * grip * x, 0.0), body.rates_rad_s, -damping * grip
    )
    return (-damping * grip * north, -damping * grip * east, -support), righting


def _shaft_power_w(quad: Quadrotor, thrust_n: float, airspeed: Triple) -> float:
    """Momentum theory for one rotor, with Glauert's inflow in edgewise flight."""
    hover_squared = thrust_n / (2 * _AIR_KG_M3 * math.pi * quad.rotor_radius_m**2)
    edgewise = (airspeed[0] ** 2 + airspeed[1] ** 2) / 2
    induced = math.sqrt(math.hypot(hover_squared, edgewise) - edgewise)
    return thrust_n * (max(0.0, induced - airspeed[2]) + _PROFILE_SHARE * math.sqrt(hover_squared))


def _turn(attitude: Quaternion, rates: Triple, dt: float) -> Quaternion:
    w, i, j, k = attitude
    p, q, r = _add(_ZERO, rates, dt / 2)
    w, i, j, k = (
        w - i * p - j * q - k * r,
        i + w * p + j * r - k * q,
        j + w * q - i * r + k * p,
        k + w * r + i * q - j * p,
    )
    length = math.hypot(w, i, j, k)
    return w / length, i / length, j / length, k / length


def _add(a: Triple, b: Triple, times: float = 1.0) -> Triple:
    return a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times
