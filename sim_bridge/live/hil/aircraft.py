"""The simulated aircraft as PX4 meets it: motor commands in, sensor readings out."""

import math
import random

from sim_bridge.live.hil.sensors import STEP_S, Sensors
from sim_bridge.live.mavlink import Message, dialect
from sim_bridge.live.px4 import Home
from sim_bridge.physics import quadrotor
from sim_bridge.physics.aircraft import Quadrotor
from sim_bridge.physics.power import Power
from sim_bridge.physics.quadrotor import RigidBody, Triple

_STOPPED = (0.0, 0.0, 0.0, 0.0)
_DRAIN_EVERY = 25  # steps: 10 Hz
_TRIM_STEP_M_S, _TRIM_STEPS = 0.1, 300


class Aircraft:
    def __init__(
        self,
        quad: Quadrotor,
        home: Home,
        seed: int,
        gps_delay_s: float = 0.0,
        curve: Power | None = None,
    ) -> None:
        """With a `curve`, the rotors' power is scaled to meet it in steady, level flight."""
        speeds_m_s = [n * _TRIM_STEP_M_S for n in range(_TRIM_STEPS)]
        self._trims = [
            quadrotor.trim_to(curve, quad, speed) if curve else quadrotor.UNTRIMMED
            for speed in speeds_m_s
        ]
        self.quad = quad
        self.body = RigidBody()
        self.steps = 0
        self.answers = 0  # actuator messages taken
        self._noise = random.Random(seed)
        self._sensors = Sensors(home, gps_delay_s, self._noise)
        self._throttles: tuple[float, ...] = _STOPPED
        self._gust: Triple = (0.0, 0.0, 0.0)
        self._reported_j = 0.0

    @property
    def battery_fraction(self) -> float:
        return max(0.0, 1 - self.body.energy_j / (self.quad.battery_wh * 3600))

    def drive(self, message: Message) -> None:
        """Take a HIL_ACTUATOR_CONTROLS. PX4 stops a motor with NaN."""
        armed = message.mode & dialect.MAV_MODE_FLAG_SAFETY_ARMED
        self._throttles = tuple(
            value if armed and math.isfinite(value) else 0.0 for value in message.controls[:4]
        )
        self.answers += 1

    def step(self) -> list[Message]:
        """Move on by one step, and give the sensors' messages for PX4."""
        normal = [self._noise.gauss() for _ in range(3)]
        self._gust = quadrotor.gusts(self.quad, self._gust, normal, STEP_S)
        wind = quadrotor.wind(self.quad, self._gust)
        throttles = self._throttles if self.battery_fraction > 0 else _STOPPED
        airspeed_m_s = math.dist(self.body.velocity_m_s[:2], wind[:2])
        trim = self._trims[min(round(airspeed_m_s / _TRIM_STEP_M_S), _TRIM_STEPS - 1)]
        self.body = quadrotor.step(self.quad, self.body, throttles, wind, STEP_S, trim)
        self.steps += 1
        return self._sensors.read(self.body, self.steps)

    def drain(self) -> list[Message]:
        """The battery's messages due at this step, for the agent only.

        Their own names keep modelled figures apart from measured ones, and a BATTERY_STATUS that
        reached PX4 would start its battery failsafe.
        """
        if self.steps % _DRAIN_EVERY:
            return []
        power_w = (self.body.energy_j - self._reported_j) / (_DRAIN_EVERY * STEP_S)
        self._reported_j = self.body.energy_j
        time_ms = round(self.steps * STEP_S * 1000) % 2**32
        return [
            dialect.MAVLink_named_value_float_message(time_ms, name, value)
            for name, value in ((b"HIL_POWER", power_w), (b"HIL_BATT", self.battery_fraction))
        ]
