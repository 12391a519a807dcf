"""What stands in the drone's way, and the part of a site from which the way home is clear."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from shapely import Polygon

from uav_agent.errors import InputError
from uav_agent.policy.observation import Array
from uav_agent.site import Building, Point, Ring, Site, SiteMap

HOME_TOLERANCE_M = 5.0  # how far from the site's home the drone may really take off
HOME_ROOM_M = 10.0  # around home: that, and the room beside Return's line
_BESIDE_RETURN_M = 3.0  # for gusts, and the error of the GPS
_DETAIL_M = 0.5  # what a simpler outline may give up, at first
_MOST_EDGES = 48
_EDGES_AT_ONCE = 50

Shape = Any  # a geometry of shapely's


def ring_of(polygon: Polygon) -> Ring:
    return tuple((x, y) for x, y in polygon.exterior.coords[:-1])


def grown(shape: Shape, by_m: float) -> Shape:
    """By at least that much at every corner, in few edges. A negative distance shrinks it."""
    return shapely.buffer(shape, by_m, join_style="mitre", mitre_limit=1.1)


def part_at(shape: Shape, point: Point) -> Shape:
    """The piece that holds the point, or an empty one."""
    parts = (part for part in shapely.get_parts(shape) if shapely.contains_xy(part, *point))
    return next(parts, Polygon())


def _footprint(building: Building) -> Shape:
    return shapely.make_valid(Polygon(building.outline_m, building.courtyards_m))


@lru_cache(maxsize=4)
def _footprints(drawn: SiteMap) -> shapely.STRtree:
    return shapely.STRtree([_footprint(building) for building in drawn.buildings])


def buildings_near(site: Site, shape: Shape, within_m: float) -> list[tuple[float, Building]]:
    """Each with its distance. The first call for a site is slow: it must not come in a tick."""
    tree = _footprints(site.map)
    near = tree.query(shape, "dwithin", within_m)
    return [(shape.distance(tree.geometries[n]), site.map.buildings[n]) for n in near]


def is_tall(building: Building, site: Site) -> bool:
    """Whether it is flown around. The others are flown over."""
    return building.height_m + site.building_clearance_m > site.service_heights_m[0]


def tall_area(site: Site) -> Shape:
    return shapely.union_all([_footprint(b) for b in site.map.buildings if is_tall(b, site)])


def boundary_of(site: Site) -> Ring:
    """As drawn, or around a square's margin."""
    low, high = -site.margin_m, site.size_m + site.margin_m
    return site.map.boundary_m or ((low, low), (high, low), (high, high), (low, high))


def permitted_area(site: Site) -> Shape:
    """Inside the boundary, and outside the no-fly zones."""
    zones = shapely.union_all([Polygon(zone) for zone in site.map.zones_m])
    return Polygon(boundary_of(site)).difference(zones)


def returnable_area(site: Site) -> Polygon:
    """Where a straight line to any allowed point of take-off passes everything at a distance.

    That is the visibility polygon of a disc around home.
    """
    home, tall = site.start_m[:2], tall_area(site)
    _insist_on_room(site, tall)
    free = permitted_area(site).difference(grown(tall, site.building_clearance_m))
    free = part_at(grown(free, -_BESIDE_RETURN_M - _DETAIL_M), home).simplify(_DETAIL_M)
    seen = part_at(free.intersection(_unshadowed(free, home)), home)
    detail_m = _DETAIL_M
    while True:
        area = part_at(grown(seen, -detail_m), home).simplify(detail_m)
        if len(area.exterior.coords) <= _MOST_EDGES:
            return Polygon(area.exterior)
        detail_m *= 1.5


def _insist_on_room(site: Site, tall: Shape) -> None:
    home = shapely.Point(site.start_m[:2])
    outside = Polygon(boundary_of(site)).envelope.buffer(1).union(home.buffer(1))
    hazards = {
        "the boundary": (outside.difference(Polygon(boundary_of(site))), HOME_ROOM_M),
        "a no-fly zone": (
            shapely.MultiPolygon([Polygon(z) for z in site.map.zones_m]),
            HOME_ROOM_M,
        ),
        f"a building too tall to fly over at {site.service_heights_m[0]:g} m": (
            tall,
            HOME_ROOM_M + site.building_clearance_m,
        ),
    }
    for name, (shape, needed_m) in hazards.items():
        if (distance_m := home.distance(shape)) < needed_m:
            raise InputError(
                f"home is {math.floor(distance_m)} m from {name}, and the take-off and Return "
                f"need {needed_m:g} m; move home in site.area"
                + (", or fly higher" if shape is tall else "")
            )


def _unshadowed(free: Polygon, home: Point) -> Shape:
    """The nearest edges come first, since in a town they hide most of the others."""
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(free)]
    lines = np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in rings])
    lines = lines[np.linalg.norm(lines - home, axis=-1).min(axis=1).argsort()]
    seen, far_m = grown(free.envelope, 1), 4 * math.dist(free.bounds[:2], free.bounds[2:])
    while len(lines):
        nearest, lines = np.split(lines, [_EDGES_AT_ONCE])
        seen = seen.difference(_shadows(nearest, home, far_m))
        shapely.prepare(seen)
        lines = lines[shapely.intersects(seen, shapely.linestrings(lines))]
    return seen


def _shadows(lines: Array, home: Point, far_m: float) -> Shape:
    """All that lies behind the edges (E, 2, 2), as seen from anywhere in the disc around home."""
    angles = np.arange(12) * math.tau / 12
    radius_m = HOME_TOLERANCE_M / math.cos(math.pi / 12)
    eyes = np.array(home) + radius_m * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    away = lines[:, :, None] - eyes
    away /= np.linalg.norm(away, axis=-1, keepdims=True)
    between = away.sum(axis=1)  # so that the shadow of a long, near edge is deep enough too
    between /= np.linalg.norm(between, axis=-1, keepdims=True)
    ends = (lines[:, :, None] + far_m * away).reshape(len(lines), -1, 2)
    corners = np.concatenate([lines, ends, lines[:, :1] + far_m * between], axis=1)
    return shapely.union_all(shapely.convex_hull(shapely.multipoints(corners)))
