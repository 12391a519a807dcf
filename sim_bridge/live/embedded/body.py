"""The stand-in's motion: by the scenario's airframe."""

import math

import numpy as np

from sim_bridge.live.embedded.guidance import STILL
from sim_bridge.physics.airframe import Airframe, Drone, at_rest
from uav_agent.site import Vector

_LONGEST_STEP_S = 0.1  # the airframe's constants were fitted at this step
_TICK_S = 0.02
_MIDDLING_CHANCE = np.full(1, 0.5)


class PointMass:
    """Takes the simulator's own steps, and fills in the ticks between them.

    The fitted airframe already holds PX4's delay from a setpoint's sending to its effect. So a
    command counts from the start of the step in which it arrives.
    """

    def __init__(self, airframe: Airframe, slot_s: float) -> None:
        self._airframe = airframe
        self._step_s = slot_s / math.ceil(slot_s / _LONGEST_STEP_S - 1e-9)
        self._ticks_a_step = round(self._step_s / _TICK_S)
        self.tick_s = self._step_s / self._ticks_a_step
        self._ticks = 0
        self._start = at_rest(np.zeros((1, 2)))
        self._end: Drone | None = None
        self._ends: list[tuple[float, float]] = []  # of x, y, vx and vy
        self._command_m_s = self.position_m = self.velocity_m_s = STILL

    @property
    def time_s(self) -> float:
        return self._ticks * self.tick_s

    @property
    def at_step_start(self) -> bool:
        return self._ticks % self._ticks_a_step == 0

    def command(self, velocity_m_s: Vector) -> None:
        if velocity_m_s[:2] != self._command_m_s[:2]:
            self._end = None
        self._command_m_s = velocity_m_s

    def tick(self) -> None:
        share = (self._ticks % self._ticks_a_step + 1) / self._ticks_a_step
        self._ticks += 1
        upward = Drone(self.position_m.z, self.velocity_m_s.z, 0.0, 0.0)
        height_m, climb_m_s, *_ = self._airframe.climb(upward, self._command_m_s.z, self.tick_s)
        if height_m <= 0:
            self._touch_down()
            return
        end = self._end or self._step()
        x, y, vx, vy = (first + (last - first) * share for first, last in self._ends)
        self.position_m, self.velocity_m_s = Vector(x, y, height_m), Vector(vx, vy, climb_m_s)
        if self.at_step_start:
            self._start, self._end = end, None

    def _step(self) -> Drone:
        command_m_s = np.array([self._command_m_s[:2]])
        self._end = self._airframe.move(self._start, command_m_s, self._step_s, _MIDDLING_CHANCE)
        self._ends = list(zip(_numbers(self._start), _numbers(self._end), strict=True))
        return self._end

    def _touch_down(self) -> None:
        if self.position_m.z > 0:
            self.position_m, self.velocity_m_s = self.position_m._replace(z=0.0), STILL
            self._start, self._end = at_rest(np.array([self.position_m[:2]])), None


def _numbers(drone: Drone) -> list[float]:
    return [*drone.position_m[0].tolist(), *drone.velocity_m_s[0].tolist()]
