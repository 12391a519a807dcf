"""The site's boundary, no-fly zones and tall buildings, in as many items as PX4 can store."""

from collections.abc import Iterator
from typing import NamedTuple

import shapely
from shapely import Polygon

from uav_agent.autopilot.zones import CIRCLE_IN, CIRCLE_OUT, POLYGON_IN, POLYGON_OUT, StoredItem
from uav_agent.flight import obstacles
from uav_agent.flight.obstacles import Shape, grown, ring_of
from uav_agent.site import Anchor, Ring, Site

_DETAILS_M = 0.0, 0.5, 1.5  # a simpler outline may be twice as much stricter than the drawn one
_ROUND_CORNERS = 16  # a regular polygon with this many stands for a circle


class FenceZone(NamedTuple):
    includes: bool
    ring_m: Ring

    @property
    def circle(self) -> tuple[float, float, float] | None:
        """Its centre and radius, if it is round. That takes one item."""
        polygon = Polygon(self.ring_m)
        centre = polygon.centroid
        inner_m, outer_m = centre.distance(polygon.exterior), centre.hausdorff_distance(polygon)
        if len(self.ring_m) < _ROUND_CORNERS or outer_m > 1.021 * inner_m:
            return None
        return centre.x, centre.y, round(outer_m if self.includes else inner_m, 2)

    @property
    def size(self) -> int:
        return 1 if self.circle else len(self.ring_m)

    def items(self, anchor: Anchor, altitude_m: float) -> Iterator[StoredItem]:
        command, size = POLYGON_IN if self.includes else POLYGON_OUT, float(len(self.ring_m))
        points = self.ring_m
        if circle := self.circle:
            command, size, points = (
                CIRCLE_IN if self.includes else CIRCLE_OUT,
                circle[2],
                (circle[:2],),
            )
        for latitude, longitude in (anchor.to_earth(*point) for point in points):
            yield StoredItem(
                command, size, round(latitude * 1e7), round(longitude * 1e7), altitude_m
            )


def site_fence(site: Site, flown: Polygon, room: int) -> list[FenceZone]:
    """At most `room` items, if that is 4 or more. They leave all of `flown` free."""
    zones = _as_drawn(site, flown, room) or [_around(flown, room)]
    room -= sum(zone.size for zone in zones)
    for zone in _tall_buildings(site, flown):
        if zone.size <= room:
            zones.append(zone)
            room -= zone.size
    return zones


def _as_drawn(site: Site, flown: Polygon, room: int) -> list[FenceZone] | None:
    boundary = FenceZone(True, obstacles.boundary_of(site))
    drawn = [boundary, *(FenceZone(False, ring) for ring in site.map.zones_m)]
    for detail_m in _DETAILS_M:
        zones = [_simpler(zone, detail_m, site) for zone in drawn]
        if sum(zone.size for zone in zones) <= room and all(_frees(z, flown) for z in zones):
            return zones
    return None


def _simpler(zone: FenceZone, detail_m: float, site: Site) -> FenceZone:
    if not detail_m or zone.circle:
        return zone
    shape = grown(Polygon(zone.ring_m), -detail_m if zone.includes else detail_m)
    shape = obstacles.part_at(shape, site.start_m[:2]) if zone.includes else shape
    return min(zone, zone._replace(ring_m=ring_of(shape.simplify(detail_m))), key=lambda z: z.size)


def _frees(zone: FenceZone, flown: Polygon) -> bool:
    shape = Polygon(zone.ring_m)
    return bool(shape.covers(flown) if zone.includes else shape.disjoint(flown))


def _around(flown: Polygon, room: int) -> FenceZone:
    """Where the drawing does not fit, one outline around the flight leaves out the zones too."""
    for detail_m in (1.5 * 1.5**n for n in range(12)):
        zone = FenceZone(True, ring_of(grown(flown, 1.1 * detail_m).simplify(detail_m)))
        if zone.size <= room and _frees(zone, flown):
            return zone
    return FenceZone(True, ring_of(grown(flown.oriented_envelope, 1).oriented_envelope))


def _tall_buildings(site: Site, flown: Polygon) -> Iterator[FenceZone]:
    """With their clearance, and the nearest to the flight first."""
    permitted = obstacles.permitted_area(site)
    blocks: Shape = shapely.get_parts(grown(obstacles.tall_area(site), site.building_clearance_m))
    for block in sorted(blocks[shapely.intersects(permitted, blocks)], key=flown.distance):
        outlines = block.oriented_envelope, block.simplify(1.5)
        zones = (FenceZone(False, ring_of(outline)) for outline in outlines)
        if zone := next((zone for zone in zones if _frees(zone, flown)), None):
            yield zone
