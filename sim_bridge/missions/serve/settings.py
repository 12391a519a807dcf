"""What a policy is told of the scenario: its limits and its weights, and nothing of its world."""

from typing import NamedTuple

import numpy as np

from sim_bridge.missions.serve.objective import Waiting
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import Array

_WAYS = np.array([[1.0, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])  # a wind helps on some


class PolicySettings(NamedTuple):
    slot_s: float
    max_speed_m_s: float
    floor_m: float  # both are the altitude, unless the policy chooses it
    ceiling_m: float
    buffer_mbit: float
    local_mbit_s: float
    server_mbit_s: float
    drop_penalty_s: float
    user_mbit_s: float
    energy_weight_per_j: float
    hover_w: float
    cruise_m_s: float  # the allowed speed that takes the least power
    cruise_w: float
    max_speed_w: float
    turn_w: float  # what an acceleration of 3 m/s² adds at the cruising speed


def policy_settings(scenario: ServeScenario) -> dict[str, float]:
    computing, top_m_s = scenario.computing, scenario.limited_airframe.top_speed_m_s
    weights = scenario.objective if isinstance(scenario.objective, Waiting) else Waiting()
    speeds_m_s = np.linspace(0, top_m_s, 41)
    level_m_s = speeds_m_s[:, None, None] * _WAYS
    steady_w = _mean_w(scenario, level_m_s, level_m_s)
    best = int(steady_w.argmin())
    cruise = level_m_s[[best]]
    (turning_w,) = _mean_w(scenario, cruise, cruise + 0.3 * np.roll(_WAYS, 1, axis=0))
    return PolicySettings(
        scenario.slot_s,
        top_m_s,
        *scenario.site.service_heights_m,
        computing.buffer_mbit,
        computing.local_mbit_s,
        computing.server_mbit_s if computing.server_queue else 1e6,
        weights.drop_penalty_s,
        weights.user_mbit_s,
        weights.energy_weight_per_j,
        hover_w=float(steady_w[0]),
        cruise_m_s=float(speeds_m_s[best]),
        cruise_w=float(steady_w[best]),
        max_speed_w=float(steady_w[-1]),
        turn_w=float(turning_w - steady_w[best]),
    )._asdict()


def _mean_w(scenario: ServeScenario, velocity_m_s: Array, previous_m_s: Array) -> Array:
    """For each of the speeds (N, ways, 3), over the ways."""
    power_w = scenario.power_w(velocity_m_s.reshape(-1, 3), previous_m_s.reshape(-1, 3), 0.1)
    return power_w.reshape(-1, len(_WAYS)).mean(axis=1)
