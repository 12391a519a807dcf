"""The areas and points that an autopilot has stored, and how they lie to a rectangle."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uav_agent.site import Anchor, Vector

Point = tuple[float, float]

# MAV_CMD_NAV_FENCE_*
RETURN_POINT, POLYGON_IN, POLYGON_OUT, CIRCLE_IN, CIRCLE_OUT = range(5000, 5005)


class StoredItem(NamedTuple):
    """One item of a fence or of the rally points."""

    command: int
    size: float  # a polygon's number of corners, or a circle's radius in metres
    latitude_e7: int
    longitude_e7: int
    altitude_m: float = 0.0
    frame: int = 5  # MAV_FRAME_GLOBAL_INT

    def place(self, anchor: Anchor) -> Point:
        return anchor.to_site(self.latitude_e7 / 1e7, self.longitude_e7 / 1e7)[:2]


class Box(NamedTuple):
    west_m: float
    south_m: float
    east_m: float
    north_m: float

    def holds(self, point: Vector) -> bool:
        return self.west_m < point.x < self.east_m and self.south_m < point.y < self.north_m

    def corners(self) -> list[Point]:
        west, south, east, north = self
        return [(west, south), (east, south), (east, north), (west, north)]

    def distance_m(self, point: Point) -> float:
        x, y = point
        return math.hypot(
            max(self.west_m - x, 0, x - self.east_m), max(self.south_m - y, 0, y - self.north_m)
        )

    def meets(self, a: Point, b: Point) -> bool:
        """Whether any of the segment from `a` to `b` is inside (Liang and Barsky's clipping)."""
        first, last = 0.0, 1.0
        for start, end, low, high in zip(a, b, self[:2], self[2:], strict=True):
            if start != end:
                shares = (low - start) / (end - start), (high - start) / (end - start)
                first, last = max(first, min(shares)), min(last, max(shares))
            elif not low < start < high:
                return False
        return first < last


class StoredZone(NamedTuple):
    """A polygon or a circle. PX4 keeps the drone in all that include, and out of the others."""

    items: Sequence[StoredItem]
    points: Sequence[Point]

    @property
    def includes(self) -> bool:
        return self.items[0].command in (POLYGON_IN, CIRCLE_IN)

    @property
    def _radius_m(self) -> float | None:
        return self.items[0].size if self.items[0].command in (CIRCLE_IN, CIRCLE_OUT) else None

    def _edges(self) -> Iterator[tuple[Point, Point]]:
        return zip(self.points, [*self.points[1:], self.points[0]], strict=True)

    def allows(self, point: Point) -> bool:
        if self._radius_m is not None:
            return (math.dist(point, self.points[0]) < self._radius_m) == self.includes
        x, y = point
        crossings = sum(
            (ay > y) != (by > y) and x < ax + (bx - ax) * (y - ay) / (by - ay)
            for (ax, ay), (bx, by) in self._edges()
        )
        return crossings % 2 == self.includes

    def allows_all(self, box: Box) -> bool:
        if not all(map(self.allows, box.corners())):
            return False
        if self._radius_m is not None:
            return self.includes or box.distance_m(self.points[0]) >= self._radius_m
        return not any(box.meets(*edge) for edge in self._edges())


def zones_of(items: Sequence[StoredItem], anchor: Anchor) -> Iterator[StoredZone]:
    while items:
        first = items[0]
        polygon = first.command in (POLYGON_IN, POLYGON_OUT) and 1 <= first.size <= len(items)
        count = int(first.size) if polygon else 1
        if polygon or first.command in (CIRCLE_IN, CIRCLE_OUT):
            yield StoredZone(items[:count], [item.place(anchor) for item in items[:count]])
        items = items[count:]
