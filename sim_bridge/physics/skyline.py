"""Exact geometry among buildings: lines of sight, steps into walls, and the nearest wall or roof.

A survey tests hundreds of lines for each drone, so the loops are compiled by Numba. That is slow
to import: import this module only for a site that needs it. A grid lists the buildings that
touch each of its cells, and a line visits only the cells that it passes under the tallest roof.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from sim_bridge.physics.arrays import Array
from uav_agent.site import Building

_MOST_CELLS = 1024  # on a side


class Skyline(NamedTuple):
    """Footprints. Their heights are given apart, as `roofs_m` (B or 1, N): each episode's own."""

    boxes_m: Array  # (N, 4): west, south, east, north
    walls_m: Array  # (W, 4): a wall's start, and the way to its end
    first_wall: Array  # (N + 1,)
    members: Array  # the buildings that touch each cell, one cell after another
    first_member: Array  # (cells² + 1,)
    corner_m: tuple[float, float]
    cell_m: float
    cells: int

    def clear(self, drones_m: Array, users_m: Array, roofs_m: Array) -> Array:
        """(B, P, K): 1 where the line from a user (B, K, 2) to a point (B, P, 3) is free."""
        found = np.empty((users_m.shape[1], *drones_m.shape[1::-1]), np.float32)
        _clear(self, _columns(drones_m), _columns(users_m), np.float32(roofs_m), found)
        return found.T

    def blocks_step(self, from_m: Array, to_m: Array) -> Array:
        """(B, K): whether a step between points (B, K, 2) on the ground meets a building."""
        found = np.empty(from_m.shape[1::-1], np.bool_)
        _blocks_step(self, _columns(from_m), _columns(to_m), found)
        return found.T

    def distance_m(self, drones_m: Array, roofs_m: Array, at_most_m: Array) -> Array:
        """(B,): from each episode's points (B, P, 3) to the nearest building; negative inside."""
        found_m = at_most_m.astype(np.float64)
        _distance(self, _columns(drones_m), np.float32(roofs_m), found_m)
        return found_m


def skyline(buildings: Sequence[Building], cell_m: float | None = None) -> Skyline:
    """By default a cell holds about one building."""
    rings = [[np.array(r) for r in (b.outline_m, *b.courtyards_m)] for b in buildings]
    walls = [np.vstack([np.c_[r, np.roll(r, -1, axis=0) - r] for r in own]) for own in rings]
    boxes_m = np.array([[*own[0].min(axis=0), *own[0].max(axis=0)] for own in rings])
    corner_m = boxes_m[:, :2].min(axis=0)
    side_m = (boxes_m[:, 2:] - corner_m).max()
    cell_m = cell_m or side_m / min(math.sqrt(len(buildings)), _MOST_CELLS)
    cells = int(side_m / cell_m) + 1
    spans = ((boxes_m - np.tile(corner_m, 2)) / cell_m + 1e-9).astype(int).clip(max=cells - 1)
    touched = np.array(
        sorted(
            (column * cells + row, number)
            for number, (west, south, east, north) in enumerate(spans.tolist())
            for column in range(west, east + 1)
            for row in range(south, north + 1)
        )
    )
    return Skyline(
        boxes_m,
        np.vstack(walls),
        np.cumsum([0, *map(len, walls)]),
        touched[:, 1].copy(),
        np.searchsorted(touched[:, 0], np.arange(cells**2 + 1)),
        (float(corner_m[0]), float(corner_m[1])),
        float(cell_m),
        cells,
    )


def _columns(points_m: Array) -> Array:
    """(axis, point, B), as a simulator's arrays lie in memory. One type is compiled once."""
    return np.require(points_m.T, np.float32, ["C", "W"])


def _compiled(function: Any) -> Any:
    return njit(cache=True, error_model="numpy")(function)


def _inlined(function: Any) -> Any:
    return njit(error_model="numpy", inline="always")(function)


@_inlined
def _meets(city: Any, building: int, x: float, y: float, dx: float, dy: float, end: float) -> bool:
    """Whether the line from (x, y), up to the share `end` of its way, is anywhere indoors."""
    indoors = False
    for wall in range(city.first_wall[building], city.first_wall[building + 1]):
        ax, ay = city.walls_m[wall, 0] - x, city.walls_m[wall, 1] - y
        wx, wy = city.walls_m[wall, 2], city.walls_m[wall, 3]
        if (dx * ay - dy * ax > 0) != (dx * (ay + wy) - dy * (ax + wx) > 0):
            share = (ax * wy - ay * wx) / (dx * wy - dy * wx)
            if 0 <= share <= end:
                return True
            indoors ^= share > 0  # from indoors, a line crosses an odd number of walls
    return indoors


@_inlined
def _is_blocked(
    city: Any, roofs: Any, tallest: float, x: float, y: float, dx: float, dy: float, z: float
) -> bool:
    """For the line from the ground at (x, y) to a height z. With z = 0, `roofs` is not read."""
    dx, dy = dx + 1e-9, dy + 1.1e-9  # so that a line has a direction, and none along an axis
    per_x, per_y, per_cell = 1 / dx, 1 / dy, 1 / city.cell_m
    per_z = 1 / z
    last = min(1.0, tallest * per_z)
    u, v = (x - city.corner_m[0]) * per_cell, (y - city.corner_m[1]) * per_cell
    column, row = math.floor(u), math.floor(v)
    east, north = (1 if dx > 0 else -1), (1 if dy > 0 else -1)
    next_x = (column + (dx > 0) - u) * city.cell_m * per_x
    next_y = (row + (dy > 0) - v) * city.cell_m * per_y
    while True:
        if 0 <= column < city.cells and 0 <= row < city.cells:
            cell = column * city.cells + row
            for member in range(city.first_member[cell], city.first_member[cell + 1]):
                number = city.members[member]
                end = min(1.0, roofs[number] * per_z) if z > 0 else 1.0
                x0, x1 = (
                    (city.boxes_m[number, 0] - x) * per_x,
                    (city.boxes_m[number, 2] - x) * per_x,
                )
                y0, y1 = (
                    (city.boxes_m[number, 1] - y) * per_y,
                    (city.boxes_m[number, 3] - y) * per_y,
                )
                in_box = max(min(x0, x1), min(y0, y1), 0.0) <= min(max(x0, x1), max(y0, y1), end)
                if in_box and _meets(city, number, x, y, dx, dy, end):
                    return True
        if not min(next_x, next_y) <= last:
            return False
        if next_x < next_y:
            column, next_x = column + east, next_x + abs(city.cell_m * per_x)
        else:
            row, next_y = row + north, next_y + abs(city.cell_m * per_y)


@_inlined
def _tallest(roofs: Any) -> float:
    tallest = 0.0
    for roof in roofs:
        tallest = max(tallest, roof)
    return tallest


@_compiled
def _clear(city: Any, drones: Any, users: Any, roofs_m: Any, found: Any) -> None:
    tallest = _tallest(roofs_m[0])
    for episode in range(users.shape[2]):
        roofs = roofs_m[episode % len(roofs_m)]
        if len(roofs_m) > 1:
            tallest = _tallest(roofs)
        for user in range(users.shape[1]):
            x, y = np.float64(users[0, user, episode]), np.float64(users[1, user, episode])
            for point in range(drones.shape[1]):
                dx, dy = drones[0, point, episode] - x, drones[1, point, episode] - y
                z = max(1e-3, drones[2, point, episode])
                found[user, point, episode] = not _is_blocked(city, roofs, tallest, x, y, dx, dy, z)


@_compiled
def _blocks_step(city: Any, starts: Any, ends: Any, found: Any) -> None:
    for user in range(starts.shape[1]):
        for episode in range(starts.shape[2]):
            x, y = np.float64(starts[0, user, episode]), np.float64(starts[1, user, episode])
            dx, dy = ends[0, user, episode] - x, ends[1, user, episode] - y
            found[user, episode] = _is_blocked(city, city.first_wall, 1.0, x, y, dx, dy, 0.0)


@_inlined
def _to_building(city: Any, building: int, x: float, y: float, over_m: float) -> float:
    """The distance from a point that is `over_m` above the building's roof."""
    nearest = math.inf
    for wall in range(city.first_wall[building], city.first_wall[building + 1]):
        ax, ay = x - city.walls_m[wall, 0], y - city.walls_m[wall, 1]
        wx, wy = city.walls_m[wall, 2], city.walls_m[wall, 3]
        along = min(1.0, max(0.0, (ax * wx + ay * wy) / (wx * wx + wy * wy + 1e-12)))
        nearest = min(nearest, (ax - along * wx) ** 2 + (ay - along * wy) ** 2)
    if _meets(city, building, x, y, 1.0, 0.618, 0.0):
        return max(over_m, -math.sqrt(nearest))
    return math.sqrt(nearest + max(0.0, over_m) ** 2)


@_compiled
def _distance(city: Any, drones: Any, roofs_m: Any, found: Any) -> None:
    tallest = _tallest(roofs_m[0])
    for episode in range(drones.shape[2]):
        roofs = roofs_m[episode % len(roofs_m)]
        if len(roofs_m) > 1:
            tallest = _tallest(roofs)
        for point in range(drones.shape[1]):
            x, y, z = (
                drones[0, point, episode],
                drones[1, point, episode],
                drones[2, point, episode],
            )
            if z - tallest >= found[episode]:
                continue
            reach = math.sqrt(max(0.0, found[episode]) ** 2 - max(0.0, z - tallest) ** 2)
            u, v = (x - city.corner_m[0]) / city.cell_m, (y - city.corner_m[1]) / city.cell_m
            cells, last = reach / city.cell_m, city.cells - 1.0
            south, north = int(max(0.0, v - cells)), math.floor(min(last, v + cells))
            for column in range(int(max(0.0, u - cells)), math.floor(min(last, u + cells)) + 1):
                if south > north:
                    break
                first = column * city.cells
                for member in range(
                    city.first_member[first + south], city.first_member[first + north + 1]
                ):
                    number = city.members[member]
                    box, over_m = city.boxes_m[number], z - roofs[number]
                    gap_x, gap_y = (
                        max(box[0] - x, x - box[2], 0.0),
                        max(box[1] - y, y - box[3], 0.0),
                    )
                    if gap_x**2 + gap_y**2 + max(0.0, over_m) ** 2 <= max(0.0, found[episode]) ** 2:
                        found[episode] = min(
                            found[episode], _to_building(city, number, x, y, over_m)
                        )
