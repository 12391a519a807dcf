"""The scenario's power for one drone, from its velocities as they come."""

import numpy as np

from sim_bridge.missions.scenario import Scenario
from uav_agent.site import Vector


class PowerMeter:
    """For the embedded autopilot's battery, and for an agent that has no current sensor."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._acceleration_m_s2 = np.zeros((1, 3))

    def power_w(self, velocity_m_s: Vector, previous_m_s: Vector, step_s: float) -> float:
        now, before = np.array([[velocity_m_s], [previous_m_s]])
        earlier, self._acceleration_m_s2 = self._acceleration_m_s2, (now - before) / step_s
        rocking_w = self._scenario.rocking_w(self._acceleration_m_s2, earlier, step_s)
        return float((self._scenario.power_w(now, before, step_s) + rocking_w)[0])
