import numpy as np
import pytest
import shapely
from msgspec.structs import replace

from tests.uav_agent.flight.sites import ELL, random_site
from uav_agent.autopilot.fence import flown_area
from uav_agent.autopilot.site_fence import site_fence
from uav_agent.autopilot.zones import zones_of
from uav_agent.flight.obstacles import permitted_area, ring_of
from uav_agent.site import Anchor

ANCHOR = Anchor(47, 8, 400)


def stored(site, room):
    items = [i for zone in site_fence(site, flown_area(site), room) for i in zone.items(ANCHOR, 0)]
    assert len(items) <= room
    return list(zones_of(items, ANCHOR))


def allows(zones, point):
    return all(zone.allows(point) for zone in zones)


@pytest.mark.parametrize("room", [4, 20, 64])
@pytest.mark.parametrize("seed", range(6))
def test_the_fence_fits_and_never_stops_the_flight(seed, room):
    site = random_site(np.random.default_rng(seed))
    zones = stored(site, room)
    assert all(zone.allows_all(flown_area(site)) for zone in zones)
    if room == 64:
        points = np.random.default_rng(0).uniform(0, site.size_m, (60, 2))
        forbidden = points[~shapely.contains_xy(permitted_area(site), points)]
        assert not any(allows(zones, point) for point in forbidden)


def test_it_is_as_drawn_with_the_tall_buildings():
    zones = stored(ELL, 64)
    assert [len(zone.items) for zone in zones] == [6, 4, 4]
    assert all(allows(zones, point) for point in [(1, 1), (250, 60), (85, 60)])
    assert not any(allows(zones, point) for point in [(-1, 1), (171, 51), (37, 185)])


def test_a_circle_takes_one_item_and_a_traced_boundary_is_simplified_inwards():
    traced = shapely.Polygon(ELL.map.boundary_m).buffer(-30).buffer(30, 40)
    circle = ring_of(shapely.Point(200, 60).buffer(20, 8))
    site = replace(ELL, map=replace(ELL.map, boundary_m=ring_of(traced), zones_m=(circle,)))
    boundary, zone, _ = stored(site, 64)
    assert traced.buffer(0.05).covers(shapely.Polygon(boundary.points))
    assert shapely.Polygon(boundary.points).area > 0.97 * traced.area
    assert [item.size for item in zone.items] == [pytest.approx(19.9, abs=0.05)]
