"""A serving mission's simulated devices in a flight, a slot at a time."""

from collections import deque

import numpy as np
from msgspec.structs import replace

from sim_bridge.missions import serve
from sim_bridge.missions.devices import Draft, Motion
from sim_bridge.missions.serve.metrics import add, metrics
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import Slot, trace
from sim_bridge.physics.airframe import Airframe, Drone, at_rest
from sim_bridge.physics.arrays import Array
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import SlotTotals
from uav_agent.net.wire import Snapshot


class _Flown(Airframe, frozen=True, tag="flown"):
    """Its command is the velocity that the real drone reached."""

    def limit(self, command_m_s: Array) -> Array:
        return command_m_s

    def move(self, drone: Drone, command_m_s: Array, step_s: float, chance: Array = None) -> Drone:
        position_m = drone.position_m + (drone.velocity_m_s + command_m_s) * (step_s / 2)
        acceleration = (command_m_s - drone.velocity_m_s) / step_s
        return Drone(position_m, command_m_s, acceleration, drone.integral_m_s2)


class ServeDevices:
    def __init__(self, scenario: ServeScenario, seed: int) -> None:
        self.names = scenario.users.names
        self._scenario = replace(scenario, airframe=_Flown())
        self._trace = trace(scenario, Draws.for_episodes(seed, [0]))
        first = next(self._trace)
        self._state = serve.start(scenario, first)
        self._total: SlotTotals | None = None
        self._played = 0
        self._heard = [True] * len(self.names)
        self._on_the_way = deque([self._snapshots(first)], scenario.reports.delay_slots + 1)

    def drafts(self, slot: int) -> list[Draft]:
        due = self._on_the_way[0]
        return [draft for draft, heard in zip(due, self._heard, strict=True) if heard]

    def play(self, user: str | None, start: Motion, end: Motion) -> None:
        position, velocity, reached = np.array([*start, end.velocity_m_s], np.float32)[:, None]
        state = self._state._replace(drone=at_rest(position)._replace(velocity_m_s=velocity))
        weights = np.array([[name == user for name in self.names]], np.float32)
        slot = next(self._trace)
        self._state, sums = serve.step(self._scenario, state, reached, weights, slot)
        self._total = add(self._total, sums)
        self._played += 1
        self._on_the_way.append(self._snapshots(slot))
        if slot.lost is not None:
            self._heard = (~slot.lost[0]).tolist()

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
