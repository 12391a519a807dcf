"""A log in Foxglove's and Lichtblick's terms."""

import json

import jsonschema
import pytest
from mcap.reader import make_reader
from shapely.geometry import shape

from sim_bridge.scenario import load_scenario
from tests.ground_station.flights import header, relay_records, serve_records
from tests.maps import CAMPUS
from tests.support import write_log
from uav_agent.log.foxglove import MAP_TOPICS, json_schema
from uav_agent.records import TOPICS, Prediction, VehicleState


def assert_parseable(schema):
    """Each object lists properties, each of one named type, and no array holds arrays."""
    assert schema["type"] == "object"
    for name, field in schema["properties"].items():
        element = field["items"] if field.get("type") == "array" else field
        assert "oneOf" not in field, name
        assert element.get("type") in ("boolean", "integer", "number", "string", "object"), name
        if element["type"] == "object":
            assert_parseable(element)


@pytest.mark.parametrize("kind", [*TOPICS, *MAP_TOPICS])
def test_every_topic_can_be_parsed_and_describes_every_field(kind):
    schema = json.loads(json_schema(kind))
    assert_parseable(schema)
    others = {pattern.strip("^$") for pattern in schema.get("patternProperties", {})}
    assert schema["properties"].keys() | others == set(kind.__struct_fields__)
    assert kind is not VehicleState or not others


def test_messages_fit_their_schemas_and_the_map_has_the_drone_and_the_site(tmp_path):
    prediction = Prediction(time_s=0, metrics={}, track_m=[(1, 2)])
    write_log(tmp_path / "a.mcap", [*serve_records(1), *relay_records(), prediction])
    found = {}
    with (tmp_path / "a.mcap").open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages():
            found.setdefault(channel.topic, (schema, json.loads(message.data)))
    for schema, message in found.values():
        jsonschema.validate(message, json.loads(schema.data))
    (schema, fix), anchor = found["/location"], header().anchor
    assert schema.name == "foxglove.LocationFix"
    place = anchor.to_site(fix["latitude"], fix["longitude"], fix["altitude"])
    assert place == pytest.approx((200, 200, 0))
    schema, drawing = found["/site"]
    assert schema.name == "foxglove.GeoJSON"
    site, _ = json.loads(drawing["geojson"])["features"]
    assert site["geometry"]["coordinates"][0] == [anchor.longitude_deg, anchor.latitude_deg]


def test_the_map_has_a_drawn_sites_zones_buildings_and_home(tmp_path):
    campus = load_scenario(CAMPUS)
    write_log(tmp_path / "a.mcap", [header(campus, anchor=campus.site.anchor)])
    with (tmp_path / "a.mcap").open("rb") as file:
        ((_, _, message),) = make_reader(file).iter_messages(["/site"])
    features = json.loads(json.loads(message.data)["geojson"])["features"]
    shapes = {each["properties"]["name"]: shape(each["geometry"]) for each in features}
    source = json.loads(CAMPUS.with_name("buildings.geojson").read_text())["features"][0]
    assert shapes["building, 22 m"].hausdorff_distance(shape(source["geometry"])) < 1e-6
    assert shapes["site"].convex_hull.contains(shapes["home"].union(shapes["no-fly zone"]))
