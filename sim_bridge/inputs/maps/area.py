"""`site.area`: the boundary, the no-fly zones and home, from a plan or a drawing."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from msgspec.structs import replace
from shapely import Point, Polygon

from sim_bridge.inputs import coordinates
from sim_bridge.inputs.fixes import counted
from sim_bridge.inputs.maps import geojson, plan
from sim_bridge.inputs.maps.shapes import Drawing, Pin, Shape, misplaced, read_file, ring_of
from uav_agent.errors import InputError
from uav_agent.site import MAX_SIZE_M, MIN_SIZE_M, Anchor, SiteMap

MAX_ZONES = 500
MAX_CORNERS = 20_000  # of the boundary and the zones together
_NAMED_ZONE = re.compile(r"no.?fly|\bnfz|exclu|keep.?out|prohibit|forbidden", re.I)
_NAMED_HOME = re.compile(r"\bhome|launch|take.?off", re.I)
_ELSEWHERE_M = 50_000


class Area(NamedTuple):
    anchor: Anchor
    size_m: float
    map: SiteMap


def read_area(path: Path, notes: list[str]) -> Area:
    drawn = _drawing(path, read_file("site.area", path))
    if not drawn.shapes:
        lines = f"; close its {counted(drawn.open_lines, 'line')}" if drawn.open_lines else ""
        raise InputError(f"{path} has no polygon to be the boundary{lines}")
    if drawn.open_lines:
        notes.append(f"{path.name}: left out {counted(drawn.open_lines, 'line')}, as not closed")
    shapes = _with_roles(path, drawn.shapes, notes)
    anchor = _anchor(path, [shape for shape in shapes if shape.inclusion])
    boundary = _boundary(path, shapes, anchor)
    size_m = max(boundary.bounds[2:])
    if not MIN_SIZE_M <= size_m <= MAX_SIZE_M:
        raise InputError(
            f"{path}: the boundary is {size_m:,.1f} m across; "
            f"a site is from {MIN_SIZE_M:g} to {MAX_SIZE_M:,g} m"
        )
    outer = Polygon(boundary.exterior)
    zones = {
        f"a hole in the boundary ({n})": Polygon(h) for n, h in enumerate(boundary.interiors, 1)
    }
    zones |= _zones(path, shapes, outer, anchor, notes)
    if (
        len(zones) > MAX_ZONES
        or shapely.get_num_coordinates([outer, *zones.values()]).sum() > MAX_CORNERS
    ):
        raise InputError(
            f"{path} is over the limit of {MAX_ZONES} zones and {MAX_CORNERS:,} corners; "
            "if it holds buildings, give those as site.buildings"
        )
    if outer.difference(shapely.union_all([*zones.values()])).area < 1:
        raise InputError(f"{path}: the no-fly zones cover the whole site")
    rings = [
        ring_of(shapely.geometry.polygon.orient(p).exterior.coords)
        for p in (outer, *zones.values())
    ]
    found = SiteMap(rings[0], tuple(rings[1:]))
    if pin := _home_pin(path, drawn.pins, anchor, outer, notes):
        x_m, y_m = _home_m(path, pin, anchor, outer, zones)
        known = pin.amsl_m and -450 <= pin.amsl_m <= 7000  # editors write 0 for no height
        found = replace(found, home_m=(x_m, y_m), home_amsl_m=pin.amsl_m if known else None)
    return Area(anchor, round(size_m, 2), found)


def _drawing(path: Path, data: bytes) -> Drawing:
    head = data[:4096].replace(b"\0", b"")
    if re.search(rb"<(\w+:)?(kml|Document|Folder|Placemark)[\s>]", head) or (
        path.suffix.lower() in (".kml", ".kmz") and b"{" not in head[:8] and data.strip()
    ):
        from sim_bridge.inputs.maps import kml  # a companion lacks its libraries

        return kml.drawing(path, data)
    document = geojson.parse_json(path, data)
    return (plan.drawing if plan.is_plan(document) else geojson.drawing)(path, document)


def _with_roles(path: Path, shapes: list[Shape], notes: list[str]) -> list[Shape]:
    """In a drawing, the polygon that holds the others is the boundary."""
    if shapes[0].inclusion is not None:
        return shapes
    origin = coordinates.middle_of(shapes[0].outline)
    outlines = [Polygon(_polygon(path, shape, origin).exterior) for shape in shapes]
    unnamed = [n for n, shape in enumerate(shapes) if not _NAMED_ZONE.search(shape.label)]
    largest = max(range(len(shapes)), key=lambda n: outlines[n].area)
    if not unnamed:
        raise InputError(f"{path} has only no-fly zones; draw the boundary around them")
    if not all(outlines[largest].covers(outlines[n]) for n in unnamed):
        largest = max(unnamed, key=lambda n: outlines[n].area)
    whole, kept = outlines[largest], [shapes[largest]._replace(inclusion=True)]
    for number, (shape, outline) in enumerate(zip(shapes, outlines, strict=True)):
        if whole.symmetric_difference(outline).area < 1e-3 * whole.area:  # itself, or a copy
            kept += [
                Shape(f"a hole in {shape.label}", hole, (), False)
                for hole in shape.holes
                if number != largest
            ]
            continue
        if number in unnamed and outline.difference(whole).area > 1:
            if whole.distance(outline) > _ELSEWHERE_M:
                far = misplaced(
                    shape.outline, coordinates.middle_of(kept[0].outline), kept[0].label
                )
                raise InputError(f"{path}: {shape.label} is {far}")
            if not whole.intersection(outline).area or outline.area > whole.area / 2:
                raise InputError(
                    f"{path}: no polygon holds the others, so none is the boundary: {shape.label} "
                    f"is not inside {kept[0].label}. Remove one, or name it 'no-fly zone'"
                )
            notes.append(
                f"{path.name}: {shape.label} crosses the boundary, and is taken for a no-fly zone"
            )
        kept.append(shape._replace(inclusion=False))
    return kept


def _polygon(path: Path, shape: Shape, origin: Anchor) -> Polygon:
    rings = [coordinates.project(ring, origin) for ring in (shape.outline, *shape.holes)]
    if min(len(np.unique(ring, axis=0)) for ring in rings) < 3:
        raise InputError(f"{path}: {shape.label} has fewer than three corners")
    polygon = Polygon(rings[0], rings[1:])
    if not polygon.is_valid:
        reason, x_m, y_m = re.split(r"[\[\] ](?=[-\d]|$)", shapely.is_valid_reason(polygon))[:3]
        latitude, longitude = origin.to_earth(float(x_m), float(y_m))
        fault = "crosses itself" if "ntersection" in reason else f"is no polygon ({reason.lower()})"
        raise InputError(
            f"{path}: {shape.label} {fault} at latitude {latitude:.6f}, longitude {longitude:.6f}; "
            "draw its corners in order"
        )
    return shapely.remove_repeated_points(polygon, 0.02) if polygon.area > 1 else polygon


def _boundary(path: Path, shapes: list[Shape], origin: Anchor) -> Polygon:
    """PX4 keeps a vehicle inside every inclusion fence at once."""
    inclusions = [shape for shape in shapes if shape.inclusion]
    common = shapely.intersection_all([_polygon(path, shape, origin) for shape in inclusions])
    if not isinstance(common, Polygon) or common.is_empty:
        raise InputError(
            f"{path}: {' and '.join(shape.label for shape in inclusions):.200} are inclusion "
            "fences with no one area in common, and PX4 keeps inside all at once; leave one of them"
        )
    return common


def _anchor(path: Path, inclusions: list[Shape]) -> Anchor:
    origin = coordinates.middle_of(inclusions[0].outline)
    corner = origin.to_earth(*_boundary(path, inclusions, origin).bounds[:2])
    return Anchor(round(corner[0], 9), round(corner[1], 9), 0.0)


def _zones(
    path: Path, shapes: list[Shape], boundary: Polygon, anchor: Anchor, notes: list[str]
) -> dict[str, Polygon]:
    """By label. A hole in a zone cannot be reached, and so is filled."""
    zones: dict[str, Polygon] = {}
    for number, shape in enumerate(shape for shape in shapes if not shape.inclusion):
        zone = Polygon(_polygon(path, shape, anchor).exterior)
        if zone.intersects(boundary):
            zones[shape.label + (f" ({number + 1})" if shape.label in zones else "")] = zone
        elif "swapped" in (far := misplaced(shape.outline, anchor, "the boundary")):
            raise InputError(f"{path}: {shape.label} is {far}")
        else:
            notes.append(f"{path.name}: left out {shape.label}, which is outside the boundary")
    return zones


def _home_pin(
    path: Path, pins: list[Pin], anchor: Anchor, boundary: Polygon, notes: list[str]
) -> Pin | None:
    named = [pin for pin in pins if _NAMED_HOME.search(pin.name)]
    named = [pin for pin in named if pin.name.lower() == "home"] or named
    if len(named) > 1:
        names = " and ".join(f"{pin.name!r:.40}" for pin in named[:2])
        raise InputError(f"{path}: {names} could each be home; name one point 'home', and no other")
    if named or not pins:
        return next(iter(named), None)
    only = pins[0]
    inside = boundary.contains(Point(coordinates.project(only.degrees, anchor)[0]))
    if len(pins) > 1 or (only.name and not inside):
        notes.append(f"{path.name}: left out {counted(len(pins), 'point')}, as not named 'home'")
        return None
    if only.name:
        notes.append(f"{path.name}: its one point, {only.name!r:.40}, is taken for home")
    return only


def _home_m(
    path: Path, pin: Pin, anchor: Anchor, boundary: Polygon, zones: dict[str, Polygon]
) -> list[float]:
    home_m: list[float] = coordinates.project(pin.degrees, anchor)[0].round(2).tolist()
    home = Point(home_m)
    if boundary.distance(home) > _ELSEWHERE_M:
        raise InputError(f"{path}: home is {misplaced(pin.degrees, anchor, 'the boundary')}")
    if not boundary.contains(home):
        raise InputError(
            f"{path}: home is {boundary.distance(home):,.0f} m outside the boundary; move it inside"
        )
    for label, zone in zones.items():
        if zone.intersects(home):
            raise InputError(f"{path}: home is inside a no-fly zone, {label}; move it out")
    return home_m
