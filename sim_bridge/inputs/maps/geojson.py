"""GeoJSON (RFC 7946), whole or as a sequence of features, and the drawing that it holds."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from sim_bridge.inputs.maps.shapes import IN_DEGREES, Drawing, Pin, Shape, as_degrees, circle
from sim_bridge.tables.formats import other_format
from sim_bridge.tables.reader import decode
from uav_agent.errors import InputError

# WGS 84, and the continental datums that are within a metre or two of it.
_IN_DEGREES = re.compile(r"CRS:?(84|83)|\b(4326|4979|4258|4269|4283|7844|4167|4674|4171)$", re.I)
_KINDS = ("Point", "LineString", "Polygon")


class FeaturePart(NamedTuple):
    """One point, line or polygon of a feature."""

    number: int  # of the feature, from 1
    kind: str
    coordinates: Any
    properties: dict[str, Any]

    @property
    def name(self) -> str:
        names = (v for k, v in self.properties.items() if k.lower() in ("name", "title", "label"))
        return " ".join(str(next(filter(None, names), "")).split())

    @property
    def label(self) -> str:
        name = self.name or self.properties.get("@id")
        return f"feature {self.number}" + (f" ({name!r:.40})" if name else "")


def parse_json(path: Path, data: bytes) -> Any:
    """A sequence of values, one to a line, gives a list."""
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError, UnicodeError, RecursionError:
        pass  # not plain UTF-8, or not one value
    text = "" if b"\0\0\0" in data[:512] else decode(data, path).replace("\x1e", "").strip()
    if not text.startswith(("{", "[")):
        found = other_format(path, data) if data.strip() else f"{path} is empty"
        kind = re.split("[;:] ", found)[0] if found else f"{path} is not JSON"
        raise InputError(f"{kind}; export the map as GeoJSON")
    text = re.sub(r'(":\s*)NaN\b', r"\1null", text)  # as Python writes a tag with no value
    try:
        if re.match(r"\{[^\n]*\}\s*\n\s*\{", text):
            return msgspec.json.Decoder().decode_lines(text)
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        at = re.search(r"\(byte (\d+)\)", str(error))
        line = ", line " + str(text.encode()[: int(at[1])].count(b"\n") + 1) if at else ""
        raise InputError(f"{path}{line} is not valid JSON: {error}") from None


def parts(path: Path, document: Any) -> Iterator[FeaturePart]:
    features = document
    if isinstance(document, dict):
        _check_kind(path, document)
        features = document.get("features", [document])
    if not isinstance(features, list):
        raise InputError(f"{path} is not GeoJSON: it has no list of features")
    for number, feature in enumerate(features, 1):
        try:
            properties = feature.get("properties") or {}
            for kind, coordinates in _simple(feature.get("geometry", feature)):
                yield FeaturePart(number, kind, coordinates, {**properties})
        except AttributeError, KeyError, TypeError:
            raise InputError(f"{path}, feature {number} is not a GeoJSON feature") from None


def _check_kind(path: Path, document: dict[str, Any]) -> None:
    if "elements" in document:
        raise InputError(f"{path} is Overpass's raw data; export it as GeoJSON")
    if document.get("type") == "Topology" or "spatialReference" in document:
        raise InputError(f"{path} is TopoJSON or Esri's JSON; export it as GeoJSON")
    if "type" not in document:
        raise InputError(f"{path} is JSON, but not GeoJSON: it has no type")
    crs = document.get("crs")
    named = crs.get("properties") if isinstance(crs, dict) else None
    name = str(named.get("name", named.get("code", "")) if isinstance(named, dict) else "")
    if name and not _IN_DEGREES.search(name):
        raise InputError(f"{path} is in the coordinate system {name:.60}; {IN_DEGREES}")


def _simple(geometry: Any) -> Iterator[tuple[str, Any]]:
    if geometry is None:
        return
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _simple(member)
    elif kind.removeprefix("Multi") in _KINDS:
        members = geometry["coordinates"] if kind not in _KINDS else [geometry["coordinates"]]
        yield from ((kind.removeprefix("Multi"), [*each]) for each in members if each)
    else:
        raise KeyError(kind)


def is_closed(line: list[Any]) -> bool:
    return len(line) > 3 and line[0] == line[-1]


def drawing(path: Path, document: Any) -> Drawing:
    shapes, pins, open_lines = [], [], 0
    for part in parts(path, document):
        where = f"{path}, {part.label}"
        if part.kind == "Point":
            place = as_degrees([part.coordinates], where, longitude_first=True)
            if radius_m := part.properties.get("radius"):  # as Leaflet's editors save a circle
                shapes.append(circle(where, place, radius_m, None)._replace(label=part.label))
            else:
                height_m = [*part.coordinates, None][2]
                pins.append(
                    Pin(part.name, place, height_m if type(height_m) in (int, float) else None)
                )
        elif part.kind == "Polygon" or is_closed(part.coordinates):
            lines = part.coordinates if part.kind == "Polygon" else [part.coordinates]
            outline, *holes = (as_degrees(line, where, longitude_first=True) for line in lines)
            shapes.append(Shape(part.label, outline, tuple(holes)))
        else:
            open_lines += 1
    return Drawing(shapes, pins, open_lines)
