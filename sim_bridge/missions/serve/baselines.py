"""Serving rules that react to the present: `hover`, `centroid`, `pursuit` and `lookout`.

They keep their height. `drones` is (B, D, ·), `users` (B, K, 4) and `links` (B, D, K, 1).
"""

import numpy as np

from sim_bridge.missions.serve.contract import Answer
from sim_bridge.missions.serve.links import LEVEL_POINTS
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import Array, length
from uav_agent.policy.contract import Columns, Floats


class Hover:
    """Stays where it is."""

    memory_size = 1
    columns: Columns = {
        "drones": ("x_m", "y_m", "vx_m_s", "vy_m_s"),
        "users": ("x_m", "y_m", "backlog_mbit", "offered_mbit"),
        "links": ("rate_mbit_s",),
    }

    def __init__(self, scenario: ServeScenario) -> None:
        self._scenario, self._airframe = scenario, scenario.limited_airframe

    def __call__(self, *inputs: Floats) -> Answer:
        drones, users, links, memory = inputs
        return self._level(0 * drones[..., :2]), self._max_weight(users, links), memory

    def _level(self, velocity_m_s: Array) -> Floats:
        """A command (B, D, 3) within the airframe's limit."""
        command_m_s = np.zeros((*velocity_m_s.shape[:2], 3), np.float32, order="F")
        command_m_s[..., :2] = self._airframe.limit(velocity_m_s)
        return command_m_s

    def _max_weight(self, users: Floats, links: Floats) -> Floats:
        """Scores: each user's backlog, times what it could send in this slot."""
        backlog_mbit = users[:, None, :, 2]
        scores: Floats = backlog_mbit * np.minimum(
            backlog_mbit, links[..., 0] * self._scenario.slot_s
        )
        return scores

    def _running_demand(self, users: Floats, mean_mbit_s: Floats, share: Array = 0.2) -> Floats:
        """Each user's running mean of Mbit/s offered, with this slot taken in."""
        offered_mbit_s = users[..., 3:] / self._scenario.slot_s
        return np.asarray(mean_mbit_s + share * (offered_mbit_s - mean_mbit_s), np.float32)


class Centroid(Hover):
    """Flies towards the users' centroid, weighted by a running mean of their demand."""

    def __call__(self, *inputs: Floats) -> Answer:
        drones, users, links, memory = inputs
        demand_mbit_s = self._running_demand(users, memory)
        weights = demand_mbit_s + 0.001
        centroid_m = (weights * users[..., :2]).sum(axis=1) / weights.sum(axis=1)
        velocity_m_s = self._level(0.5 * (centroid_m[:, None] - drones[..., :2]))
        return velocity_m_s, self._max_weight(users, links), demand_mbit_s


class Pursuit(Hover):
    """Flies flat out towards demand, the nearer the more, and wastes no slot on a short backlog.

    Its constants come from a coordinate search on `field`.
    """

    def __call__(self, *inputs: Floats) -> Answer:
        drones, users, links, memory = inputs
        demand_mbit_s = self._running_demand(users, memory)
        offset_m = users[:, None, :, :2] - drones[:, :, None, :2]
        way_m = length(offset_m) + self._scenario.site.altitude_m
        pull = (demand_mbit_s[..., 0] + users[..., 2] / 30 + 0.001)[:, None] / np.sqrt(way_m)
        towards = ((pull / way_m)[..., None] * offset_m).sum(axis=2) / pull.sum(axis=2)[..., None]
        # Some of the present velocity makes it circle at its goal: hovering takes more power.
        wish = towards + 0.08 * drones[..., 2:4] / self._airframe.max_speed_m_s
        return self._level(wish * 1e4), self._full_slots_first(users, links), demand_mbit_s

    def _full_slots_first(self, users: Floats, links: Floats) -> Floats:
        backlog_mbit, link_mbit = users[:, None, :, 2], links[..., 0] * self._scenario.slot_s + 1e-9
        fill = (backlog_mbit / link_mbit).clip(1e-6, 1)
        near_overflow = (backlog_mbit / self._scenario.computing.buffer_mbit).clip(0.1, 1) ** 6
        scores: Floats = (
            2.5 * np.log(link_mbit) + 20 * np.log(fill) + np.log(1 + 10 * near_overflow)
        )
        return scores


class Lookout(Pursuit):
    """Once a second, heads for the surveyed point from which the users' needs take least airtime.

    Memory: two running means of demand, and the goal, which every user's row holds.
    """

    memory_size = 4
    columns = {
        **Hover.columns,
        "points": ("x_m", "y_m", "open", "age_s"),
        "point_links": ("rate_mbit_s",),
    }

    def __call__(self, *inputs: Floats) -> Answer:
        drones, users, links, points, point_links, old = inputs
        memory = old.copy(order="K")
        shares = -np.expm1(-self._scenario.slot_s / np.array([0.3, 3.0], np.float32))
        memory[..., :2] = self._running_demand(users, old[..., :2], shares)
        if (due := (points[:, 0, 0, 3] == 0) | ~old[:, 0, 2:].any(axis=-1)).any():
            need = memory[..., 0] + memory[..., 1] + users[..., 2] / 10 + 0.02
            level, rates = points[:, 0, :LEVEL_POINTS], point_links[:, 0, :LEVEL_POINTS, :, 0]
            airtime = (need[:, None] / (rates + 1e-9)).sum(axis=-1)
            score = airtime * (1 + 0.0007 * length(level[..., :2] - level[:, :1, :2]))
            best = np.where(level[..., 2] > 0, score, np.inf).argmin(axis=-1)
            memory[due, :, 2:] = level[due, best[due], None, :2]
        velocity_m_s = self._level(0.8 * (memory[:, :1, 2:] - drones[..., :2]))
        return velocity_m_s, self._full_slots_first(users, links), memory
