"""A flight's records, sorted by kind and cut down to what figures and pages need."""

from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from uav_agent import records
from uav_agent.log.entries import Entry, GapFinder, to_record

SCENE_PERIOD_S = 0.5
NO_ENDING = "the agent's records stop before the flight's end"


class BacklogSample(NamedTuple):
    time_s: float
    slot: int
    backlog_mbit: float  # of all queues, as the agent saw them
    onboard_mbit: float | None  # None in a relay


class Scene(NamedTuple):
    """Where everyone was. Rows are a name's number, x, y, and Mbit (for a server, Mbit/s)."""

    time_s: float
    users: NDArray[np.float32]
    servers: NDArray[np.float32]
    matching: list[int]
    target_m: list[float]


class DelayIntegrals(NamedTuple):
    """The sums behind Little's law, over the service so far."""

    time_s: float
    held_mbit_s: float
    admitted_mbit: float


class RelayDelay(NamedTuple):
    time_s: float
    mean_s: float
    worst_s: float


class History:
    """Grows by one entry at a time, so that a log and a live flight are read alike.

    An agent that is restarted in flight adds what it sees. The header, the sums and the ending
    stay those of the agent that flew.
    """

    def __init__(self) -> None:
        self.header: records.Header | None = None
        self.ending: records.Ending | None = None
        self.totals: records.Totals | None = None
        self.final_status: records.Status | None = None
        self.fleet: records.FleetState | None = None
        self.last_plan: records.Plan | None = None  # in service
        self.prediction: records.Prediction | None = None
        self.names: dict[str, int] = {}  # of users and servers, each with its number
        self.vehicle: list[records.VehicleState] = []
        self.modes: list[records.VehicleState] = []  # at each change
        self.statuses: list[records.Status] = []
        self.phases: list[records.Status] = []  # at each change
        self.setpoints: list[records.Setpoint] = []
        self.decisions: list[records.Decision] = []
        self.tasks: list[records.TaskDelays] = []
        self.events: list[records.Event] = []
        self.gaps: list[records.Gap] = []
        self.slots: list[BacklogSample] = []
        self.fleet_slots: list[BacklogSample] = []
        self.scenes: list[Scene] = []
        self.waiting: list[DelayIntegrals] = []
        self.relay_delays: list[RelayDelay] = []
        self.planned_delays_s: list[list[float]] = []  # each user's delay, for each of those
        self.flight_energy_j = 0.0
        self._session = ""
        self._gap_finder = GapFinder()

    def add(self, entry: Entry) -> None:
        for item in (self._gap_finder.before(entry), entry):
            if item and (record := to_record(item)):
                with suppress(ValueError, IndexError):  # its lists disagree in length
                    self._add_record(record, entry.session)

    def _add_record(self, record: records.Record, session: str) -> None:
        match record:
            case records.Header():
                self._add_header(record, session)
            case records.VehicleState():
                self._add_vehicle(record)
            case records.Status():
                self._add_status(record)
            case records.Observation():
                self._add_observation(record)
            case records.Plan():
                self._add_plan(record)
            case records.FleetState():
                self._add_fleet(record)
            case _:
                self._keep(record)
        if session == self._session:
            self._add_result(record)

    def _keep(self, record: records.Record) -> None:
        match record:
            case records.Setpoint():
                self.setpoints.append(record)
            case records.Decision():
                self.decisions.append(record)
            case records.TaskDelays() if record.delays_s:
                self.tasks.append(record)
            case records.Event():
                self.events.append(record)
            case records.Gap():
                self.gaps.append(record)
            case records.Prediction():
                self.prediction = record

    def _add_result(self, record: records.Record) -> None:
        match record:
            case records.VehicleState():
                self.flight_energy_j = record.energy_j
            case records.Status():
                self.final_status = record
            case records.Ending():
                self.ending = record
                if self.header and record.energy_source:
                    self.header = replace(self.header, energy_source=record.energy_source)
            case records.Totals():
                sums = np.array(
                    [record.held_mbit_s, record.offered_mbit, record.dropped_mbit, record.sent_mbit]
                )
                held, offered, dropped, _ = sums.reshape(4, len(record.names)).sum(axis=1).tolist()
                held += record.server_held_mbit_s
                self.waiting.append(DelayIntegrals(record.time_s, held, offered - dropped))
                self.totals = record

    def _add_header(self, header: records.Header, session: str) -> None:
        if self.header:
            text = "The agent was restarted"
            self.events.append(records.Event(time_s=header.time_s, level="warning", text=text))
        if not (self.header and self.setpoints):
            self.header, self._session, self.ending = header, session, None

    def _add_vehicle(self, state: records.VehicleState) -> None:
        self.vehicle.append(state)
        last = self.modes[-1] if self.modes else None
        if last is None or (last.mode, last.armed) != (state.mode, state.armed):
            self.modes.append(state)

    def _add_status(self, status: records.Status) -> None:
        self.statuses.append(status)
        if not self.phases or self.phases[-1].phase != status.phase:
            self.phases.append(status)

    def _add_observation(self, seen: records.Observation) -> None:
        onboard_mbit = seen.uav[4]
        backlog_mbit = sum(map(itemgetter(2), seen.users)) + onboard_mbit
        self.slots.append(BacklogSample(seen.time_s, seen.slot, backlog_mbit, onboard_mbit))
        if not self.scenes or abs(seen.time_s - self.scenes[-1].time_s) > SCENE_PERIOD_S - 0.02:
            users = self._numbered(seen.names, seen.users)
            self.scenes.append(Scene(seen.time_s, users, users[:0], [], []))

    def _add_plan(self, plan: records.Plan) -> None:
        users = self._numbered(plan.user_names, plan.users)
        servers = self._numbered(plan.server_names, plan.servers)
        self.scenes.append(Scene(plan.time_s, users, servers, plan.matching, plan.position_m))
        if plan.slot is not None:
            self.last_plan = plan
            self.slots.append(BacklogSample(plan.time_s, plan.slot, float(users[:, 3].sum()), None))
            if plan.delays_s:
                mean_s = sum(plan.delays_s) / len(plan.delays_s)
                self.relay_delays.append(RelayDelay(plan.time_s, mean_s, max(plan.delays_s)))
                self.planned_delays_s.append(plan.delays_s)

    def _add_fleet(self, state: records.FleetState) -> None:
        if state.slots > (self.fleet.slots if self.fleet else 0):
            self.fleet_slots.append(
                BacklogSample(state.time_s, state.slots, sum(state.backlog_mbit), None)
            )
        self.fleet = state

    def _numbered(self, names: list[str], rows: list[list[float]]) -> NDArray[np.float32]:
        numbers = [self.names.setdefault(name, len(self.names)) for name in names]
        table = np.empty((len(names), 4), np.float32)
        values = np.fromiter(chain.from_iterable(map(itemgetter(0, 1, 2), rows)), np.float32)
        table[:, 0], table[:, 1:] = numbers, values.reshape(len(names), 3)
        return table

    @property
    def outcome(self) -> str:
        return self.ending.outcome if self.ending else NO_ENDING

    @property
    def service_s(self) -> tuple[float, float] | None:
        """When the service began and ended, on the vehicle's clock."""
        if not self.slots:
            return None
        last_s = max(self.slots[-1].time_s, self.totals.time_s if self.totals else 0)
        return self.slots[0].time_s, last_s
