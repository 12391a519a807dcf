"""The polygons, closed paths and places of a KML or KMZ file."""

import re
from pathlib import Path
from typing import Any

from sim_bridge.inputs.maps.shapes import Degrees, Drawing, Pin, Shape, as_degrees
from sim_bridge.inputs.tracks import kml_in_kmz
from sim_bridge.inputs.xml_tracks import feature_name, parse_kml
from uav_agent.errors import InputError

_CLOSED_WITHIN_DEG = 1e-5  # about a metre: Google Earth's path tool does not snap


def drawing(path: Path, data: bytes) -> Drawing:
    root = parse_kml(path, kml_in_kmz(path, data) if data[:2] == b"PK" else data)
    shapes, pins, open_lines = [], [], 0
    for mark in root.iter("{*}Placemark"):
        name = " ".join(feature_name(mark).split())
        label = (
            f"the placemark {name!r:.40}" if name else f"the placemark on line {mark.sourceline}"
        )
        where = f"{path}, {label}"
        for polygon in mark.iter("{*}Polygon"):
            outline, holes = (
                [_degrees(ring, where) for ring in polygon.iterfind(f"{{*}}{side}/{{*}}LinearRing")]
                for side in ("outerBoundaryIs", "innerBoundaryIs")
            )
            if not outline:
                raise InputError(f"{where}: its polygon has no outer boundary")
            shapes.append(Shape(label, outline[0], tuple(holes)))
        for line in mark.iter("{*}LineString", "{*}LinearRing"):
            if _tuples(line) and not line.getparent().tag.endswith("BoundaryIs"):
                points = _degrees(line, where)
                meets = abs(points[0] - points[-1]).max() < _CLOSED_WITHIN_DEG and len(points) > 3
                if meets or line.tag.endswith("LinearRing"):
                    shapes.append(Shape(label, points[:-1] if meets else points))
                else:
                    open_lines += 1
        if all(part is None for part in map(mark.find, (".//{*}Polygon", ".//{*}LineString"))):
            # Beside a shape, a point only carries its label.
            places = filter(_tuples, mark.iter("{*}Point"))
            pins += [Pin(name, _degrees(place, where), _amsl_m(place)) for place in places]
    if not shapes and root.find(".//{*}NetworkLink") is not None:
        raise InputError(f"{path} only links to a map elsewhere; export it with its data")
    return Drawing(shapes, pins, open_lines)


def _tuples(geometry: Any) -> list[list[str]]:
    text = re.sub(r"\s*,\s*", ",", geometry.findtext("{*}coordinates", ""))
    return [position.split(",") for position in text.split()]


def _degrees(geometry: Any, where: str) -> Degrees:
    positions = _tuples(geometry)
    if any(len(position) > 4 for position in positions):
        raise InputError(f"{where}: its positions must be apart by spaces, with decimal points")
    return as_degrees(positions, where, longitude_first=True)


def _amsl_m(point: Any) -> float | None:
    """In any other mode, KML's height is ignored, or is above the ground."""
    if point.findtext("{*}altitudeMode", "").strip() != "absolute":
        return None
    try:
        return float(_tuples(point)[0][2])
    except IndexError, ValueError:
        return None
