"""A quadrotor with six degrees of freedom, for hardware in the loop.

Frames are PX4's: north-east-down for the world, forward-right-down for the body. One body is
stepped 250 times a second, where plain floats are many times quicker than arrays.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sim_bridge.physics.aircraft import AIR_KG_M3, GRAVITY_M_S2, PROFILE_SHARE, Quadrotor
from sim_bridge.physics.power import Power

# PX4's "quad X" in motor order: forward, right, and the sign of the torque about "down".
_ROTORS = ((1, 1, 1), (-1, -1, 1), (1, -1, -1), (-1, 1, -1))
_TORQUE_PER_THRUST_M = 0.05  # PX4's default CA_ROTORn_KM
_GYRATION_PER_ARM = 0.55  # radius of gyration in roll and pitch, as a share of the arm
_SPIN_DAMPING_PER_S = 0.2
_FASTEST_SPIN_RAD_S = 50.0  # past any gyro's range; a step of 4 ms could not follow more
# The legs are a critically damped spring: a hard stop would saturate the accelerometer.
_LEGS_RAD_S = 30.0

Triple = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
_ZERO = (0.0, 0.0, 0.0)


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


class Trim(NamedTuple):
    """What brings the rotors' power to that of another curve. It changes nothing else."""

    times: float = 1.0
    more_w: float = 0.0  # in flight


UNTRIMMED = Trim()


def trim_to(curve: Power, quad: Quadrotor, speed_m_s: float) -> Trim:
    """The size from the hover, and the rest as another drag would change it."""
    times = curve.steady_w(0.0) / level_flight_w(quad, 0.0)
    return Trim(times, curve.steady_w(speed_m_s) - times * level_flight_w(quad, speed_m_s))


def step(
    quad: Quadrotor,
    body: RigidBody,
    throttles: Sequence[float],
    wind: Triple,
    dt: float,
    trim: Trim = UNTRIMMED,
) -> RigidBody:
    """Newton's and Euler's equations over `dt` seconds. Thrust is linear in throttle (0 to 1)."""
    most_n = quad.full_thrust_n / 4
    lag = -math.expm1(-dt / quad.motor_lag_s)
    thrusts = tuple(
        now + (most_n * min(max(0.0, throttle), 1.0) - now) * lag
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
    rotors_w = sum(_rotor_power_w(quad, thrust, airspeed) for thrust in thrusts)
    power_w = max(0.0, trim.times * rotors_w + trim.more_w * min(1.0, sum(thrusts) / quad.weight_n))
    return RigidBody(
        position, velocity, attitude, rates, thrusts, felt, power_w, body.energy_j + power_w * dt
    )


def gusts(quad: Quadrotor, now: Triple, normal: Sequence[float], dt: float) -> Triple:
    """The next gust velocity, a Gauss–Markov process, from three standard normal numbers."""
    keep = math.exp(-dt / quad.gust_s)
    kick = quad.gust_m_s * math.sqrt(1 - keep**2)
    return _add((kick * normal[0], kick * normal[1], kick * normal[2] / 2), now, keep)


def wind(quad: Quadrotor, gust: Triple) -> Triple:
    east, north = quad.wind_east_north_m_s
    return _add(gust, (north, east, 0.0))


def level_flight_w(quad: Quadrotor, speed_m_s: float) -> float:
    """The rotors' power at a steady airspeed, tilted so far that their thrust meets the drag."""
    tilt, thrust_n = 0.0, quad.weight_n
    for _ in range(20):
        airspeed = (speed_m_s * math.cos(tilt), 0.0, -speed_m_s * math.sin(tilt))
        forward, _, down = _rotors_and_air(quad, thrust_n, airspeed, 1e-3)
        tilt = (tilt + math.asin(min(-forward / GRAVITY_M_S2, 1.0))) / 2
        thrust_n += quad.weight_n * math.cos(tilt) + down * quad.takeoff_kg
    return 4 * _rotor_power_w(quad, thrust_n / 4, airspeed)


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
    body_drag = 0.5 * AIR_KG_M3 * quad.drag_area_m2 * math.hypot(x, y, z)
    # Rotor drag grows with the rotors' speed, which goes as the root of thrust.
    edgewise = body_drag + quad.drag_n_s_m * math.sqrt(thrust_n / quad.weight_n)
    # Drag can stop the body within a step, but never reverse it.
    edgewise, body_drag = min(edgewise, quad.takeoff_kg / dt), min(body_drag, quad.takeoff_kg / dt)
    return _add(_ZERO, (edgewise * x, edgewise * y, body_drag * z + thrust_n), -1 / quad.takeoff_kg)


def _angular_acceleration(quad: Quadrotor, thrusts: Sequence[float], rates: Triple) -> Triple:
    """Euler's equations for a flat body, whose inertia in yaw is twice that in roll and pitch."""
    lever_m = quad.arm_m / math.sqrt(2)
    roll = pitch = yaw = 0.0
    for thrust, (forward, right, sense) in zip(thrusts, _ROTORS, strict=True):
        roll -= thrust * right * lever_m
        pitch += thrust * forward * lever_m
        yaw += thrust * sense * _TORQUE_PER_THRUST_M
    inertia = quad.takeoff_kg * (_GYRATION_PER_ARM * quad.arm_m) ** 2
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


def _rotor_power_w(quad: Quadrotor, thrust_n: float, airspeed: Triple) -> float:
    """Momentum theory for one rotor, with Glauert's inflow in edgewise flight.

    The four share the disc area of however many rotors the aircraft has.
    """
    hover_squared = thrust_n / (2 * AIR_KG_M3 * quad.disc_area_m2 / 4)
    edgewise = (airspeed[0] ** 2 + airspeed[1] ** 2) / 2
    induced = math.sqrt(math.hypot(hover_squared, edgewise) - edgewise)
    inflow = max(0.0, induced - airspeed[2])
    return thrust_n * (inflow + PROFILE_SHARE * math.sqrt(hover_squared)) / quad.efficiency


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
