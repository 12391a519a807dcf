"""A recorded flight, and its figures."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from ground_station.flight.history import History
from sim_bridge.missions import find_mission
from sim_bridge.missions.interface import Mission
from sim_bridge.scenario import scenario_from_dict
from uav_agent.errors import InputError
from uav_agent.log.mcap_file import read_entries
from uav_agent.records import EnergySource, Header


class TaskFigures(TypedDict):
    count: int
    mean: float
    p50: float
    p90: float
    p95: float
    p99: float
    max: float


class Summary(TypedDict):
    """The JSON of `fly`, and of each flight in `report`. docs/logs.md explains each key."""

    log: str
    scenario: str
    policy: str
    autopilot: str
    outcome: str
    flown: dict[str, float] | None
    predicted: dict[str, float] | None
    service_s: float
    energy_j: float
    flight_energy_j: float
    energy_source: EnergySource
    tick_p99_ms: float | None
    late_slot_fraction: float | None
    missed_ticks: int
    rejected_messages: int
    task_delay_s: TaskFigures | None
    gaps: int
    missing_records: int


def task_figures(batches: Iterable[list[float]]) -> TaskFigures | None:
    delays_s = np.fromiter(chain.from_iterable(batches), float)
    if not delays_s.size:
        return None
    p50, p90, p95, p99, most = np.percentile(delays_s, [50, 90, 95, 99, 100]).tolist()
    mean = float(delays_s.mean())
    return TaskFigures(count=delays_s.size, mean=mean, p50=p50, p90=p90, p95=p95, p99=p99, max=most)


@dataclass(frozen=True)
class Flight:
    path: Path
    header: Header
    history: History

    @property
    def mission(self) -> Mission[Any]:
        return find_mission(self.header.mission)

    @property
    def simulated(self) -> bool:
        """Whether every device was one of the fleet's, so that its own account is the whole."""
        fleet, totals = self.history.fleet, self.history.totals
        if fleet is None:
            return False
        if totals:
            return totals.simulated
        users = {int(number) for scene in self.history.scenes for number in scene.users[:, 0]}
        return users <= {self.history.names.get(name) for name in fleet.names}

    def summary(self) -> Summary:
        history, status = self.history, self.history.final_status
        service_s, energy_j = self._service()
        return Summary(
            log=str(self.path),
            scenario=str(self.header.scenario.get("name", "")),
            policy=self.header.policy,
            autopilot=self.header.autopilot,
            outcome=history.outcome,
            flown=self._flown(energy_j / service_s if service_s else None),
            predicted=(history.prediction.metrics or None) if history.prediction else None,
            service_s=service_s,
            energy_j=energy_j,
            flight_energy_j=history.flight_energy_j,
            energy_source=self.header.energy_source,
            tick_p99_ms=self._tick_p99_ms(),
            late_slot_fraction=(
                status.late_slots / status.slots if status and status.slots else None
            ),
            missed_ticks=status.missed_ticks if status else 0,
            rejected_messages=status.rejected_messages if status else 0,
            task_delay_s=task_figures(batch.delays_s for batch in history.tasks),
            gaps=len(history.gaps),
            missing_records=sum(gap.records for gap in history.gaps),
        )

    def _service(self) -> tuple[float, float]:
        """The seconds and the joules spent in service."""
        if totals := self.history.totals:
            return round(totals.slots * self.header.slot_s, 6), totals.energy_j
        start_s, end_s = self.history.service_s or (0.0, -1.0)
        during = [state for state in self.history.vehicle if start_s <= state.time_s <= end_s]
        if not during:
            return 0.0, 0.0
        return during[-1].time_s - during[0].time_s, during[-1].energy_j - during[0].energy_j

    def _flown(self, power_w: float | None) -> dict[str, float] | None:
        """The metrics, or None if the service never began."""
        history = self.history
        agents_power = {} if power_w is None else {"power_w": power_w}
        if self.simulated and history.fleet and history.fleet.slots and history.fleet.metrics:
            # The agent's energy may be a sensor's or the HIL rotors'. The fleet has only the curve.
            whole = history.totals is not None and history.totals.slots >= history.fleet.slots
            measured = self.header.energy_source == "measured"
            return history.fleet.metrics | (agents_power if whole or measured else {})
        if not (history.slots or history.totals):
            return None
        try:
            scenario = scenario_from_dict(self.header.scenario, stand_ins=True)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        flown = self.mission.flown_metrics(scenario, history)
        return flown and flown | agents_power

    def _tick_p99_ms(self) -> float | None:
        if self.history.ending:
            return self.history.ending.tick_p99_ms
        latencies_ms = [setpoint.latency_ms for setpoint in self.history.setpoints]
        return float(np.percentile(latencies_ms, 99)) if latencies_ms else None


def read_flight(path: Path) -> Flight:
    history = History()
    for entry in read_entries(path):
        history.add(entry)
    if history.header is None:
        raise InputError(f"{path} holds no flight: no agent's header was recorded in it")
    return Flight(path, history.header, history)
