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
from sim_bridge.tables.reader import Table
from uav_agent.errors import InputError

_REQUIRED = {
    "t_s": ["time_s", "time", "t", "timestamp", "seconds"],
    "cmd_east_m_s": ["command_east_m_s", "cmd_east"],
    "cmd_north_m_s": ["command_north_m_s", "cmd_north"],
    "v_east_m_s": ["velocity_east_m_s", "v_east"],
    "v_north_m_s": ["velocity_north_m_s", "v_north"],
}
_OPTIONAL = {"power_w": ["power"], "voltage_v": ["voltage"], "current_a": ["current"]}
_FASTEST_M_S = 100.0
_SLOWEST_ROWS_S = 2.0
_FLIGHTS_APART_S = 60.0


def read_csv(path: Path) -> Recording:
    table = read_table(path, _REQUIRED, _OPTIONAL)
    time_s = _one_clock(table.seconds("t_s"))
    commands = _vectors(table, "cmd_east_m_s", "cmd_north_m_s")
    velocities = _vectors(table, "v_east_m_s", "v_north_m_s")
    rows = VelocitySeries(time_s, velocities).in_order()
    if len(rows.time_s) > 1 and rows.period_s > _SLOWEST_ROWS_S:
        raise InputError(
            f"{path}: its rows are {rows.period_s:g} s apart, and must be at most "
            f"{_SLOWEST_ROWS_S:g} s. Is t_s in seconds?"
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
        return table.numbers("power_w", blanks=True)
    if "voltage_v" in table and "current_a" in table:
        current_a = table.numbers("current_a", blanks=True)
        return table.numbers("voltage_v", blanks=True) * current_a
    return np.full(len(table.lines), np.nan)
