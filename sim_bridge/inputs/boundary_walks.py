"""Legs of recorded tracks, kept inside a site's boundary."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from sim_bridge.physics.walks import Leg

_GRID = 40


def visits(leg: Leg, area: shapely.Polygon) -> list[Leg]:
    """The parts of a leg that are inside the area, each from edge to edge."""
    time_s, position_m = leg
    shapely.prepare(area)
    if len(time_s) == 1 or not np.ptp(position_m, axis=0).any():
        return [leg] if shapely.intersects_xy(area, *position_m[0]) else []
    if area.covers(shapely.LineString(position_m)):
        return [leg]
    steps: Any = shapely.linestrings(np.stack([position_m[:-1], position_m[1:]], axis=1))
    edge, lengths_m = area.exterior, shapely.length(steps)
    shapely.prepare(edge)
    crossing = np.flatnonzero(shapely.intersects(edge, steps) & (lengths_m > 0))
    at_m, which = shapely.get_coordinates(
        shapely.intersection(steps[crossing], edge), return_index=True
    )
    step = crossing[which.astype(np.intp)]
    shares = np.hypot(*(at_m - position_m[step]).T) / np.asarray(lengths_m)[step]
    within = (shares > 1e-9) & (shares < 1 - 1e-9)
    cut_s, cut_m = _cut_at(leg, (time_s[step] + shares * np.diff(time_s)[step])[within])
    inside = shapely.intersects_xy(area, *((cut_m[:-1] + cut_m[1:]) / 2).T)  # each step's middle
    ends = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
    return [Leg(cut_s[a : b + 1] - cut_s[a], cut_m[a : b + 1]) for a, b in ends]


def largest_square(area: shapely.Polygon) -> tuple[NDArray[np.float64], float]:
    """The south-west corner and the side of nearly the largest one that lies within the area."""
    axes = np.linspace(area.bounds[:2], area.bounds[2:], _GRID + 1).T
    grid_m = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
    centres_m = np.vstack([grid_m, shapely.get_coordinates(area.point_on_surface())])
    half_m, step_m = np.zeros((len(centres_m), 1)), max(np.ptp(axes, axis=1)) / 4
    shapely.prepare(area)
    while step_m > 0.05:
        low_m, high_m = centres_m - half_m - step_m, centres_m + half_m + step_m
        half_m[shapely.contains(area, shapely.box(*low_m.T, *high_m.T))] += step_m
        step_m /= 2
    best = half_m.argmax()
    return centres_m[best] - half_m[best], 2 * float(half_m[best, 0])


def folded(leg: Leg, corner_m: NDArray[np.float64], side_m: float) -> Leg:
    """A leg in a square's own metres, mirrored back at its edges, in the site's frame."""
    time_s, position_m = leg
    tiles, turns_s = np.floor(position_m / side_m).astype(int), []
    for step, axis in zip(*np.nonzero(np.diff(tiles, axis=0)), strict=True):
        (first, last), ends_m = (
            sorted(tiles[step : step + 2, axis]),
            position_m[step : step + 2, axis],
        )
        shares = (np.arange(first + 1, last + 1) * side_m - ends_m[0]) / (ends_m[1] - ends_m[0])
        turns_s += (time_s[step] + shares * (time_s[step + 1] - time_s[step])).tolist()
    cut_s, cut_m = _cut_at(leg, np.array(turns_s))
    return Leg(cut_s, corner_m + np.abs(cut_m - 2 * side_m * np.rint(cut_m / (2 * side_m))))


def _cut_at(leg: Leg, times_s: NDArray[np.float64]) -> Leg:
    cut_s = np.union1d(leg.time_s, times_s)
    return Leg(cut_s, np.column_stack([np.interp(cut_s, leg.time_s, a) for a in leg.position_m.T]))
