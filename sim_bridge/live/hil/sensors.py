"""The IMU, magnetometer, barometer and GPS of a simulated body, as PX4's simulator messages."""

import collections
import math
import random

from pygeomag import GeoMag

from sim_bridge.live.mavlink import Message, dialect
from sim_bridge.live.px4 import Home
from sim_bridge.physics.aircraft import GRAVITY_M_S2
from sim_bridge.physics.quadrotor import RigidBody, Triple, to_body
from uav_agent.site import Anchor

STEP_US = 4000
STEP_S = STEP_US / 1e6

_SLOW_EVERY = 5  # steps between readings of the magnetometer and barometer: 50 Hz
_GPS_EVERY = 25  # 10 Hz
_IMU, _MAGNETOMETER, _BAROMETER = 0x3F, 0x1C0, 0x1A00  # bits of `fields_updated`

# Standard deviations, as of consumer parts on a damped mount.
_ACCELEROMETER_M_S2, _ACCELEROMETER_BIAS_M_S2 = 0.05, 0.02
_GYRO_RAD_S, _GYRO_BIAS_RAD_S = 0.003, 0.001
_MAGNETOMETER_GAUSS = 0.003
_BAROMETER_HPA = 0.015
_GPS_M, _GPS_M_S, _GPS_WANDER_S = 0.2, 0.03, 60.0
# PX4 SITL packs readings into 16 bits, where anything larger would wrap around.
_ACCELEROMETER_RANGE_M_S2, _GYRO_RANGE_RAD_S = 15.9 * GRAVITY_M_S2, math.radians(1990)


class Sensors:
    def __init__(self, home: Home, gps_delay_s: float, noise: random.Random) -> None:
        self._origin = Anchor(*home)
        self._noise = noise
        self._field_gauss = earth_field_gauss(home)
        self._accelerometer_bias = self._noisy((0, 0, 0), _ACCELEROMETER_BIAS_M_S2)
        self._gyro_bias = self._noisy((0, 0, 0), _GYRO_BIAS_RAD_S)
        self._gps_error_m = self._noisy((0, 0, 0), _GPS_M)
        self._past = collections.deque[RigidBody](maxlen=1 + round(gps_delay_s / STEP_S))

    def read(self, body: RigidBody, steps: int) -> list[Message]:
        """The messages due at this step. Call it once for each step."""
        self._past.append(body)
        # HIL_SENSOR goes last, because in lockstep it is what moves PX4's clock.
        gps = [self._gps(self._past[0], steps)] if steps % _GPS_EVERY == 0 else []
        return [*gps, self._inertial(body, steps)]

    def _inertial(self, body: RigidBody, steps: int) -> Message:
        felt = self._noisy(body.felt_m_s2, _ACCELEROMETER_M_S2)
        rates = self._noisy(body.rates_rad_s, _GYRO_RAD_S)
        imu = (
            *_saturated(felt, self._accelerometer_bias, _ACCELEROMETER_RANGE_M_S2),
            *_saturated(rates, self._gyro_bias, _GYRO_RANGE_RAD_S),
        )
        if steps % _SLOW_EVERY:
            return dialect.MAVLink_hil_sensor_message(steps * STEP_US, *imu, *[0.0] * 7, _IMU)
        amsl_m = self._origin.ground_amsl_m - body.position_m[2]
        kelvin = 288.15 - 0.0065 * amsl_m  # the standard atmosphere
        return dialect.MAVLink_hil_sensor_message(
            steps * STEP_US,
            *imu,
            *self._noisy(to_body(body.attitude, self._field_gauss), _MAGNETOMETER_GAUSS),
            abs_pressure=self._noise.gauss(1013.25 * (kelvin / 288.15) ** 5.2559, _BAROMETER_HPA),
            diff_pressure=0.0,
            pressure_alt=amsl_m,
            temperature=kelvin - 273.15,
            fields_updated=_IMU | _MAGNETOMETER | _BAROMETER,
        )

    def _gps(self, body: RigidBody, steps: int) -> Message:
        keep = math.exp(-_GPS_EVERY * STEP_S / _GPS_WANDER_S)
        x, y, z = (keep * error for error in self._gps_error_m)
        self._gps_error_m = self._noisy((x, y, z), _GPS_M * math.sqrt(1 - keep**2))
        north, east, down = (p + e for p, e in zip(body.position_m, self._gps_error_m, strict=True))
        latitude_deg, longitude_deg = self._origin.to_earth(east, north)
        vn, ve, vd = (round(100 * v) for v in self._noisy(body.velocity_m_s, _GPS_M_S))
        return dialect.MAVLink_hil_gps_message(
            time_usec=steps * STEP_US,
            fix_type=3,
            lat=round(latitude_deg * 1e7),
            lon=round(longitude_deg * 1e7),
            alt=round((self._origin.ground_amsl_m - down) * 1000),
            eph=50,  # PX4 reads these two as centimetres, not as dilutions
            epv=80,
            vel=round(math.hypot(vn, ve)),
            vn=vn,
            ve=ve,
            vd=vd,
            cog=round(math.degrees(math.atan2(ve, vn)) * 100) % 36000,
            satellites_visible=14,
        )

    def _noisy(self, value: Triple, deviation: float) -> Triple:
        gauss = self._noise.gauss
        return gauss(value[0], deviation), gauss(value[1], deviation), gauss(value[2], deviation)


def earth_field_gauss(home: Home) -> Triple:
    """North, east and down, by the World Magnetic Model, against which PX4 checks its compass."""
    model = GeoMag(coefficients_file="wmm/WMM_2025.COF")
    field = model.calculate(home.latitude_deg, home.longitude_deg, home.amsl_m / 1000, time=2025.0)
    return field.x / 1e5, field.y / 1e5, field.z / 1e5


def _saturated(value: Triple, bias: Triple, limit: float) -> list[float]:
    return [min(max(v + b, -limit), limit) for v, b in zip(value, bias, strict=True)]
