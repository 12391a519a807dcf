"""Serving rules that react to the present: `hover`, `centroid` and `pursuit`."""

import numpy as np

from sim_bridge.missions.serve.dynamics import link_rates
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import length
from uav_agent.policy.contract import Floats


def max_weight(scenario: ServeScenario, uav: Floats, users: Floats) -> Floats:
    """Scores: each user's backlog, times what it could send in this slot."""
    backlog_mbit = users[..., 2]
    link_mbit = link_rates(scenario, uav[:, :2], users[..., :2]) * scenario.slot_s
    scores: Floats = backlog_mbit * np.minimum(backlog_mbit, link_mbit)
    return scores


def running_demand(scenario: ServeScenario, users: Floats, memory: Floats) -> Floats:
    """Each user's running mean of Mbit/s offered, with this slot taken in."""
    return np.asarray(memory + 0.2 * (users[..., 3:] / scenario.slot_s - memory), np.float32)


class Hover:
    """Stays where it is."""

    memory_size = 1

    def __init__(self, scenario: ServeScenario) -> None:
        self._scenario = scenario

    def __call__(self, uav: Floats, users: Floats, memory: Floats) -> tuple[Floats, Floats, Floats]:
        return np.zeros_like(uav[:, :2]), max_weight(self._scenario, uav, users), memory


class Centroid(Hover):
    """Flies towards the users' centroid, weighted by a running mean of their demand."""

    def __call__(self, uav: Floats, users: Floats, memory: Floats) -> tuple[Floats, Floats, Floats]:
        demand_mbit_s = running_demand(self._scenario, users, memory)
        weights = demand_mbit_s + 0.001
        centroid_m = (weights * users[..., :2]).sum(axis=1) / weights.sum(axis=1)
        velocity_m_s = self._scenario.limited_airframe.limit(0.5 * (centroid_m - uav[:, :2]))
        return velocity_m_s, max_weight(self._scenario, uav, users), demand_mbit_s


class Pursuit(Hover):
    """Flies flat out towards demand, the nearer the more, and wastes no slot on a short backlog.

    Its constants come from a coordinate search on `field`.
    """

    def __call__(self, uav: Floats, users: Floats, memory: Floats) -> tuple[Floats, Floats, Floats]:
        scenario, backlog_mbit = self._scenario, users[..., 2]
        demand_mbit_s = running_demand(scenario, users, memory)
        offset_m = users[..., :2] - uav[:, None, :2]
        way_m = length(offset_m) + scenario.site.altitude_m
        pull = (demand_mbit_s[..., 0] + backlog_mbit / 30 + 0.001) / np.sqrt(way_m)
        towards = ((pull / way_m)[..., None] * offset_m).sum(axis=1) / pull.sum(axis=1)[:, None]
        # Some of the present velocity makes it circle at its goal: hovering takes more power.
        wish = towards + 0.08 * uav[:, 2:4] / scenario.limited_airframe.max_speed_m_s
        velocity_m_s = scenario.limited_airframe.limit(wish * 1e4)

        link_mbit = link_rates(scenario, uav[:, :2], users[..., :2]) * scenario.slot_s + 1e-9
        fill = (backlog_mbit / link_mbit).clip(1e-6, 1)
        near_overflow = (backlog_mbit / scenario.computing.buffer_mbit).clip(0.1, 1) ** 6
        scores = 2.5 * np.log(link_mbit) + 20 * np.log(fill) + np.log(1 + 10 * near_overflow)
        return velocity_m_s, scores, demand_mbit_s
