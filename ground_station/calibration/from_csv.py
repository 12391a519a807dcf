"""A flight as a table: each row holds the velocity at a time, and the command or the power then."""

from pathlib import Path

import numpy as np

from ground_station.calibration.consumption import Signal, Wind, consumption
from ground_station.calibration.recording import (
    Floats,
    Recording,
    Segment,
    VelocitySeries,
    segments,
)
from sim_bridge.tables import read_table
from sim_bridge.tables.headings import Choices
from sim_bridge.tables.table import Table
from uav_agent.errors import InputError, option

_REQUIRED = {
    "t_s": ["time", "t", "timestamp"],
    "v_east_m_s": ["velocity_east"],
    "v_north_m_s": ["velocity_north"],
}
_COMMANDS = {"cmd_east_m_s": ["command_east"], "cmd_north_m_s": ["command_north"]}
_OPTIONAL = _COMMANDS | {
    "v_up_m_s": ["velocity_up", "climb"],
    "v_down_m_s": ["velocity_down"],
    "height_m": ["altitude", "alt"],
    "wind_m_s": ["wind_speed"],
    "wind_from_deg": ["wind_direction"],
    "power_w": [],
    "voltage_v": [],
    "current_a": [],
    "date": [],
}
# No multirotor's usual value is above these. A larger one is likely in thousandths.
_MOST = {"power_w": (30_000, "mW"), "voltage_v": (1000, "mV"), "current_a": (500, "mA")}
_KILOWATTS_BELOW = 3.0  # the smallest drones hover on 7 W
_FASTEST_M_S = 100.0
_SLOWEST_ROWS_S = 2.0
_FLIGHTS_APART_S = 60.0
_CLIMB_OVER_S = 1.0  # a height is too coarse for a shorter slope
_DRIFT_M_S = 0.2
_STILL_M_S = 1.0
_LOW_M = 0.3


def read_csv(path: Path, columns: str | None = None) -> Recording:
    table = read_table(path, _REQUIRED, _OPTIONAL, choices=Choices(columns, option("columns")))
    time_s = _one_clock(table.clock("t_s", "date").time_s)
    velocities = _vectors(table, "v_east_m_s", "v_north_m_s")
    rows = VelocitySeries(time_s, velocities).in_order()
    if len(rows.time_s) > 1 and rows.period_s > _SLOWEST_ROWS_S:
        raise InputError(
            f"{path}: its rows are {rows.period_s:g} s apart, and must be at most "
            f"{_SLOWEST_ROWS_S:g} s. Is t_s in seconds? "
            f"For milliseconds, {table.cure('t_ms', 't_s')}"
        )
    found = _segments(table, VelocitySeries(time_s, velocities))
    if "power_w" not in table and not ("voltage_v" in table and "current_a" in table):
        return Recording(path.name, found, "it has no column power_w, or voltage_v and current_a")
    height_m = _optional(table, "height_m")
    climb_m_s, notes = _climb(table, time_s, height_m)
    east, north, up = (Signal(time_s, values) for values in (*velocities.T, climb_m_s))
    power_w = Signal(time_s, _power_w(table))
    parked = (
        height_m is not None
        and np.nanmax(np.abs(height_m)) < _LOW_M
        and np.nanmax(np.abs(velocities)) < _STILL_M_S
    )
    drawn = consumption(power_w, (east, north, up), Signal(time_s, 0 * time_s) if parked else None)
    if isinstance(drawn, str):
        return Recording(path.name, found, drawn)
    return Recording(path.name, found, drawn._replace(wind=_wind(table)), notes=notes)


def _segments(table: Table, velocities: VelocitySeries) -> list[Segment]:
    if missing := [name for name in _COMMANDS if name not in table]:
        if len(missing) == 1:
            raise InputError(f"{table.source} has one column of commands, and lacks {missing[0]}")
        return []
    if all(table.blanks(name).all() for name in _COMMANDS):
        return []
    commands = _vectors(table, *_COMMANDS)
    given = np.isfinite(commands).all(axis=1)  # an empty cell is a missing sample
    return segments(VelocitySeries(velocities.time_s[given], commands[given]), velocities)


def _optional(table: Table, column: str) -> Floats | None:
    if column not in table or table.blanks(column).all():
        return None
    return _vectors(table, column)[:, 0] if "_m_s" in column else table.numbers(column, blanks=True)


def _climb(table: Table, time_s: Floats, height_m: Floats | None) -> tuple[Floats, tuple[str, ...]]:
    """The rate of climb, and a note. Some loggers give the velocity along the body's axes."""
    up_m_s, down_m_s = _optional(table, "v_up_m_s"), _optional(table, "v_down_m_s")
    if up_m_s is None and down_m_s is not None:
        up_m_s = -down_m_s
    if height_m is None:
        level = ("With no column v_up_m_s or height_m, the flight is taken as level",)
        return (np.zeros_like(time_s), level) if up_m_s is None else (up_m_s, ())
    slope_m_s = Signal(time_s, height_m).slope(time_s, _CLIMB_OVER_S)
    if up_m_s is None:
        return slope_m_s, ()
    both = np.isfinite(slope_m_s + up_m_s)
    logged, sloped = up_m_s[both], slope_m_s[both]
    moving = np.abs(sloped) > _STILL_M_S
    if np.sum(logged[moving] * sloped[moving]) < 0:
        raise InputError(
            f"{table.source}: its height falls while its vertical velocity is upward. "
            "Name a downward velocity v_down_m_s, and give height_m upward"
        )
    if abs(np.sum(logged - sloped)) <= _DRIFT_M_S * both.sum():
        return up_m_s, ()
    return slope_m_s, (
        "The vertical velocity does not add up to the height, as if it were along the tilted "
        "body's axis, so climbs are taken from the height",
    )


def _wind(table: Table) -> Wind | None:
    speed_m_s, from_deg = _optional(table, "wind_m_s"), _optional(table, "wind_from_deg")
    if speed_m_s is None or from_deg is None:
        return None
    towards = np.nanmean(-speed_m_s * np.exp(1j * np.radians(from_deg)))
    return float(towards.imag), float(towards.real)


def _one_clock(time_s: Floats) -> Floats:
    """Times that can be sorted. Flights pasted under each other, each from zero, are set apart."""
    steps_s = np.diff(time_s, prepend=time_s[0])
    restarts = steps_s < -_SLOWEST_ROWS_S * 5
    if restarts.sum() > len(time_s) / 30:  # not flights, but shuffled rows
        return time_s
    return time_s + np.cumsum(restarts * (_FLIGHTS_APART_S - steps_s))


def _vectors(table: Table, *names: str) -> Floats:
    columns = {name: table.numbers(name, blanks=True) for name in names}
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
    return _electrical(table, "voltage_v") * _electrical(table, "current_a")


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
