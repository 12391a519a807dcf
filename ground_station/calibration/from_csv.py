"""A flight as a table: each row holds the velocity at a time, and the command sent then."""

from pathlib import Path

import numpy as np

from ground_station.calibration.recording import (
    Floats,
    Recording,
    VelocitySeries,
    power_samples,
    segments,
)
from sim_bridge.tables import read_table
from sim_bridge.tables.headings import Choices
from sim_bridge.tables.table import Table
from uav_agent.errors import InputError, option

_REQUIRED = {
    "t_s": ["time", "t", "timestamp"],
    "cmd_east_m_s": ["command_east"],
    "cmd_north_m_s": ["command_north"],
    "v_east_m_s": ["velocity_east"],
    "v_north_m_s": ["velocity_north"],
}
_OPTIONAL: dict[str, list[str]] = {"power_w": [], "voltage_v": [], "current_a": [], "date": []}
# No multirotor's usual value is above these. A larger one is likely in thousandths.
_MOST = {"power_w": (30_000, "mW"), "voltage_v": (1000, "mV"), "current_a": (500, "mA")}
_KILOWATTS_BELOW = 3.0  # the smallest drones hover on 7 W
_FASTEST_M_S = 100.0
_SLOWEST_ROWS_S = 2.0
_FLIGHTS_APART_S = 60.0


def read_csv(path: Path, columns: str | None = None) -> Recording:
    table = read_table(path, _REQUIRED, _OPTIONAL, choices=Choices(columns, option("columns")))
    time_s = _one_clock(table.clock("t_s", "date").time_s)
    commands = _vectors(table, "cmd_east_m_s", "cmd_north_m_s")
    velocities = _vectors(table, "v_east_m_s", "v_north_m_s")
    rows = VelocitySeries(time_s, velocities).in_order()
    if len(rows.time_s) > 1 and rows.period_s > _SLOWEST_ROWS_S:
        raise InputError(
            f"{path}: its rows are {rows.period_s:g} s apart, and must be at most "
            f"{_SLOWEST_ROWS_S:g} s. Is t_s in seconds? "
            f"For milliseconds, {table.cure('t_ms', 't_s')}"
        )
    given = np.isfinite(commands).all(axis=1)  # an empty cell is a missing sample
    found = segments(
        VelocitySeries(time_s[given], commands[given]), VelocitySeries(time_s, velocities)
    )
    speed_m_s = np.hypot(*velocities.T)
    return Recording(path.name, found, power_samples(speed_m_s, _power_w(table)))


def _one_clock(time_s: Floats) -> Floats:
    """Times that can be sorted. Flights pasted under each other, each from zero, are set apart."""
    steps_s = np.diff(time_s, prepend=time_s[0])
    restarts = steps_s < -_SLOWEST_ROWS_S * 5
    if restarts.sum() > len(time_s) / 30:  # not flights, but shuffled rows
        return time_s
    return time_s + np.cumsum(restarts * (_FLIGHTS_APART_S - steps_s))


def _vectors(table: Table, east: str, north: str) -> Floats:
    columns = {name: table.numbers(name, blanks=True) for name in (east, north)}
    for name, values in columns.items():
        if np.isnan(values).all():
            raise InputError(f"{table.source}: the column {name} has no values")
        for row in np.flatnonzero(np.abs(values) > _FASTEST_M_S)[:1]:
            raise table.error(
                row, f"{name} is {values[row]:g}, over the limit of {_FASTEST_M_S:g}. Is it in m/s?"
            )
    return np.column_stack(list(columns.values()))


def _power_w(table: Table) -> Floats:
    if "power_w" in table:
        return _electrical(table, "power_w")
    if "voltage_v" in table and "current_a" in table:
        return _electrical(table, "voltage_v") * _electrical(table, "current_a")
    return np.full(len(table.lines), np.nan)


def _electrical(table: Table, column: str) -> Floats:
    """Positive while the battery drains, whichever sign the logger gives that."""
    values = table.numbers(column, blanks=True)
    known = values[np.isfinite(values)]
    if not len(known):
        return values
    usual, (most, smaller) = float(np.quantile(np.abs(known), 0.75)), _MOST[column]
    stem, _, own = column.partition("_")
    tiny = column == "power_w" and 0.01 < usual < _KILOWATTS_BELOW and known.min() >= 0
    if (usual > most or (tiny and np.ptp(known))) and not table.meanings[column].told:
        unit = "kW" if tiny else smaller
        raise InputError(
            f"{table.source}: the {stem} is about {usual:,.5g} {own.upper()}, which looks like "
            f"{unit}. If it is, {table.cure(f'{stem}_{unit.lower()}', column)}"
        )
    return -values if np.median(known) < -1 else values  # −1 alone means no sensor
