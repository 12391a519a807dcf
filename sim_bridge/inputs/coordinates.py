"""Positions in users' files, given in metres or in degrees."""

import math
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim_bridge.tables import cells
from sim_bridge.tables.reader import BESIDE
from sim_bridge.tables.table import Table
from uav_agent.errors import InputError
from uav_agent.site import Anchor

METRES, DEGREES = ("x_m", "y_m"), ("latitude_deg", "longitude_deg")
POSITION_COLUMNS = {
    "x_m": ["x", "east", "easting", "utm_east", "utm_e"],
    "y_m": ["y", "north", "northing", "utm_north", "utm_n"],
    "latitude_deg": ["latitude", "lat", "gps_lat", "gps_latitude", "position_lat", "latitude n/s"],
    "longitude_deg": [
        *("longitude", "lon", "lng", "long"),
        *("gps_lon", "gps_longitude", "position_long", "longitude e/w"),
    ],
    "north_south": ["n/s", "lat_ref", "latitude_ref", "lat_dir", "lat_hemisphere"],
    "east_west": ["e/w", "lon_ref", "longitude_ref", "lon_dir", "lon_hemisphere"],
}
_NEARBY_DEG = 1.0
_SIDES = {"NORTH": "N", "SOUTH": "S", "EAST": "E", "WEST": "W"} | {side: side for side in "NSEW"}


class Positions(NamedTuple):
    metres: NDArray[np.float64]  # (N, 2): east and north
    origin: Anchor | None  # of those metres, if the file gave degrees


def position_columns(table: Table, metres_first: bool = False) -> tuple[str, str]:
    """METRES or DEGREES. Beside degrees, a bare x and y may be anything: an accelerometer, say."""
    pairs = [pair for pair in (DEGREES, METRES) if all(column in table for column in pair)]
    if not pairs:
        raise InputError(
            f"{table.source} needs the columns x_m and y_m, or latitude and longitude; it has "
            f"{', '.join(table.headings):.200}. If they are under other headings, "
            f"{table.choices.cure('latitude=HEADING,longitude', 'HEADING')}"
        )
    if len(pairs) > 1:
        pairs = [pair for pair in pairs if not table.blanks(pair[0]).all()] or pairs
    if metres_first and "x_m" in table and table.meanings["x_m"].worth:
        pairs.reverse()
    told = [pair for pair in pairs if any(table.meanings[column].told for column in pair)]
    return (told or pairs)[0]


def read_positions(table: Table, anchor: Anchor | None) -> Positions:
    """The places in a table that was read with `POSITION_COLUMNS`."""
    if position_columns(table, metres_first=True) == METRES:
        return Positions(read_metres(table), None)
    degrees = read_degrees(table)
    if fault := find_fault(degrees, anchor):
        raise table.error(*fault)
    if (unfixed := lacks_fix(degrees)).any():
        raise table.error(int(unfixed.argmax()), "latitude 0, longitude 0 means no fix")
    return to_metres(degrees, anchor)


def read_metres(table: Table) -> NDArray[np.float64]:
    return np.column_stack([table.numbers(column) for column in METRES])


def read_degrees(table: Table) -> NDArray[np.float64]:
    """(N, 2): latitude and longitude."""
    latitude = _signed(table, "latitude_deg", "north_south", "NS")
    return np.column_stack([latitude, _signed(table, "longitude_deg", "east_west", "EW")])


def _signed(table: Table, column: str, side_column: str, sides: str) -> NDArray[np.float64]:
    """The hemisphere may be in a column that says so, in the next one, or in the heading."""
    values, named = table.degrees(column, sides), side_column in table
    texts = table.columns[side_column if named else BESIDE + column]
    if not named and (marked := re.search(r"[(\[°] ?([SW])[)\]]?$", table.heading(column))):
        texts = [marked[1]] * len(texts)
    letters = [_SIDES.get(text.upper(), text) for text in texts]
    if not (named or set(letters) - {""} <= set(sides)):
        return values
    for row, letter in enumerate(letters if any(letters) else []):
        try:
            if letter not in tuple(sides):
                raise ValueError(f"needs {sides[0]} or {sides[1]} beside it, not {letter!r:.20}")
            values[row] = cells.on_side(values[row], letter)
        except ValueError as error:
            raise table.error(row, f"{column} {values[row]:g} {error}") from None
    return values


def find_fault(degrees: NDArray[np.float64], anchor: Anchor | None) -> tuple[int, str] | None:
    """The first row of (latitude, longitude) that cannot be meant, and why."""
    for row in np.flatnonzero(~(np.abs(degrees) <= (90, 360)).all(axis=1))[:1]:
        latitude, longitude = degrees[row]
        hint = "give decimal degrees"
        if abs(longitude) <= 90 and abs(latitude) <= 180:
            hint = "are they swapped?"
        elif 1e6 < abs(latitude) <= 9e8:
            hint += ", or for 1e-7 degrees, name the columns lat_e7 and lon_e7"
        return row, f"latitude {latitude:g}, longitude {longitude:g} is not on Earth; {hint}"
    if anchor is not None:
        site, middle = (anchor.latitude_deg, anchor.longitude_deg), _middle(degrees)
        if math.dist(middle[::-1], site) < _NEARBY_DEG < math.dist(middle, site):
            return 0, "latitude and longitude are swapped: the other way round, this is at the site"
    return None


def lacks_fix(degrees: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A receiver without a fix gives latitude 0, longitude 0."""
    unfixed: NDArray[np.bool_] = np.all(degrees == 0, axis=1)
    return unfixed & (np.abs(degrees).max() > _NEARBY_DEG or unfixed.all())


def to_metres(degrees: NDArray[np.float64], anchor: Anchor | None) -> Positions:
    """From the site's anchor if the points are near it, else from their own south-west corner."""
    if anchor is None or not is_near(degrees, anchor):
        west_deg = np.unwrap(degrees[:, 1], period=360).min()
        anchor = Anchor(float(degrees[:, 0].min()), math.remainder(west_deg, 360), 0.0)
    return Positions(project(degrees, anchor), anchor)


def middle_of(degrees: NDArray[np.float64]) -> Anchor:
    """A place among the points, which a few stray ones do not move."""
    latitude_deg, longitude_deg = _middle(degrees)
    return Anchor(latitude_deg, longitude_deg, 0.0)


def project(degrees: NDArray[np.float64], origin: Anchor) -> NDArray[np.float64]:
    """(N, 2): metres east and north of `origin`."""
    each_m = origin.to_site(origin.latitude_deg + 1, origin.longitude_deg + 1)[:2]
    away_deg = degrees[:, ::-1] - (origin.longitude_deg, origin.latitude_deg)
    away_deg[:, 0] -= 360 * np.round(away_deg[:, 0] / 360)
    return away_deg * each_m


def is_near(degrees: NDArray[np.float64], anchor: Anchor) -> bool:
    latitude_deg, longitude_deg = _middle(degrees)
    east_deg = math.remainder(longitude_deg - anchor.longitude_deg, 360)
    return math.hypot(latitude_deg - anchor.latitude_deg, east_deg) <= _NEARBY_DEG


def _middle(degrees: NDArray[np.float64]) -> tuple[float, float]:
    latitude_deg, longitude_deg = degrees[degrees[:, 0].argsort()[len(degrees) // 2]].tolist()
    return latitude_deg, longitude_deg


def refuse_degrees_as_metres(table: Table, metres: NDArray[np.float64]) -> None:
    """For places that are apart, and yet all within half a metre."""
    close = 0 < np.ptp(metres, axis=0).max() < 0.5 and np.abs(metres).max() <= 180
    if close and not table.meanings["x_m"].told:
        raise degrees_as_metres(table)


def degrees_as_metres(table: Table) -> InputError:
    x, y = map(table.heading, METRES)
    return table.error(
        0,
        f"{x} and {y} look like degrees, not metres; name those columns latitude and longitude, "
        f"or {table.choices.cure(f'longitude={x},latitude', y)}",
    )
