"""Serving episodes side by side, stepped from outside: for Gymnasium and the trainers."""

import numpy as np

from sim_bridge.missions import serve
from sim_bridge.missions.serve.dynamics import linked
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import trace
from sim_bridge.physics.arrays import Array, Mask, replace_rows
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import SlotTotals
from uav_agent.policy.contract import Floats


class VectorEpisodes:
    def __init__(self, scenario: ServeScenario, draws: Draws) -> None:
        self.scenario = scenario
        self._slots = trace(scenario, draws)
        self._slot = next(self._slots)
        self.state = serve.start(scenario, self._slot)
        self.age_slots = np.zeros(draws.batch, np.int64)

    @property
    def roofs_m(self) -> Array:
        return self._slot.roofs_m

    def step(self, velocity_m_s: Floats, user: Array) -> SlotTotals:
        """Play one slot, with a velocity (B, 2 or 3) and a user's index (B,) for each episode."""
        weights = (np.arange(self.scenario.users.count)[:, None] == user).astype(np.float32).T
        command_m_s = np.zeros_like(self.state.drones.velocity_m_s)
        command_m_s[:, 0, : velocity_m_s.shape[1]] = velocity_m_s
        self._slot = next(self._slots)
        self.state, sums = serve.step(
            self.scenario, self.state, command_m_s, weights[:, None], self._slot
        )
        self.age_slots += 1
        return sums

    @property
    def timed_out(self) -> Mask:
        return self.age_slots >= self.scenario.slots

    def restart(self, rows: Mask, drone_m: Floats | None = None) -> None:
        """Start these episodes anew, among the users as they are now: the trace is stationary."""
        fresh = serve.start(self.scenario, self._slot)
        if drone_m is not None:
            fresh.drones.position_m[:, 0, :2] = drone_m
            fresh = linked(self.scenario, fresh, self.roofs_m)
        self.state = replace_rows(rows, fresh, self.state)
        self.age_slots[rows] = 0
