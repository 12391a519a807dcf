"""`users.table`: devices that stand still, each with its name and perhaps its demand."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim_bridge.inputs import coordinates
from sim_bridge.inputs.maps.shapes import misplaced
from sim_bridge.tables import read_table
from sim_bridge.tables.cells import keyword
from sim_bridge.tables.headings import Choices
from sim_bridge.tables.table import Table
from uav_agent.errors import InputError
from uav_agent.net.wire import MAX_DEVICES
from uav_agent.site import Site

MOST_MBIT_S = 1e4
_LONGEST_NAME = 64  # in a snapshot
_NAME = {"name": ["device", "device_name", "device_id", "id"]}
_OPTIONAL = coordinates.POSITION_COLUMNS | {
    "demand_mbit_s": ["mbit_s", "mbps", "rate", "load", "mean", "mean_demand", "bitrate"],
    "deadline_s": [],
}
_OPTIONAL["demand_mbit_s"] += ["kbit_s", "kbps"]
_BESIDE_M = 500.0  # or the site's size, if that is more: how far outside its square one may be


class DeviceRows(NamedTuple):
    names: list[str]
    position_m: NDArray[np.float64]  # (K, 2)
    mbit_s: NDArray[np.float64]  # (K,): NaN where a row gives none


def read_devices(path: Path, columns: str | None, site: Site, notes: list[str]) -> DeviceRows:
    if not path.is_file():
        raise InputError(f"users.table: {path}: no such file")
    table = read_table(path, _NAME, _OPTIONAL, choices=Choices(columns, "users.columns"))
    if len(table.lines) > MAX_DEVICES:
        raise InputError(f"{path} has {len(table.lines):,} devices; the limit is {MAX_DEVICES}")
    if "deadline_s" in table and not table.blanks("deadline_s").all():
        notes.append(f"{path.name}: deadline_s has no effect: tasks have no deadlines")
    read = {meaning.heading for meaning in table.meanings.values()}
    if "demand_mbit_s" not in table and (
        rest := [h for h in table.headings if h and keyword(h) not in read]
    ):
        notes.append(
            f"{path.name} has no column mbit_s, so each device offers what [demand] gives; "
            f"not read: {', '.join(rest):.100}"
        )
    names = read_names(table, range(len(table.lines)), "device")
    for row, name in enumerate(names):
        if len(name) > _LONGEST_NAME:
            raise table.error(row, f"a device's name has at most {_LONGEST_NAME} characters")
    return DeviceRows(names, _positions_m(table, site, notes).round(2), _demands_mbit_s(table))


def read_names(table: Table, rows: range | list[int], kind: str) -> list[str]:
    """Each of these rows has one of its own."""
    names, lines = table.texts("name"), dict[str, int]()
    for row in rows:
        name = names[row]
        if not name or not name.replace("\u200d", "").isprintable():
            raise table.error(row, f"a {kind} needs a name on one line, not {name!r:.40}")
        if lines.setdefault(name, table.lines[row]) != table.lines[row]:
            raise table.error(row, f"the {kind} {name!r} is also on line {lines[name]}")
    return list(lines)


def positions_on_site(table: Table, site: Site) -> NDArray[np.float64]:
    """(N, 2) in the frame of a site that has an anchor, or from a table in metres."""
    anchor, reach_m = site.anchor, max(site.size_m, _BESIDE_M)
    degrees = None
    if anchor and coordinates.position_columns(table, metres_first=True) == coordinates.DEGREES:
        coordinates.read_positions(table, None)  # each is a place on Earth
        degrees = coordinates.read_degrees(table)
        position_m = coordinates.project(degrees, anchor)
    else:
        position_m = coordinates.read_metres(table)
        coordinates.refuse_degrees_as_metres(table, position_m)
    outside_m = np.hypot(*(position_m - position_m.clip(0, site.size_m)).T)
    for row in np.flatnonzero(outside_m > reach_m)[:1]:
        far = (
            f"{outside_m[row]:,.0f} m outside the site; x_m and y_m are from its south-west corner"
        )
        if anchor and degrees is not None:
            far = misplaced(degrees[row : row + 1], anchor, site.anchored_by)
        raise table.error(row, f"{table.texts('name')[row]!r:.40} is {far}")
    return position_m


def _positions_m(table: Table, site: Site, notes: list[str]) -> NDArray[np.float64]:
    if site.anchor or coordinates.position_columns(table, metres_first=True) == coordinates.METRES:
        return positions_on_site(table, site)
    position_m = coordinates.read_positions(table, None).metres
    if (span_m := position_m.max()) > site.size_m:
        raise InputError(
            f"{table.source}: its devices span {span_m:,.0f} m, on a site of {site.size_m:g} m; "
            "check their coordinates, raise site.size_m, or give site.area"
        )
    notes.append(
        f"{Path(table.source).name}: the site has no anchor, so the devices are centred on it"
    )
    centred_m: NDArray[np.float64] = position_m + (site.size_m - position_m.max(axis=0)) / 2
    return centred_m


def _demands_mbit_s(table: Table) -> NDArray[np.float64]:
    if "demand_mbit_s" not in table:
        return np.full(len(table.lines), np.nan)
    mbit_s = table.numbers("demand_mbit_s", blanks=True)
    if table.meanings["demand_mbit_s"].heading in ("kbits", "kbps"):
        mbit_s /= 1000
    for row in np.flatnonzero((mbit_s < 0) | (mbit_s > MOST_MBIT_S))[:1]:
        hint = f"; if that is in bit/s, write {mbit_s[row] / 1e6:g}" if mbit_s[row] > 0 else ""
        raise table.error(
            row, f"mbit_s must be from 0 to {MOST_MBIT_S:g}, not {mbit_s[row]:g}{hint}"
        )
    return mbit_s
