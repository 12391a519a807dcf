"""What a map's file draws, in degrees, and the step from there to the site's metres."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim_bridge.inputs import coordinates
from uav_agent.errors import InputError
from uav_agent.site import Anchor, Ring

Degrees = NDArray[np.float64]  # (N, 2): latitude and longitude

MAX_BYTES = 500_000_000
IN_DEGREES = "export it in WGS 84 (EPSG:4326)"
_SIDES_INSIDE, _SIDES_AROUND = 64, 32


class Shape(NamedTuple):
    label: str  # for messages
    outline: Degrees
    holes: tuple[Degrees, ...] = ()
    inclusion: bool | None = None  # None where the file does not say


class Pin(NamedTuple):
    name: str
    degrees: Degrees  # one row
    amsl_m: float | None


class Drawing(NamedTuple):
    shapes: list[Shape]
    pins: list[Pin]
    open_lines: int = 0


def read_file(key: str, path: Path) -> bytes:
    if not path.is_file():
        cause = "is a folder, not a file" if path.is_dir() else "no such file"
        raise InputError(f"{key}: {path}: {cause}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a map")
    return path.read_bytes()


def as_degrees(points: Any, where: str, longitude_first: bool) -> Degrees:
    """From a file's list of positions, each of which may end in a height."""
    try:
        if any(isinstance(point, str) for point in points):
            raise TypeError
        pairs = np.array([point[:2] for point in points], np.float64).reshape(len(points), 2)
    except TypeError, ValueError, KeyError, OverflowError:
        pairs = np.empty((0, 2))
    if not (pairs.size and np.isfinite(pairs).all()):
        order = "longitude and latitude" if longitude_first else "latitude and longitude"
        raise InputError(f"{where}: its positions are not pairs of {order}: {points!s:.60}")
    degrees = pairs[:, ::-1] if longitude_first else pairs
    if np.abs(pairs).max() > 360:
        x, y = pairs[np.abs(pairs).max(axis=1).argmax()]
        raise InputError(f"{where}: {x:.8g}, {y:.8g} is not in degrees; {IN_DEGREES}")
    if np.abs(degrees[:, 0]).max() > 85:
        order = "longitude" if longitude_first else "latitude"
        raise InputError(
            f"{where}: a latitude of {degrees[np.abs(degrees[:, 0]).argmax(), 0]:g} is beyond 85°; "
            f"are latitude and longitude swapped? This format gives {order} first"
        )
    return degrees


def circle(label: str, centre: Degrees, radius_m: Any, inclusion: bool | None) -> Shape:
    """A polygon that errs on the safe side: within an inclusion, and around any other."""
    if not (isinstance(radius_m, int | float) and 0 < radius_m < 1e6):
        raise InputError(f"{label}: its radius must be a number of metres, not {radius_m!r:.40}")
    sides = _SIDES_INSIDE if inclusion else _SIDES_AROUND
    reach_m = radius_m if inclusion else radius_m / math.cos(math.pi / sides) + 0.01
    origin = coordinates.middle_of(centre)
    corners_m = reach_m * np.exp(2j * np.pi * np.arange(sides) / sides)
    outline = np.array([origin.to_earth(at.real, at.imag) for at in corners_m])
    return Shape(label, outline, (), inclusion)


def ring_of(points_m: Any) -> Ring:
    """From the coordinates of one of shapely's rings, to the centimetre."""
    return tuple((x, y) for x, y in (np.asarray(points_m)[:-1].round(2) + 0.0).tolist())


def away_km(degrees: Degrees, anchor: Anchor) -> NDArray[np.float64]:
    """(N,): along a great circle."""
    (north, east), site = np.radians(degrees.T), math.radians(anchor.latitude_deg)
    across = np.cos(east - math.radians(anchor.longitude_deg)) * np.cos(north) * math.cos(site)
    away: NDArray[np.float64] = 6371 * np.arccos(
        (np.sin(north) * math.sin(site) + across).clip(-1, 1)
    )
    return away


def misplaced(degrees: Degrees, anchor: Anchor, anchored_by: str) -> str:
    """The end of a message on points that are far from the site."""
    as_given, swapped = (away_km(each, anchor).min() for each in (degrees, degrees[:, ::-1]))
    if swapped < min(50, as_given / 10):
        return (
            f"{as_given:,.0f} km from the site, and at it the other way round: latitude and "
            f"longitude are swapped, here or in {anchored_by}"
        )
    return (
        f"{as_given:,.1f} km from the site's south-west corner, which {anchored_by} puts at "
        f"latitude {anchor.latitude_deg:.5f}, longitude {anchor.longitude_deg:.5f}"
    )
