import io
import json
import math
import zipfile

import numpy as np
import pytest
import shapely
from shapely import Polygon

from sim_bridge.scenario import load_scenario
from tests import maps
from tests.maps import ELL, box, feature, geojson, line, pin, plan, polygon
from uav_agent.errors import InputError
from uav_agent.flight.airspace import airspace_of
from uav_agent.site import Anchor

ZONE, HOME = box(200, 40, 40, 30), (60, 60)


@pytest.fixture
def load(tmp_path):
    return lambda text, *more: load_scenario("field", [*maps.files(tmp_path, area=text), *more])


def same(ring, wanted):
    return Polygon(ring).hausdorff_distance(Polygon(wanted)) < 0.02


def tuples(points):
    return "<coordinates>\n" + " ".join(f"{x}, {y},0" for x, y in line(points)) + "</coordinates>"


def kml(hole=False):
    ring = "<{0}BoundaryIs><LinearRing>{1}</LinearRing></{0}BoundaryIs>".format
    home = "{},{},488".format(*maps.lat_lon(HOME)[::-1])
    zone = f"<Placemark><LineString>{tuples(ZONE)}</LineString></Placemark>"
    return f"""<?xml version="1.0" encoding="UTF-8"?>
    <kml xmlns="http://www.opengis.net/kml/2.2"><Document><Folder>{"" if hole else zone}
    <Placemark><name>Launch pad</name><Point><altitudeMode>absolute</altitudeMode>
      <coordinates>{home}</coordinates></Point></Placemark>
    <Placemark><name>Gate</name><Point><coordinates/></Point></Placemark></Folder>
    <Placemark><name><![CDATA[Field <b>]]></name><MultiGeometry>
      <Point><coordinates>8.5425,47.397</coordinates></Point>
      <Polygon>{ring("outer", tuples(ELL))}{ring("inner", tuples(ZONE)) * hole}</Polygon>
    </MultiGeometry></Placemark></Document></kml>"""


def kmz():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("doc.kml", kml())
    return data.getvalue()


CRS84 = {"type": "name", "properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}
FORMS = {
    "plan": plan(outside=[ZONE], home=HOME),
    "zone first": geojson(polygon(ZONE), polygon(ELL[::-1]), pin(HOME, 488)),
    "hole": geojson(polygon(ELL, ZONE), pin((9, 9), name="gate"), pin(HOME, 488, Name="Home")),
    "qgis": geojson(
        feature("MultiPolygon", [[line(ELL)], [line(ZONE)]]), pin(HOME, 488), crs=CRS84
    ),
    "lines": geojson(*(feature("LineString", line(r)) for r in (ELL, ZONE, ELL)), pin(HOME, 488)),
    "sequence": "".join(f"\x1e{json.dumps(f)}\n" for f in (polygon(ELL, ZONE), pin(HOME, 488))),
    "utf-16": geojson(polygon(ELL, ZONE), pin(HOME, 488)).encode("utf-16"),
    "kml": kml(),
    "kml with a hole": kml(hole=True),
    "kmz": kmz(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_site(load, form):
    scenario = load(FORMS[form])
    site = scenario.site
    (zone,) = site.map.zones_m
    assert same(site.map.boundary_m, ELL) and same(zone, ZONE)
    assert (site.size_m, *site.start_m) == pytest.approx((300, *HOME, 30), abs=0.02)
    assert (site.latitude_deg, site.longitude_deg) == pytest.approx((47.396, 8.542), abs=1e-8)
    assert site.ground_amsl_m == 488 and scenario.input_notes == ()


def test_circles_err_on_the_safe_side_and_inclusions_all_hold_at_once(load):
    circles = [((100, 100), 100, True), ((60, 100), 20, False)]
    site = load(plan([box(0, 0, 150, 300)], circles=circles)).site
    centre, (zone,) = shapely.Point(100, 100), site.map.zones_m
    assert max(x for x, _ in site.map.boundary_m) == pytest.approx(150, abs=0.05)
    assert max(math.dist(corner, centre.coords[0]) for corner in site.map.boundary_m) < 100.02
    assert 20 <= Polygon(zone).exterior.distance(shapely.Point(60, 100)) < 20.1


def test_the_first_version_of_a_plans_fence(load):
    fence = {"polygon": list(map(maps.lat_lon, ELL)), "version": 1}
    assert same(load(json.dumps({"fileType": "Plan", "geoFence": fence})).site.map.boundary_m, ELL)


def test_a_site_across_the_antimeridian(load):
    corner = Anchor(-16.8, 179.999, 0)
    site = load(geojson(feature("Polygon", [line(ELL, corner)]))).site
    assert same(site.map.boundary_m, ELL) and site.longitude_deg == pytest.approx(179.999)


def test_the_grounds_height_is_the_keys_then_the_files_then_noted(load):
    assert load(plan(home=HOME), "site.ground_amsl_m=12").site.ground_amsl_m == 12
    lacking = load(plan())
    assert lacking.site.ground_amsl_m == 0 and "site.ground_amsl_m" in lacking.input_notes[0]


def test_what_is_left_out_or_overruled_is_noted(load):
    road = feature("LineString", line(ZONE)[:3])
    far = polygon(box(900, 0, 800, 800), name="No-fly: airport")
    drawn = geojson(polygon(ELL), polygon(box(280, 0, 40, 40)), road, far, pin(HOME), pin((9, 9)))
    scenario = load(drawn, "site.size_m=77", "site.ground_amsl_m=1")
    assert len(scenario.site.map.zones_m) == 1 and scenario.site.size_m == 300
    told = (
        "1 line",
        "crosses the boundary",
        "outside the boundary",
        "2 points",
        "site.size_m has no",
    )
    assert all(each in note for each, note in zip(told, scenario.input_notes, strict=True))


def test_the_default_home_has_room_and_sees_most_of_the_site(load):
    random = np.random.default_rng(0)
    for _ in range(5):
        zones = [box(*random.uniform(0, 200, 2), *random.uniform(10, 40, 2)) for _ in range(2)]
        site = load(plan([box(0, 0, 300, 240)], zones)).site
        ground = Polygon(site.map.boundary_m).difference(shapely.union_all([*map(Polygon, zones)]))
        assert ground.buffer(-20).contains(shapely.Point(site.map.home_m))
        assert Polygon(airspace_of(site).outline_m).area > 0.5 * ground.area
    assert max(load(plan()).site.map.home_m) < 120  # where both arms of the L are in sight


def swapped(each):
    each["geometry"]["coordinates"].reverse()
    return each


PROJECTED = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3067"}}
BOW_TIE = [(0, 0), (300, 200), (300, 0), (0, 200)]
BAD = {
    "polygon 1 crosses itself at latitude 47.3968": plan([BOW_TIE]),
    "feature 2 crosses itself": geojson(polygon(box(-9, -9, 400, 400)), polygon(BOW_TIE)),
    "home is inside a no-fly zone, fence circle 1": plan(circles=[(HOME, 9, False)], home=HOME),
    "home is inside a no-fly zone, a hole": geojson(polygon(ELL, ZONE), pin((210, 50))),
    "home is 80 m outside the boundary": plan(home=(200, 200)),
    "latitude and longitude are swapped": geojson(polygon(ELL), swapped(pin(HOME))),
    "swapped\\? This format gives longitude first": geojson(feature("Point", [37.4, -122.1])),
    "EPSG::3067; export it in WGS 84": geojson(polygon(ELL), crs=PROJECTED),
    "not in degrees": geojson(feature("Polygon", [box(385_000, 6_672_000, 90, 90)])),
    "no inclusion fence": plan([], [ZONE]),
    "no one area in common": plan([box(0, 0, 50, 50), box(90, 0, 50, 50)]),
    "no polygon holds the others": geojson(polygon(ELL), polygon(box(400, 0, 50, 50))),
    "only no-fly zones": geojson(polygon(ZONE, name="NFZ 1")),
    "cover the whole site": plan([ZONE], [box(0, 0, 400, 400)]),
    "close its 1 line": geojson(feature("LineString", line(ELL)[:-1])),
    "fewer than three corners": plan([ELL[:2]]),
    "6,000.0 m across": plan([box(0, 0, 6000, 50)]),
    "could each be home": geojson(polygon(ELL), *(pin(HOME, name=f"Home {n}") for n in (1, 2))),
    "line 1 is not valid JSON": plan().replace(":", ";", 1),
    "is not valid KML": kml()[:-20],
    "is a GPX file": "<gpx version='1.1'></gpx>",
    "is empty": "",
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_map_gets_one_clear_message(load, message):
    with pytest.raises(InputError, match=message):
        load(BAD[message])


def test_no_damage_to_a_file_gives_anything_but_a_message(load):
    random, refused = np.random.default_rng(0), 0

    def damaged(node):
        if not (node and isinstance(node, dict | list)) or random.random() < 0.15:
            return [None, [], {}, "x", 0, [[]], [1], True][random.integers(8)]
        place = [*(node if isinstance(node, dict) else range(len(node)))][
            random.integers(len(node))
        ]
        node[place] = damaged(node[place])
        return node

    for form in ["plan", "hole", "qgis", "lines"] * 40:
        try:
            load(json.dumps(damaged(json.loads(FORMS[form]))))
        except InputError:
            refused += 1
    assert 40 < refused < 160
