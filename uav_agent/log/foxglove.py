"""What Foxglove and Lichtblick need of a log: schemas that they can parse, and topics for a map."""

from collections.abc import Iterator
from typing import Any

import msgspec

from uav_agent.log.entries import Entry, to_record
from uav_agent.records import TOPICS, Header, VehicleState
from uav_agent.site import Anchor, Ring

Schema = dict[str, Any]

_SCALARS = ("boolean", "integer", "number", "string")
_FIX_PERIOD_S = 0.5


def json_schema(kind: type[msgspec.Struct]) -> bytes:
    """Its schema, with only those `properties` that Foxglove has a type for.

    One property of another kind (a union, or a list of lists) makes it refuse the whole topic.
    Those go under `patternProperties`, which validators read and Foxglove does not.
    """
    (root,), parts = msgspec.json.schema_components([kind], ref_template="{name}")

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(plain, node))
        if not isinstance(node, dict):
            return node
        node = parts.get(node.get("$ref", ""), node)
        return _simplified({key: plain(item) for key, item in node.items()})

    schema = plain(root)
    for name, field in parts[root["$ref"]]["properties"].items():
        if field.get("anyOf") == [{"type": "number"}, {"type": "null"}]:
            # Any number is null where it was NaN. As a plain one it can be plotted.
            del schema["patternProperties"][f"^{name}$"]
            schema["properties"][name] = {"type": "number"}
    return msgspec.json.encode(schema)


def _simplified(node: Schema) -> Schema:
    if "enum" in node and all(isinstance(value, str) for value in node["enum"]):
        return node | {"type": "string"}
    if (items := node.get("prefixItems")) and all(item == items[0] for item in items):
        return {key: value for key, value in node.items() if key != "prefixItems"} | {
            "items": items[0]
        }
    if node.get("type") != "object":
        return node
    fields = node.setdefault("properties", {})  # Foxglove needed the key until late in 2023
    if others := {f"^{name}$": field for name, field in fields.items() if not _has_type(field)}:
        typed = {name: field for name, field in fields.items() if _has_type(field)}
        return node | {"properties": typed, "patternProperties": others}
    return node


def _has_type(field: Schema) -> bool:
    element = field.get("items") if field.get("type") == "array" else field
    return isinstance(element, dict) and element.get("type") in (*_SCALARS, "object")


class _Time(msgspec.Struct):
    sec: int
    nsec: int


class LocationFix(msgspec.Struct):
    timestamp: _Time
    frame_id: str
    latitude: float
    longitude: float
    altitude: float  # above mean sea level
    position_covariance: list[float]
    position_covariance_type: int  # 0 is unknown


class GeoJSON(msgspec.Struct):
    geojson: str


# The map knows these by their schemas' names: `foxglove.` and the name of the class.
MAP_TOPICS: dict[type[msgspec.Struct], str] = {LocationFix: "/location", GeoJSON: "/site"}


class MapMessages:
    """Made from the records whenever a log is written, so they are never sent, read or merged."""

    def __init__(self) -> None:
        self._anchors: dict[str, Anchor] = {}  # by session
        self._period = -1

    def after(self, entry: Entry) -> Iterator[msgspec.Struct]:
        if entry.topic == TOPICS[Header] and isinstance(header := to_record(entry), Header):
            self._anchors[entry.session] = header.anchor
            yield _outlines(header)
        elif entry.topic == TOPICS[VehicleState] and entry.time_s // _FIX_PERIOD_S != self._period:
            self._period = int(entry.time_s // _FIX_PERIOD_S)
            anchor, state = self._anchors.get(entry.session), to_record(entry)
            if anchor and isinstance(state, VehicleState):
                time = _Time(*divmod(round(entry.time_s * 1e9), 10**9))
                place = *anchor.to_earth(state.x_m, state.y_m), anchor.ground_amsl_m + state.z_m
                yield LocationFix(time, "drone", *place, [0.0] * 9, 0)


def _outlines(header: Header) -> GeoJSON:
    """The map panel takes a feature's `style` as Leaflet's options for a path."""
    drawn, (west, south, east, north) = header.site.map, header.fence_m

    def closed(ring: Ring) -> list[tuple[float, float]]:
        degrees = (header.anchor.to_earth(*corner) for corner in (*ring, ring[0]))
        return [(round(longitude, 7), round(latitude, 7)) for latitude, longitude in degrees]

    def feature(name: str, kind: str, coordinates: object, colour: str = "") -> dict[str, object]:
        properties = {"name": name} | ({"style": {"color": colour, "weight": 1}} if colour else {})
        geometry = {"type": kind, "coordinates": coordinates}
        return {"type": "Feature", "properties": properties, "geometry": geometry}

    box = (west, south), (east, south), (east, north), (west, north)
    features = [
        feature("site", "LineString", closed(header.site.edge_m)),
        feature("fence", "LineString", closed(drawn.boundary_m or box)),
        *(
            feature(f"building, {b.height_m:g} m", "Polygon", [*map(closed, b.rings_m)], "#6b645a")
            for b in drawn.buildings
        ),
        *(feature("no-fly zone", "Polygon", [closed(zone)], "#c62f2f") for zone in drawn.zones_m),
    ]
    if header.outline_m and (drawn.boundary_m or drawn.buildings):
        features.append(feature("airspace", "LineString", closed(header.outline_m), "#1591ad"))
    if drawn.home_m:
        features.append(feature("home", "Point", closed((drawn.home_m,))[0]))
    collection = {"type": "FeatureCollection", "features": features}
    return GeoJSON(msgspec.json.encode(collection).decode())
