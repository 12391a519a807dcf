"""A flight's records, sorted by kind and cut down to what figures and pages need."""

import math
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ground_station.flight.surroundings import flown_buildings
from uav_agent import records
from uav_agent.log.entries import Entry, GapFinder, to_record
from uav_agent.site import Building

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
    simulated_slots: int | None = None  # if every device was

    def delay_since_s(self, before: DelayIntegrals) -> float | None:
        admitted_mbit = self.admitted_mbit - before.admitted_mbit
        held_mbit_s = self.held_mbit_s - before.held_mbit_s
        return held_mbit_s / admitted_mbit if admitted_mbit > 0 else None


NO_WAITING = DelayIntegrals(0.0, 0.0, 0.0)


class RelayDelay(NamedTuple):
    time_s: float
    mean_s: float
    worst_s: float


class History:
    """Grows by one entry at a time, so that a log and a live flight are read alike.

    An agent that is restarted in flight adds what it sees. The header, the sums and the ending
    stay those of the agent that flew. Totals and plans past `most_slots` reach no figure.
    """

    def __init__(self, most_slots: int | None = None) -> None:
        self.header: records.Header | None = None
        self.ending: records.Ending | None = None
        self.totals: records.Totals | None = None
        self.agent_slots = 0  # for which the agent has totals, even past `most_slots`
        # Of the agent that flew: its statuses, and its first and last state of the vehicle.
        self.own_statuses: list[records.Status] = []
        self.own_vehicle: tuple[records.VehicleState, records.VehicleState] | None = None
        self.fleet: records.FleetState | None = None
        self.fleet_metrics: dict[int, dict[str, float]] = {}  # by the number of slots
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
        self.failed_tasks, self.untimed_tasks = Counter[str](), Counter[str]()  # by device
        self.events: list[records.Event] = []
        self.gaps: list[records.Gap] = []
        self.slots: list[BacklogSample] = []
        self.fleet_slots: list[BacklogSample] = []
        self.scenes: list[Scene] = []
        self.waiting: list[DelayIntegrals] = []
        self.relay_delays: list[RelayDelay] = []
        self.planned_delays_s: list[list[float]] = []  # each user's delay, for each of those
        self._most_slots = math.inf if most_slots is None else most_slots
        self._counters: list[float] = []
        self._counted_slots = 0  # those of the last totals in which a device's counter rose
        self._in_service: list[BacklogSample] = []  # `slots` of the agent that flew
        self._session = ""
        self._warnings: dict[str, Counter[str]] = defaultdict(Counter)  # by session
        self._buildings: dict[tuple[str, int | None], tuple[Building, ...]] = {}
        self._gap_finder = GapFinder()

    def add(self, entry: Entry) -> None:
        for item in (self._gap_finder.before(entry), entry):
            if item and (record := to_record(item)):
                with suppress(ValueError, IndexError):  # its lists disagree in length
                    self._add_record(record, entry.session)

    def _add_record(self, record: records.Record, session: str) -> None:
        slots = len(self.slots)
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
        if isinstance(record, records.Event) and record.level != "info":
            self._warnings[session][record.text] += 1
        if session == self._session:
            self._in_service += self.slots[slots:]
            self._add_result(record)

    def _keep(self, record: records.Record) -> None:
        match record:
            case records.Setpoint():
                self.setpoints.append(record)
            case records.Decision():
                self.decisions.append(record)
            case records.TaskDelays():
                self.tasks += [record] if record.delays_s else []
                self.failed_tasks[record.name] += record.failed
                self.untimed_tasks[record.name] += record.untimed
            case records.Event():
                self.events.append(record)
            case records.Gap():
                self.gaps.append(record)
            case records.Prediction():
                self.prediction = record

    def _add_result(self, record: records.Record) -> None:
        match record:
            case records.VehicleState():
                self.own_vehicle = (self.own_vehicle or (record,))[0], record
            case records.Status():
                self.own_statuses.append(record)
            case records.Ending():
                self.ending = record
                if self.header and record.energy_source:
                    self.header = replace(self.header, energy_source=record.energy_source)
            case records.Plan(slot=int(slot)) if slot <= self._most_slots:
                self._count_plan(record)
            case records.Totals():
                self.agent_slots = record.slots
                if record.slots <= self._most_slots:
                    self._add_totals(record)

    def _add_totals(self, totals: records.Totals) -> None:
        columns = totals.held_mbit_s, totals.offered_mbit, totals.dropped_mbit, totals.sent_mbit
        sums = np.array(columns).reshape(4, len(totals.names)).sum(axis=1)
        held, offered, dropped, _ = sums.tolist()
        held += totals.server_held_mbit_s
        slots = totals.slots if totals.simulated else None
        self.waiting.append(DelayIntegrals(totals.time_s, held, offered - dropped, slots))
        if self.totals and sums.tolist() != self._counters:
            self._counted_slots = totals.slots
        self.totals, self._counters = totals, sums.tolist()

    def _add_header(self, header: records.Header, session: str) -> None:
        if self.header:
            text = "The agent was restarted"
            self.events.append(records.Event(time_s=header.time_s, level="warning", text=text))
        if not (self.header and (self.setpoints or self.totals)):
            self.header, self._session, self.ending, self.own_vehicle = header, session, None, None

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
            self.slots.append(BacklogSample(plan.time_s, plan.slot, float(users[:, 3].sum()), None))

    def _count_plan(self, plan: records.Plan) -> None:
        self.last_plan = plan
        if plan.delays_s:
            mean_s = sum(plan.delays_s) / len(plan.delays_s)
            self.relay_delays.append(RelayDelay(plan.time_s, mean_s, max(plan.delays_s)))
            self.planned_delays_s.append(plan.delays_s)

    def _add_fleet(self, state: records.FleetState) -> None:
        if state.slots > (self.fleet.slots if self.fleet else 0):
            self.fleet_slots.append(
                BacklogSample(state.time_s, state.slots, sum(state.backlog_mbit), None)
            )
        self.fleet, self.fleet_metrics[state.slots] = state, state.metrics

    def _numbered(self, names: list[str], rows: list[list[float]]) -> NDArray[np.float32]:
        numbers = [self.names.setdefault(name, len(self.names)) for name in names]
        table = np.empty((len(names), 4), np.float32)
        values = np.fromiter(chain.from_iterable(map(itemgetter(0, 1, 2), rows)), np.float32)
        table[:, 0], table[:, 1:] = numbers, values.reshape(len(names), 3)
        return table

    @property
    def buildings(self) -> tuple[Building, ...]:
        known = self._session, self.fleet.seed if self.fleet else None
        if self.header and known not in self._buildings:
            self._buildings[known] = flown_buildings(self.header, known[1])
        return self._buildings.get(known, ())

    @property
    def warnings(self) -> list[str]:
        """Each warning and error of the agent that flew, once, in order."""
        counts = self._warnings[self._session]
        return [text + f" ({count:,} times)" * (count > 1) for text, count in counts.items()]

    @property
    def outcome(self) -> str:
        return self.ending.outcome if self.ending else NO_ENDING

    @property
    def shared_slots(self) -> int | None:
        """If some records of the service go on after others stop: the slots that all cover."""
        totals, fleet, plan = self.totals, self.fleet, self.last_plan
        if totals is None:
            return None
        # The fleet's account also stops if only the station failed. Then its counters go on.
        if totals.simulated and self._counted_slots < totals.slots:
            if fleet and fleet.slots < totals.slots:
                return fleet.slots
            serving = [status for status in self.own_statuses if status.slots < totals.slots]
            if not fleet and self._counted_slots and serving and not serving[-1].devices:
                return self._counted_slots - 1
        return totals.slots if plan and (plan.slot or 0) > totals.slots else None

    @property
    def service_s(self) -> tuple[float, float] | None:
        """When the span of the service's figures began and ended, on the vehicle's clock."""
        if not (self._in_service and self.header):
            return None
        first, last = self._in_service[0], self.totals or self._in_service[-1]
        return first.time_s - first.slot * self.header.slot_s, last.time_s

    def delay_so_far_s(self, sums: DelayIntegrals) -> float | None:
        """As the flight's figure is: by the devices' own account, if that has the same slots."""
        own = self.fleet_metrics.get(sums.simulated_slots or -1, {})
        return own.get("delay_s", sums.delay_since_s(NO_WAITING))
