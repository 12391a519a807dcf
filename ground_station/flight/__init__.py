"""A recorded flight, and its figures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ground_station.flight.history import History
from ground_station.flight.summary import Metrics, Summary, defined, task_figures
from ground_station.flight.surroundings import keeping_inside
from sim_bridge.missions import find_mission
from sim_bridge.missions.interface import Mission
from sim_bridge.scenario import scenario_from_dict
from uav_agent.errors import InputError
from uav_agent.log.mcap_file import read_entries
from uav_agent.records import Header, VehicleState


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
        """Whether every device was one of the fleet's, so that the simulator can predict it."""
        return bool(self.history.fleet and self.history.totals and self.history.totals.simulated)

    @property
    def slots(self) -> int:
        """The span of the service's figures."""
        return self.history.totals.slots if self.history.totals else 0

    @property
    def predicted(self) -> Metrics | None:
        """None unless the prediction is of the same slots as the flown figures."""
        prediction, fleet = self.history.prediction, self.history.fleet
        if prediction and fleet and (prediction.slots or fleet.slots) == self.slots:
            return defined(prediction.metrics)
        return None

    def summary(self) -> Summary:
        history, header, fleet = self.history, self.header, self.history.fleet
        service_s, energy_j = self._service()
        status = history.own_statuses[-1] if history.own_statuses else None
        first, last = history.own_vehicle or (None, None)
        logged_j = last.energy_j if last else 0.0
        return Summary(
            log=str(self.path),
            scenario=str(header.scenario.get("name", "")),
            policy=header.policy,
            autopilot=header.autopilot,
            seed=fleet.seed if fleet else None,
            outcome=history.outcome,
            warnings=history.warnings,
            planned_s=self._seconds(header.slots),
            agent_service_s=max(service_s, self._seconds(history.agent_slots)),
            energy_source=header.energy_source,
            service_s=service_s,
            flown=self._flown(energy_j / service_s if service_s else None),
            predicted=self.predicted,
            energy_j=energy_j,
            tick_p99_ms=self._tick_p99_ms(),
            late_slot_fraction=self._late_slot_fraction(),
            fleet_s=self._seconds(fleet.slots) if fleet else None,
            fleet_flown=defined(fleet.metrics) if fleet else None,
            logged_s=round(max(0.0, last.time_s - header.time_s), 3) if last else 0.0,
            logged_energy_j=logged_j,
            flight_energy_j=logged_j if _is_down(first) and _is_down(last) else None,
            missed_ticks=status.missed_ticks if status else 0,
            rejected_messages=status.rejected_messages if status else 0,
            task_delay_s=task_figures(batch.delays_s for batch in history.tasks),
            failed_tasks=history.failed_tasks.total(),
            untimed_tasks=history.untimed_tasks.total(),
            gaps=len(history.gaps),
            missing_records=sum(gap.records for gap in history.gaps),
        )

    def _seconds(self, slots: int) -> float:
        return round(slots * self.header.slot_s, 6)

    def _service(self) -> tuple[float, float]:
        """The seconds and the joules spent in service."""
        if totals := self.history.totals:
            return self._seconds(totals.slots), totals.energy_j
        start_s, end_s = self.history.service_s or (0.0, -1.0)
        during = [state for state in self.history.vehicle if start_s <= state.time_s <= end_s]
        if not during:
            return 0.0, 0.0
        return during[-1].time_s - during[0].time_s, during[-1].energy_j - during[0].energy_j

    def _flown(self, power_w: float | None) -> Metrics | None:
        """The metrics, or None if the service never began."""
        history = self.history
        if power_w is None:
            return None
        # The devices' own account has what their reports lack: an objective's own terms.
        flown = history.fleet_metrics.get(self.slots) if self.simulated else None
        if not flown:
            try:
                scenario = scenario_from_dict(self.header.scenario, stand_ins=True)
            except InputError as error:
                raise InputError(f"{self.path}: {error}") from None
            flown = self.mission.flown_metrics(scenario, history)
        # The agent's energy may be a sensor's or the HIL rotors'. The fleet has only the curve.
        return defined(flown and flown | {"power_w": power_w} | self._keeping_inside())

    def _keeping_inside(self) -> dict[str, float]:
        """Of the service, from the drone's own states and setpoints."""
        history, (start_s, end_s) = self.history, self.history.service_s or (0.0, -1.0)
        if not self.header.outline_m:  # an older log, which does not say when the limiter acted
            return {}
        states = [state for state in history.vehicle if start_s <= state.time_s <= end_s]
        setpoints = [each for each in history.setpoints if start_s <= each.time_s < end_s]
        return keeping_inside(self.header, history.buildings, states, setpoints)

    def _tick_p99_ms(self) -> float | None:
        history = self.history
        if history.ending and history.agent_slots == self.slots:
            return history.ending.tick_p99_ms
        start_s, end_s = history.service_s or (0.0, -1.0)
        latencies_ms = [s.latency_ms for s in history.setpoints if start_s <= s.time_s <= end_s]
        return float(np.percentile(latencies_ms, 99)) if latencies_ms else None

    def _late_slot_fraction(self) -> float | None:
        within = (s for s in reversed(self.history.own_statuses) if 0 < s.slots <= self.slots)
        return next((status.late_slots / status.slots for status in within), None)


def _is_down(state: VehicleState | None) -> bool:
    """Disarmed, or at rest on the ground and about to be."""
    return state is not None and (
        not state.armed
        or max(map(abs, (state.z_m, state.vz_m_s, state.vx_m_s, state.vy_m_s))) < 0.1
    )


def read_flight(path: Path, slots: int | None = None) -> Flight:
    """With `slots`, the service's figures are of at most so many of its first slots."""
    history = History(slots)
    for entry in read_entries(path):
        history.add(entry)
    if history.header is None:
        raise InputError(f"{path} holds no flight: no agent's header was recorded in it")
    if slots is None and (shared := history.shared_slots) is not None:
        return read_flight(path, shared)
    return Flight(path, history.header, history)
