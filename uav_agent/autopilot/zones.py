"""The areas and points that an autopilot has stored, and how they lie to an area."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import shapely

from uav_agent.flight.obstacles import Shape
from uav_agent.site import Anchor, Point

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

    def allows(self, point: Point) -> bool:
        return self.allows_all(shapely.Point(point))

    def allows_all(self, area: Shape) -> bool:
        if self._radius_m is None:
            outline = self.points if len(self.points) >= 3 else []
            shape = shapely.make_valid(shapely.Polygon(outline))  # inside by PX4's even-odd rule
            return bool(shape.covers(area) if self.includes else shape.disjoint(area))
        centre = shapely.Point(self.points[0])
        if self.includes:
            return bool(centre.hausdorff_distance(area) < self._radius_m)
        return bool(centre.distance(area) >= self._radius_m)


def zones_of(items: Sequence[StoredItem], anchor: Anchor) -> Iterator[StoredZone]:
    while items:
        first = items[0]
        polygon = first.command in (POLYGON_IN, POLYGON_OUT) and 1 <= first.size <= len(items)
        count = int(first.size) if polygon else 1
        if polygon or first.command in (CIRCLE_IN, CIRCLE_OUT):
            yield StoredZone(items[:count], [item.place(anchor) for item in items[:count]])
        items = items[count:]
