"""A user's own site: the CSV file of users and servers that `uavmec place` reads."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim_bridge.inputs import coordinates
from sim_bridge.inputs.maps.device_table import positions_on_site, read_names
from sim_bridge.missions.relay.scenario import CAPACITY_RANGE_MBIT_S, MAX_SERVERS, TASK_RANGE_MBIT
from sim_bridge.physics.arrays import Array
from sim_bridge.tables import read_table
from sim_bridge.tables.cells import keyword
from sim_bridge.tables.headings import Choices
from sim_bridge.tables.table import Table
from uav_agent.errors import InputError, option
from uav_agent.net.wire import MAX_DEVICES
from uav_agent.site import Anchor, Site

MAX_SPAN_M = 50_000
_NO_MAP = Site()
_COLUMNS = {"name": [], "kind": ["type"], "task_mbit": [], "capacity_mbit_s": []}


class SiteFile(NamedTuple):
    user_names: list[str]
    server_names: list[str]
    users: Array  # (K, 3): x, y, Mbit
    servers: Array  # (S, 3): x, y, Mbit/s
    origin: Anchor | None  # of x and y, if the file gave degrees


def read_site(path: Path, site: Site = _NO_MAP, columns: str | None = None) -> SiteFile:
    """On a site with a map, its rows must be on or beside the site."""
    choices = Choices(columns, option("columns"))
    table = read_table(path, _COLUMNS, coordinates.POSITION_COLUMNS, choices=choices)
    if len(table.lines) > MAX_DEVICES + MAX_SERVERS:
        raise InputError(
            f"{path} is over the limit of {MAX_DEVICES} users and {MAX_SERVERS} servers"
        )
    for row, kind in enumerate(table.texts("kind")):
        if keyword(kind) not in ("user", "server"):
            raise table.error(row, f"kind must be user or server, not {kind!r:.40}")
    if site.map.boundary_m or site.map.buildings:
        position_m, origin = positions_on_site(table, site), site.anchor
    else:
        position_m, origin = coordinates.read_positions(table, site.anchor)
        _check_spread(table, position_m, in_metres=origin is None)
    user_names, users = _of_kind(
        table, position_m, "user", "task_mbit", TASK_RANGE_MBIT, MAX_DEVICES
    )
    server_names, servers = _of_kind(
        table, position_m, "server", "capacity_mbit_s", CAPACITY_RANGE_MBIT_S, MAX_SERVERS
    )
    return SiteFile(user_names, server_names, users, servers, origin)


def _check_spread(table: Table, position_m: Array, in_metres: bool) -> None:
    span_m = np.ptp(position_m, axis=0).max()
    if in_metres:
        coordinates.refuse_degrees_as_metres(table, position_m)
    if span_m > MAX_SPAN_M:
        away_m = np.abs(position_m - np.median(position_m, axis=0)).max(axis=1)
        raise table.error(
            away_m.argmax(),
            f"this is {away_m.max() / 1000:.4g} km from the rest, and a site spans at most "
            f"{MAX_SPAN_M // 1000} km; check its unit, and the order of its coordinates",
        )


def _of_kind(
    table: Table,
    position_m: Array,
    kind: str,
    column: str,
    allowed: tuple[float, float],
    limit: int,
) -> tuple[list[str], Array]:
    rows = [row for row, text in enumerate(table.texts("kind")) if keyword(text) == kind]
    if not 1 <= len(rows) <= limit:
        raise InputError(f"{table.source} has {len(rows)} {kind}s; it needs 1 to {limit}")
    amounts, names = table.numbers(column, blanks=True), read_names(table, rows, kind)
    for row, name, amount in zip(rows, names, amounts[rows], strict=True):
        if np.isnan(amount):
            raise table.error(row, f"the {kind} {name!r} needs its {column}")
        if not allowed[0] <= amount <= allowed[1]:
            hint = f"; if that is in bits, write {amount / 1e6:g}" if amount > allowed[1] else ""
            raise table.error(
                row, f"{column} must be from {allowed[0]:g} to {allowed[1]:g}, not {amount:g}{hint}"
            )
    return names, np.column_stack([position_m[rows], amounts[rows]])
