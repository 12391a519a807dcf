"""Flights as CSV: one table of figures, and a folder of time series for each flight."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from ground_station.analysis.comparison import FlightComparison
from ground_station.analysis.report import Reported
from ground_station.flight.history import BacklogSample, History, RelayDelay
from sim_bridge.scenario.layers import flatten
from sim_bridge.tables import write_csv
from uav_agent import records
from uav_agent.system.files import replacing

SUMMARY_FILE = "flights.csv"

Sheet = tuple[Sequence[str], Iterable[Iterable[object]]]


_GROUPS = ("flown", "predicted", "fleet_flown", "task_delay_s")  # each gives several columns


def tables(
    reported: Sequence[Reported], comparison: FlightComparison, folder: Path
) -> dict[Path, Sheet]:
    """Each file of the folder, with what it is to hold."""
    rows = [{"flight": each.name, **dict(flatten(each.summary))} for each in reported]
    for row, each in zip(rows, reported, strict=True):
        row["warnings"] = "; ".join(each.summary["warnings"])
    for key, values in comparison.differences.items():
        for row, value in zip(rows, values, strict=True):
            row[f"differs.{key}"] = value
    columns = list(dict.fromkeys(key for row in rows for key in row if key not in _GROUPS))
    files: dict[Path, Sheet] = {
        folder / SUMMARY_FILE: (columns, (map(row.get, columns) for row in rows))
    }
    for name, flight, _ in reported:
        files |= {folder / name / f"{k}.csv": sheet for k, sheet in sheets(flight.history).items()}
    return files


def write_tables(files: dict[Path, Sheet]) -> None:
    """No file is replaced until all have been written."""
    with ExitStack() as drafts:
        for path, (header, rows) in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_csv(drafts.enter_context(replacing(path)), header, rows)


def sheets(history: History) -> dict[str, Sheet]:
    tasks = ((b.time_s, b.name, delay_s) for b in history.tasks for delay_s in b.delays_s)
    delays = ((sums.time_s, history.delay_so_far_s(sums)) for sums in history.waiting)
    return {
        "vehicle": _as_logged(records.VehicleState, history.vehicle),
        "setpoints": _as_logged(records.Setpoint, history.setpoints),
        "decisions": _as_logged(records.Decision, history.decisions),
        "events": _as_logged(records.Event, history.events),
        "gaps": _as_logged(records.Gap, history.gaps),
        "phases": (["time_s", "phase"], ((s.time_s, s.phase) for s in history.phases)),
        "slots": (BacklogSample._fields, history.slots),
        "delays": (["time_s", "delay_s"], delays),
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
