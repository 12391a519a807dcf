"""The simulated battery: `quadrotor.battery_wh`, drained by the scenario's power model."""

import msgspec

from sim_bridge.live.embedded.parameters import Parameters
from sim_bridge.missions.power_meter import PowerMeter
from sim_bridge.missions.scenario import Scenario
from sim_bridge.physics.battery import capacity_j, steady_w
from sim_bridge.physics.power import RotaryWing
from uav_agent.site import Vector

_LEAST_W = 1e-3


def _as_flown(scenario: Scenario) -> Scenario:
    """With the default power, if its own is a paper's model of an aircraft that cannot hover."""
    if scenario.power.hovers:
        return scenario
    return msgspec.structs.replace(scenario, power=RotaryWing())


def _hover_w(scenario: Scenario) -> float:
    return max(steady_w(_as_flown(scenario)), _LEAST_W)


def battery_parameters(scenario: Scenario) -> Parameters:
    """PX4's own for this battery. It knows no power, so it drains steadily, as in a hover."""
    return {"SIM_BAT_DRAIN": capacity_j(scenario) / _hover_w(scenario), "SIM_BAT_MIN_PCT": 0.0}


class Pack:
    """It lasts SIM_BAT_DRAIN seconds in a hover, and is full again when disarmed, as PX4's is."""

    def __init__(self, scenario: Scenario, parameters: Parameters) -> None:
        self.fraction = 1.0
        self._parameters, self._meter = parameters, PowerMeter(_as_flown(scenario))
        self._hover_w = _hover_w(scenario)
        self._velocity_m_s, self._time_s = Vector(0.0, 0.0, 0.0), 0.0

    def drain(self, velocity_m_s: Vector, time_s: float, armed: bool) -> None:
        p, step_s, before = self._parameters, time_s - self._time_s, self._velocity_m_s
        self._velocity_m_s, self._time_s = velocity_m_s, time_s
        if not armed:
            self.fraction = 1.0
            return
        power_w = self._meter.power_w(velocity_m_s, before, step_s)
        left = self.fraction - power_w / self._hover_w * step_s / max(p["SIM_BAT_DRAIN"], 1)
        self.fraction = min(max(left, p["SIM_BAT_MIN_PCT"] / 100, 0), 1)
