import json

import pytest
import shapely

from sim_bridge.inputs.maps import ground, osm_tags
from sim_bridge.scenario import load_scenario
from tests import maps
from tests.maps import box, feature, geojson, line, pin, plan, polygon, table
from uav_agent.errors import InputError

HOUSE = box(200, 40, 20, 20)


@pytest.fixture
def load(tmp_path):
    def load(*features, more=(), area=None, **texts):
        area = area or plan(home=(60, 60))
        named = maps.files(tmp_path, area=area, buildings=geojson(*features), **texts)
        return load_scenario("field", [*named, *more])

    return load


def heights(scenario):
    return [building.height_m for building in scenario.site.map.buildings]


@pytest.mark.parametrize(
    ("tags", "height_m"),
    [
        *(({"height": text}, 12.5) for text in (12.5, "12.5", "12,5", "12.5 m", "12.5m", "9;12.5")),
        *(({"height": text}, 12.192) for text in ("40'", "40 ft", "39'12\"")),
        ({"height": "10-15"}, 15),
        ({"height": "20", "building:levels": "2"}, 20),
        ({"height": "tall", "building:levels": "3.5"}, 10.5),
        ({"building:levels": 4, "roof:levels": "1"}, 15),
        ({"building_levels": "4", "height": None}, 12),
        ({"other_tags": '"name"=>"\\"A\\"","building:levels"=>"5"'}, 15),
        ({"tags": {"height": "7"}}, 7),
        *(({"height": text}, None) for text in ("", -1, 0, "99999", "nan", [3], True)),
    ],
)
def test_heights_as_mappers_write_them(tags, height_m):
    assert (osm_tags.height_m(osm_tags.tags_of(tags)) or None) == pytest.approx(height_m)


def test_only_buildings_that_can_matter_are_kept(load):
    scenario = load(
        polygon(HOUSE, box(205, 45, 5, 5), building="yes", height=1),
        feature("LineString", line(HOUSE), building="yes", height=1),  # osmium's copy
        feature(
            "MultiPolygon", [[line(box(x, 200, 9, 9))] for x in (10, 30)], building=1, height=2
        ),
        polygon(box(170, 150, 9, 9), building="yes", height=3),  # between the arms of the L
        polygon(box(-20, 50, 9, 9), building="yes", height=4),  # beside the boundary
        polygon(box(500, 50, 9, 9), building="yes", height=5),  # on the way to a device
        polygon(box(100, 10, 3, 3), man_made="chimney", height=6),
        polygon(box(50, 500, 9, 9), building="yes"),  # far off, and so needs no height
        polygon(box(0, 0, 99, 99), leisure="park"),
        polygon(box(0, 0, 99, 99), building="no"),
        polygon(box(0, 0, 99, 99), building="train_station", location="underground"),
        feature("LineString", line(HOUSE)[:3], highway="path"),
        pin((70, 70), building="entrance"),
        {"type": "Feature", "properties": None, "geometry": None},
        table=table([("far", (600, 55)), ("inside", (202, 42)), ("yard", (207, 47))]),
    )
    assert heights(scenario) == [1, 2, 2, 3, 4, 5, 6]
    assert ground.footprints(scenario.site.map.buildings)[0].area == pytest.approx(375, abs=0.5)
    assert scenario.input_notes == (
        "inside a building, and so never in line of sight: inside",
        "outside the site, and served from within it: far",
    )


def test_parts_stand_for_a_building_that_they_fill(load):
    def part(x, **tags):
        return polygon(box(x, 40, 10, 20), building__part="yes", **tags)

    whole = polygon(HOUSE, building="yes", height=40)
    assert heights(load(whole, part(200, height=8), part(210))) == [8, 40]
    assert heights(load(whole, part(200, height=8), part(210, height=9))) == [40, 8, 9]
    assert heights(load(polygon(HOUSE, building=1), part(200, height=8), part(210, height=9))) == [
        8,
        9,
    ]


def test_broken_rings_are_mended_and_untagged_footprints_count(load):
    bow_tie = polygon([(200, 40), (220, 60), (220, 40), (200, 60)], height=float("nan"))
    unclosed = feature("Polygon", [line(box(10, 10, 9, 9))[:-1]])
    sliver = feature("Polygon", [line(HOUSE[:2])[:2]])
    scenario = load(bow_tie, unclosed, sliver, more=["site.building_height_m=7"])
    shapes = ground.footprints(scenario.site.map.buildings)
    assert shapely.is_valid(shapes).all() and heights(scenario) == [7, 7, 7]
    assert shapely.area(shapes) == pytest.approx([100, 100, 81], abs=0.3)


def test_home_by_default_is_clear_of_buildings_on_a_drawn_site_and_on_a_square(load, tmp_path):
    blocks = [polygon(box(x, y, 50, 50), height=9) for x in (0, 60, 175) for y in (0, 60, 175)]
    anchor = ["site.latitude_deg=47.396", "site.longitude_deg=8.542", "site.ground_amsl_m=0"]
    drawn = load(*blocks, area=plan())
    square = load_scenario("field", [*anchor, f"site.buildings={tmp_path / 'buildings'}"])
    for site in (drawn.site, square.site):
        home = shapely.Point(site.map.home_m)
        assert shapely.distance(ground.footprints(site.map.buildings), home).min() > 15


def test_each_fault_is_named(load, tmp_path):
    good = polygon(HOUSE, building="yes", height=9)
    swapped = feature("Polygon", [[at[::-1] for at in line(HOUSE)]], height=9)
    faults = {
        "1 of the 2 buildings .* feature 2; set site.building_height_m": [
            good,
            polygon(box(10, 10, 9, 9), building="yes"),
        ],
        "home is on a building 9 m tall": [polygon(box(50, 50, 20, 20), height=9)],
        "home is 3.0 m from a building": [polygon(box(63, 50, 20, 20), height=9)],
        "latitude and longitude are swapped, here or in .*area": [swapped],
        "the nearest building is 19.9 km from": [polygon(box(20_000, 0, 9, 9), height=9)],
        "none is tagged as a building": [polygon(HOUSE, landuse="grass")],
        "it has no polygons": [pin((1, 1), building="yes")],
        "feature 2: its positions are not pairs": [
            good,
            feature("Polygon", [[1, 2, 3, 4]], height=1),
        ],
    }
    for message, features in faults.items():
        with pytest.raises(InputError, match=message):
            load(*features)
    with pytest.raises(InputError, match="needs to know where the site is"):
        load_scenario("field", maps.files(tmp_path, buildings=geojson(good)))
    with pytest.raises(InputError, match="Overpass's raw data"):
        load_scenario(maps.CAMPUS, maps.files(tmp_path, buildings=json.dumps({"elements": []})))
