"""Tracks in a table, whose columns and units are checked against how people can move."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sim_bridge.inputs import coordinates
from sim_bridge.inputs.fixes import FASTEST_M_S, Fixes, counted, is_fixed, steps_m
from sim_bridge.tables import read_table
from sim_bridge.tables.headings import Choices
from sim_bridge.tables.table import Clock, Table
from uav_agent.errors import InputError
from uav_agent.site import Anchor

_TIME = {
    "time_s": [
        *("timestamp", "datetime", "time", "t", "time_utc", "utc_time", "utc_t", "utc", "gps_time"),
        *("local_time", "lcl_time", "unix_time", "epoch", "elapsed", "elapsed_time", "date"),
    ]
}
_WHOSE = {
    "track": ["track_id", "trajectory_id", "trajectory", "trip_id", "trip"],
    "user": [
        "user_id",
        "person",
        "person_id",
        "participant",
        "walker",
        "subject",
        "agent_id",
        "vehicle_id",
    ],
    "device": ["device_id", "sensor", "sensor_id", "node", "node_id"],
}
_PERHAPS_WHOSE: dict[str, list[str]] = {"id": [], "name": []}  # or they number or name each point
_OPTIONAL = {"date": ["utc_d", "utc_date", "local_date", "lcl_date"]}
_OPTIONAL |= coordinates.POSITION_COLUMNS | _WHOSE | _PERHAPS_WHOSE
_FASTEST_DEG_S = 1e-3  # 110 m/s; as metres, far below any receiver's jitter
# Slower than this, a track may be timed in the next smaller unit.
_SLOWEST_M_S = {"s": FASTEST_M_S / 1000, "min": 0.4}
_FINER = [("milliseconds", "time_ms"), ("microseconds", "time_us")]
_RUNNING_M_S = 12.0
_APART_M = 20.0
_MOST_INTERLEAVED = 64


def read_csv(
    path: Path, data: bytes, anchor: Anchor | None, choices: Choices, notes: list[str]
) -> list[Fixes]:
    table = read_table(path, _TIME, _OPTIONAL, data=data, choices=choices)
    table, points, in_degrees = _with_fix(table, anchor, notes)
    dated = "date" in table and table.meanings["date"].heading != table.meanings["time_s"].heading
    clock = table.clock("time_s", "date" if dated else None)
    whole = Fixes("", clock.time_s, points, in_degrees)
    names = [table.texts(column) for column in _naming_columns(table, whole, notes)]
    rows_of = defaultdict(list, {} if names else {"": list(range(len(points)))})
    for row, name in enumerate(zip(*names, strict=True)):
        rows_of[" ".join(name)].append(row)
    found = [whole.only(np.array(rows))._replace(label=name) for name, rows in rows_of.items()]
    for fixes, rows in zip(found, rows_of.values(), strict=True):
        _check_order(table, rows, fixes)
        _check_units(table, rows[0], fixes.in_order(), clock)
    if len(found) > 1 and not in_degrees:
        coordinates.refuse_degrees_as_metres(table, points)
    return found


def _with_fix(
    table: Table, anchor: Anchor | None, notes: list[str]
) -> tuple[Table, NDArray[np.float64], bool]:
    """The rows that have a time and a position, their points, and whether those are degrees."""
    pair, rows = coordinates.position_columns(table), len(table.lines)
    lacking = table.blanks("time_s") | table.blanks(pair[0]) | table.blanks(pair[1])
    if lacking.all():
        raise InputError(f"{table.source} has no row with both a time and a position")
    if lacking.any():
        table = table.only(np.flatnonzero(~lacking).tolist())
    if pair == coordinates.METRES:
        points = coordinates.read_metres(table)
    else:
        points = coordinates.read_degrees(table)
        if fault := coordinates.find_fault(points, anchor):
            raise table.error(*fault)
        if (unfixed := coordinates.lacks_fix(points)).all():
            raise InputError(f"{table.source} has no fix: every row is at latitude 0, longitude 0")
        table, points = table.only(np.flatnonzero(~unfixed).tolist()), points[~unfixed]
    if len(points) < rows:
        notes.append(
            f"{table.source}: left out {counted(rows - len(points), 'row')} with no fix or no time"
        )
    return table, points, pair == coordinates.DEGREES


def _naming_columns(table: Table, whole: Fixes, notes: list[str]) -> list[str]:
    """Those that tell one track from another."""
    if "track" in table.choices.meanings(_TIME | _OPTIONAL):
        return ["track"] if "track" in table else []
    columns = [column for column in _WHOSE if column in table]
    if "track" in columns and _is_course(table, whole):
        columns.remove("track")
        notes.append(
            f"{table.source}: {table.heading('track')} is taken for a compass course. "
            f"If it names the tracks, {table.choices.cure('track', table.heading('track'))}"
        )
    for column in _PERHAPS_WHOSE:
        names = set(table.columns.get(column, [""]))
        repeats = len(names) <= len(table.lines) / 2 or not np.ptp(whole.time_s)
        if not columns and "" not in names and len(names) > 1 and repeats:
            columns.append(column)
            notes.append(
                f"{table.source}: {table.heading(column)} is taken to name {len(names)} tracks. "
                f"If it is all one, {table.choices.cure('track', '')}"
            )
    return columns


def _is_course(table: Table, whole: Fixes) -> bool:
    """GPS receivers call the direction of travel the track."""
    if table.meanings["track"].heading != "track":
        return False
    try:
        values = table.numbers("track", blanks=True)
    except InputError:
        return False
    values = values[np.isfinite(values)]
    if not len(values) or values.min() < -180 or values.max() > 360:
        return False
    if (values % 1).any():
        return True
    changes = np.diff(values)[np.diff(values) != 0]
    numbered = (changes == 1).all() and len(changes) < len(values) / 2
    return not numbered and bool((np.diff(whole.time_s) > 0).all()) and not _zigzags(whole)


def _zigzags(fixes: Fixes) -> bool:
    """Whether the points, in order of time, dart between places, as several people's would."""
    order = np.argsort(fixes.time_s, kind="stable")
    metres, time_s = fixes.metres[order], fixes.time_s[order]
    steps = steps_m(metres)
    fast = np.count_nonzero(steps > np.maximum(5, _RUNNING_M_S * np.diff(time_s)))
    darts, usual_m = fast >= max(2, len(steps) / 4), np.sort(steps)[len(steps) // 2 :][:1].sum()
    if not darts and (usual_m < _APART_M or len(steps) < 7):
        return False
    plane_m = metres @ (1, 1j)
    for n in range(2, min(_MOST_INTERLEAVED if darts else 3, len(metres) // 2) + 1):
        since_m = np.abs(plane_m[n:] - plane_m[:-n])  # from the point n before
        # A slow track that comes back to the very same points is a patrol, drawn by hand.
        if 2 * np.count_nonzero(since_m < usual_m / 2) > len(since_m) and (darts or since_m.any()):
            return True
    return False


def _check_order(table: Table, rows: list[int], fixes: Fixes) -> None:
    """Refuse the points of several people, or of several recordings, as one track."""
    steps_s = np.diff(fixes.time_s)
    cure = f"add a column track, or if there is one, {table.choices.cure('track', 'HEADING')}"
    if len(rows) > 1 and not steps_s.any() and np.ptp(fixes.points, axis=0).any():
        raise table.error(rows[1], f"every point has the same time. If each is a device, {cure}")
    if "track" not in table and "track" in table.choices.meanings(_TIME | _OPTIONAL):
        return  # the user says that it is one
    back = np.flatnonzero(steps_s < 0)
    if 0 < len(back) <= len(rows) / 3 and not is_fixed(metres := fixes.metres):
        order = np.argsort(fixes.time_s, kind="stable")
        within_m = np.delete(steps_m(metres), back).sum()
        if steps_m(metres[order]).sum() > 1.5 * within_m > 0 and _overlap(fixes.time_s, back[0]):
            raise table.error(
                rows[back[0] + 1], f"the time starts again. If this is another recording, {cure}"
            )
    if _zigzags(fixes):
        raise table.error(
            rows[1],
            f"the points dart from place to place. If they are several people's, {cure}; "
            "if one person's, give it 'track='",
        )


def _overlap(time_s: NDArray[np.float64], last: int) -> bool:
    """Whether the rows after `last` go back over most of the time of those before, or their own."""
    before, after = time_s[: last + 1], time_s[last + 1 :]
    shared_s = min(before.max(), after.max()) - max(before.min(), after.min())
    return bool(shared_s > min(np.ptp(before), np.ptp(after)) / 2)


def _travels(metres: NDArray[np.float64]) -> bool:
    """Far, or else steadily one way. A receiver at rest does neither."""
    net_m = steps_m(metres[[0, -1]])[0]
    return not is_fixed(metres) or (len(metres) > 3 and net_m > max(2, 0.9 * steps_m(metres).sum()))


def _check_units(table: Table, row: int, fixes: Fixes, clock: Clock) -> None:
    """Refuse a speed that shows a unit to be other than the one that was taken."""
    if len(fixes.time_s) < 2:
        return
    metres = fixes.metres
    speeds = np.sort(steps_m(metres) / np.diff(fixes.time_s))
    in_doubt = not (fixes.in_degrees or table.meanings["x_m"].told)
    creeps = 0 < speeds[-1] < _FASTEST_DEG_S and np.ptp(metres, axis=0).max() < 1
    if in_doubt and creeps and 1 < np.abs(metres).max() <= 180:
        raise coordinates.degrees_as_metres(table)
    usual_m_s, brisk_m_s = speeds[(len(speeds) - 1) // 2], speeds[(len(speeds) - 1) * 9 // 10]
    if clock.assumed and brisk_m_s < _SLOWEST_M_S[clock.assumed] and _travels(metres):
        taken, (other, name) = "hours and minutes", ("minutes and seconds", "time_s")
        if clock.assumed == "s":
            taken, (other, name) = "seconds", _FINER[int(brisk_m_s < _SLOWEST_M_S["s"] / 1000)]
        raise table.error(
            row,
            f"with {table.heading('time_s')} in {taken}, this track moves at "
            f"{brisk_m_s * 1000:.3g} mm/s. If it is in {other}, {table.cure(name, 'time_s')}; "
            f"for {taken}, give it 'time_{clock.assumed}={table.heading('time_s')}'",
        )
    if usual_m_s > FASTEST_M_S and clock.assumed == "s" and not table.meanings["time_s"].worth:
        raise table.error(
            row,
            f"with {table.heading('time_s')} in seconds, this track moves at {usual_m_s:,.0f} m/s. "
            f"If it is in minutes, {table.cure('time_min', 'time_s')}; for seconds, say time_s",
        )
    if usual_m_s > FASTEST_M_S and in_doubt and table.meanings["x_m"].worth is None:
        raise table.error(
            row,
            f"with positions in metres, this track moves at {usual_m_s:,.0f} m/s. Name their "
            "columns with the unit: x_cm and y_cm, say, or x_m and y_m",
        )
