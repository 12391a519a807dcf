"""`site.buildings`: the footprints that can matter, out of an extract of any size."""

import gc
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon

from sim_bridge.inputs import coordinates
from sim_bridge.inputs.fixes import counted
from sim_bridge.inputs.maps import geojson, osm_tags
from sim_bridge.inputs.maps.geojson import FeaturePart
from sim_bridge.inputs.maps.shapes import as_degrees, misplaced, read_file
from uav_agent.errors import InputError
from uav_agent.site import Anchor, Building

MAX_BUILDINGS, MAX_CORNERS = 100_000, 1_500_000  # near the site; so many fit in a log's header
_COVERED = 0.9  # of a building's footprint, for its parts to stand in its place
_SAME_TOWN_M = 1000.0


class Surroundings(NamedTuple):
    """Where buildings matter."""

    anchor: Anchor
    anchored_by: str  # for messages
    region: Polygon | shapely.MultiPolygon


def read_buildings(
    path: Path, around: Surroundings, default_height_m: float | None, notes: list[str]
) -> tuple[Building, ...]:
    was_collecting = gc.isenabled()
    gc.disable()  # it would walk millions of new lists, over and over
    try:
        return _read(path, around, default_height_m, notes)
    finally:
        if was_collecting:
            gc.enable()


def _read(
    path: Path, around: Surroundings, default_height_m: float | None, notes: list[str]
) -> tuple[Building, ...]:
    found = _footprints(path)
    shapes = _polygons(path, found, around)
    near = np.flatnonzero(shapely.intersects(around.region, shapely.envelope(shapes)))
    shapes = shapes[near]
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = [_mended(shape) for shape in shapes[broken]]
    kept = shapely.intersects(around.region, shapes) & (shapely.area(shapes) > 0.01)
    shapes, found = shapes[kept], [found[number] for number in near[kept]]
    if not found:
        notes.append(f"{path.name}: none of its buildings is on or beside the site")
        return ()
    if len(found) > MAX_BUILDINGS or shapely.get_num_coordinates(shapes).sum() > MAX_CORNERS:
        raise InputError(
            f"{path} is over the limit of {MAX_BUILDINGS:,} buildings and {MAX_CORNERS:,} corners "
            "on the site; draw a smaller boundary"
        )
    if mended := int(broken[kept].sum()):
        notes.append(f"{path.name}: mended {counted(mended, 'footprint')} with crossed lines")
    heights_m = np.array([osm_tags.height_m(part.properties) for part in found], np.float64)
    stands = _with_parts(
        shapes, heights_m, np.array([osm_tags.is_part(p.properties) for p in found])
    )
    if (lacking := np.flatnonzero(np.isnan(heights_m) & stands)).size:
        if default_height_m is None:
            raise InputError(
                f"{path}: {len(lacking):,} of the {stands.sum():,} buildings near the site give no "
                f"height or building:levels that can be read, such as {found[lacking[0]].label}; "
                "set site.building_height_m for them"
            )
        heights_m[lacking] = default_height_m
        notes.append(
            f"{path.name}: site.building_height_m, {default_height_m:g} m, is taken for "
            f"{len(lacking):,} of {counted(int(stands.sum()), 'building')}"
        )
    return _buildings(shapes[stands], heights_m[stands])


def _footprints(path: Path) -> list[FeaturePart]:
    """Each with its tags as its properties, and a list of rings as its coordinates."""
    document = geojson.parse_json(path, read_file("site.buildings", path))
    if isinstance(document, dict) and "fileType" in document:
        raise InputError(f"{path} is a QGroundControl plan; give it as site.area")
    found = list(geojson.parts(path, document))
    shapes = [part for part in found if part.kind == "Polygon"]
    # osmium writes a closed way twice, as a line and as an area.
    areas = {
        tuple(map(str, part.properties.items())) for part in shapes if len(shapes) < len(found)
    }
    shapes += [
        part._replace(coordinates=[part.coordinates])
        for part in found
        if part.kind == "LineString"
        and geojson.is_closed(part.coordinates)
        and tuple(map(str, part.properties.items())) not in areas
        and (not shapes or osm_tags.is_tagged(osm_tags.tags_of(part.properties)))
    ]
    tagged = [part._replace(properties=osm_tags.tags_of(part.properties)) for part in shapes]
    among_tagged = any(osm_tags.is_tagged(part.properties) for part in tagged)
    if buildings := [p for p in tagged if osm_tags.is_building(p.properties, among_tagged)]:
        return buildings
    held = "polygons, but none is tagged as a building" if shapes else "no polygons"
    raise InputError(f"{path} has no footprints of buildings: it has {held}")


def _polygons(path: Path, found: list[FeaturePart], around: Surroundings) -> NDArray[Any]:
    """In the site's metres. One whose outline is no ring is empty."""
    try:
        rings = [
            (number, ring)
            for number, part in enumerate(found)
            if len(part.coordinates[0]) > 2
            for ring in part.coordinates
            if len(ring) > 2
        ]
        degrees = as_degrees([at for _, ring in rings for at in ring], str(path), True)
    except InputError, TypeError:
        for part in found:  # to name the one at fault
            for ring in part.coordinates:
                as_degrees(ring, f"{path}, {part.label}", longitude_first=True)
        raise InputError(f"{path} has no footprint with three corners") from None
    points_m = coordinates.project(degrees, around.anchor)
    low_m, high_m = np.reshape(around.region.bounds, (2, 2))
    outside_m = np.hypot(*(points_m - points_m.clip(low_m, high_m)).T)
    if outside_m.min() > _SAME_TOWN_M:
        far = misplaced(degrees, around.anchor, around.anchored_by)
        raise InputError(f"{path}: the nearest building is {far}")
    of_ring = np.repeat(np.arange(len(rings)), [len(ring) for _, ring in rings])
    shapes = np.full(len(found), Polygon())
    closed: Any = shapely.linearrings(points_m, indices=of_ring)
    shapely.polygons(closed, indices=[number for number, _ in rings], out=shapes)
    shapely.prepare(around.region)
    return shapes


def _mended(shape: Polygon) -> shapely.Geometry:
    """All that its outline encloses, less its courtyards."""
    outline, *holes = (
        shapely.make_valid(Polygon(ring)).buffer(0) for ring in (shape.exterior, *shape.interiors)
    )
    return outline.difference(shapely.union_all(holes)) if holes else outline


def _with_parts(
    shapes: NDArray[Any], heights_m: NDArray[np.float64], is_part: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Which stand: a building gives way to parts that fill it and reach its height.

    A part with no height is given its building's, in `heights_m`.
    """
    stands, parts, wholes = (
        np.ones(len(shapes), bool),
        np.flatnonzero(is_part),
        np.flatnonzero(~is_part),
    )
    inside = shapely.point_on_surface(shapes[parts])
    of_part, of_whole = shapely.STRtree(shapes[wholes]).query(inside, "within")
    for whole in np.unique(of_whole):
        own, number = parts[of_part[of_whole == whole]], wholes[whole]
        heights_m[own] = np.where(np.isnan(heights_m[own]), heights_m[number], heights_m[own])
        filled = shapely.area(shapely.intersection(shapely.union_all(shapes[own]), shapes[number]))
        lower = heights_m[own].max() < heights_m[number]
        stands[number] = lower or filled < _COVERED * shapely.area(shapes[number])
    return stands


def _buildings(shapes: NDArray[Any], heights_m: NDArray[np.float64]) -> tuple[Building, ...]:
    """To the centimetre, and one for each piece."""
    pieces, of_shape = shapely.get_parts(shapely.set_precision(shapes, 0.01), return_index=True)
    rings, of_piece = shapely.get_rings(pieces, return_index=True)
    points = list(map(tuple, shapely.get_coordinates(rings).round(2).tolist()))
    ends = shapely.get_num_coordinates(rings).cumsum().tolist()
    outlines: dict[int, list[Any]] = {}
    for piece, start, end in zip(of_piece.tolist(), [0, *ends], ends, strict=False):
        outlines.setdefault(piece, []).append(tuple(points[start : end - 1]))
    piece_heights_m = heights_m[of_shape].round(2).tolist()
    made = (Building(piece_heights_m[n], own[0], tuple(own[1:])) for n, own in outlines.items())
    return tuple(dict.fromkeys(made))
