"""A serving mission's simulated devices in a flight, a slot at a time."""

from collections import deque

import numpy as np

from sim_bridge.missions.buildings import site_skyline
from sim_bridge.missions.devices import Draft, Motion
from sim_bridge.missions.serve import dynamics
from sim_bridge.missions.serve.decision import as_modelled
from sim_bridge.missions.serve.metrics import metrics, tally
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import Slot, trace
from sim_bridge.physics.airframe import Drone, at_rest
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import SlotTotals
from uav_agent.net.wire import Snapshot


class ServeDevices:
    def __init__(self, scenario: ServeScenario, seed: int) -> None:
        self.names = scenario.users.names
        self._scenario = scenario
        self._trace = trace(scenario, Draws.for_episodes(seed, [0]))
        first = next(self._trace)
        self._state = dynamics.start(scenario, first)
        if city := site_skyline(scenario):  # compiled now, or the first slot would take seconds
            city.distance_m(self._state.drones.position_m, first.roofs_m, np.zeros(1))
        self._total: SlotTotals | None = None
        self._played = 0
        self._heard = [True] * len(self.names)
        self._on_the_way = deque([self._snapshots(first)], scenario.reports.delay_slots + 1)

    def drafts(self, slot: int) -> list[Draft]:
        due = self._on_the_way[0]
        return [draft for draft, heard in zip(due, self._heard, strict=True) if heard]

    def play(self, user: str | None, start: Motion, end: Motion) -> None:
        scenario, slot = self._scenario, next(self._trace)
        before, after = (self._drones(motion) for motion in (start, end))
        state = dynamics.linked(scenario, self._state._replace(drones=before), slot.roofs_m)
        weights = np.array([[[name == user for name in self.names]]], np.float32)
        energy_j = dynamics.flight_energy_j(scenario, after, before)
        flown = dynamics.FlightStep(after, after.velocity_m_s, after.velocity_m_s, energy_j)
        self._state, sums = dynamics.serve_users(scenario, state, flown, weights, slot)
        self._total = tally(scenario, self._total, sums, after.position_m, slot.roofs_m)
        self._played += 1
        self._on_the_way.append(self._snapshots(slot))
        if slot.lost is not None:
            self._heard = (~slot.lost[0]).tolist()

    def _drones(self, motion: Motion) -> Drone:
        position, velocity = np.array(as_modelled(self._scenario.site, *motion), np.float32)[
            :, None, None
        ]
        return at_rest(position)._replace(velocity_m_s=velocity)

    def _snapshots(self, slot: Slot) -> list[Draft]:
        users_m = slot.users_m if slot.noise_m is None else slot.users_m + slot.noise_m
        columns = {"x_m": users_m[..., 0], "y_m": users_m[..., 1]}
        columns["backlog_mbit"] = self._state.backlog_mbit.clip(min=0)
        if self._total is not None:
            counters = ("offered_mbit", "dropped_mbit", "sent_mbit", "held_mbit_s")
            columns |= {name: getattr(self._total, name) for name in counters}
        rows = zip(self.names, *(column[0].tolist() for column in columns.values()), strict=True)
        keys = ["name", *columns]
        return [(Snapshot, dict(zip(keys, row, strict=True), slot=self._played)) for row in rows]

    def account(self) -> tuple[list[float], dict[str, float]]:
        figures = {} if self._total is None else metrics(self._scenario, self._total)
        return self._state.backlog_mbit[0].tolist(), figures
