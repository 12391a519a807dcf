"""Positions in users' files, given in metres or in degrees."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim_bridge.tables.reader import Table
from uav_agent.errors import InputError
from uav_agent.site import Anchor

POSITION_COLUMNS = {
    "x_m": ["x", "east_m", "east", "easting"],
    "y_m": ["y", "north_m", "north", "northing"],
    "latitude_deg": ["latitude", "lat", "lat_deg"],
    "longitude_deg": ["longitude", "lon", "lng", "long", "lon_deg"],
}
_NEARBY_DEG = 1.0


class Positions(NamedTuple):
    metres: NDArray[np.float64]  # (N, 2): east and north
    origin: Anchor | None  # of those metres, if the file gave degrees


def read_positions(table: Table, anchor: Anchor | None) -> Positions:
    """The positions in a table that was read with `POSITION_COLUMNS`."""
    if "x_m" in table and "y_m" in table:
        return Positions(np.column_stack([table.numbers("x_m"), table.numbers("y_m")]), None)
    if "latitude_deg" not in table or "longitude_deg" not in table:
        raise InputError(f"{table.source} needs the columns x_m and y_m, or latitude and longitude")
    degrees = np.column_stack([table.numbers("latitude_deg"), table.numbers("longitude_deg")])
    if fault := find_fault(degrees, anchor):
        raise table.error(*fault)
    return to_metres(degrees, anchor)


def find_fault(degrees: NDArray[np.float64], anchor: Anchor | None) -> tuple[int, str] | None:
    """The first row of (latitude, longitude) that cannot be meant, and why."""
    for row in np.flatnonzero(~(np.abs(degrees) <= (90, 360)).all(axis=1))[:1]:
        latitude, longitude = degrees[row]
        swapped = abs(longitude) <= 90 and abs(latitude) <= 180
        hint = "are they swapped?" if swapped else "give decimal degrees"
        return row, f"latitude {latitude:g}, longitude {longitude:g} is not on Earth; {hint}"
    if anchor is not None:
        site = anchor.latitude_deg, anchor.longitude_deg
        if math.dist(degrees[0, ::-1], site) < _NEARBY_DEG < math.dist(degrees[0], site):
            return 0, "latitude and longitude are swapped: the other way round, this is at the site"
    unfixed = (degrees == 0).all(axis=1)
    if unfixed.any() and np.abs(degrees).max() > _NEARBY_DEG:
        return int(unfixed.argmax()), "latitude 0, longitude 0 means no fix; delete this point"
    return None


def to_metres(degrees: NDArray[np.float64], anchor: Anchor | None) -> Positions:
    """From the site's anchor if the points are near it, else from their own south-west corner."""
    if anchor is None or (
        math.dist(degrees[0], (anchor.latitude_deg, anchor.longitude_deg)) > _NEARBY_DEG
    ):
        west_deg = np.unwrap(degrees[:, 1], period=360).min()
        anchor = Anchor(float(degrees[:, 0].min()), math.remainder(west_deg, 360), 0.0)
    return Positions(np.array([anchor.to_site(*point)[:2] for point in degrees.tolist()]), anchor)


def degrees_as_metres(table: Table) -> InputError:
    return table.error(
        0, "x and y look like degrees, not metres; name those columns latitude and longitude"
    )
