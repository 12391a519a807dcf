"""Flights as CSV: one table of figures, and a folder of time series for each flight."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from ground_station.analysis.report import Reported
from ground_station.flight.history import BacklogSample, History, RelayDelay
from sim_bridge.scenario.layers import flatten
from sim_bridge.tables import write_csv
from uav_agent import records

SUMMARY_FILE = "flights.csv"

Sheet = tuple[Sequence[str], Iterable[Iterable[object]]]


def write_tables(reported: Sequence[Reported], folder: Path) -> None:
    rows = [{"flight": each.name, **dict(flatten(each.summary))} for each in reported]
    columns = list(dict.fromkeys(key for row in rows for key in row if row[key] is not None))
    write_csv(folder / SUMMARY_FILE, columns, (map(row.get, columns) for row in rows))
    for name, flight, _ in reported:
        (folder / name).mkdir(exist_ok=True)
        for table, (header, lines) in sheets(flight.history).items():
            write_csv(folder / name / f"{table}.csv", header, lines)


def sheets(history: History) -> dict[str, Sheet]:
    tasks = ((b.time_s, b.name, delay_s) for b in history.tasks for delay_s in b.delays_s)
    return {
        "vehicle": _as_logged(records.VehicleState, history.vehicle),
        "setpoints": _as_logged(records.Setpoint, history.setpoints),
        "decisions": _as_logged(records.Decision, history.decisions),
        "events": _as_logged(records.Event, history.events),
        "gaps": _as_logged(records.Gap, history.gaps),
        "phases": (["time_s", "phase"], ((s.time_s, s.phase) for s in history.phases)),
        "slots": (BacklogSample._fields, history.slots),
        "relay_delays": (RelayDelay._fields, history.relay_delays),
        "users": (["time_s", "name", "x_m", "y_m", "backlog_mbit", "server"], _users(history)),
        "tasks": (["time_s", "name", "delay_s"], tasks),
    }


def _as_logged(kind: type[records.Record], rows: Iterable[records.Record]) -> Sheet:
    return kind.__struct_fields__, map(msgspec.structs.astuple, rows)


def _users(history: History) -> Iterator[tuple[object, ...]]:
    names = list(history.names)
    for scene in history.scenes:
        servers = dict(enumerate(names[int(number)] for number in scene.servers[:, 0]))
        matched = {user: servers.get(server) for user, server in enumerate(scene.matching)}
        for user, (number, *values) in enumerate(scene.users.astype(float).round(4).tolist()):
            yield scene.time_s, names[int(number)], *values, matched.get(user)
