import struct

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from uav_agent.autopilot import fence
from uav_agent.autopilot.site_fence import FenceZone
from uav_agent.autopilot.zones import StoredItem, zones_of
from uav_agent.flight.obstacles import ring_of
from uav_agent.site import Anchor

ANCHOR, BOX = Anchor(47, 8, 400), shapely.box(0, 0, 100, 60)
POINTS = st.tuples(st.integers(-150, 250), st.integers(-150, 200))


def item(command, size, point):
    return StoredItem(command, size, *(round(v * 1e7) for v in ANCHOR.to_earth(*point)))


def polygon(command, corners):
    return [item(command, len(corners), corner) for corner in corners]


RADII = st.integers(4, 1600).map(lambda n: n / 4)
ZONES = st.one_of(
    st.builds(polygon, st.sampled_from([5001, 5002]), st.lists(POINTS, min_size=3, max_size=7)),
    st.builds(item, st.sampled_from([5003, 5004]), RADII, POINTS).map(lambda circle: [circle]),
)


@given(ZONES)
def test_a_zone_that_allows_an_area_allows_each_point_of_it(items):
    (zone,) = zones_of(items, ANCHOR)
    grid = [(x, y) for x in np.linspace(0.1, 99.9, 21) for y in np.linspace(0.1, 59.9, 13)]
    assert not zone.allows_all(BOX) or all(map(zone.allows, grid))


@pytest.mark.parametrize(
    ("items", "allowed"),
    [
        (polygon(5002, [(40, -50), (45, -50), (45, 200), (40, 200)]), False),  # a road through it
        (polygon(5002, [(40, 20), (45, 20), (45, 25)]), False),
        (polygon(5002, [(-30, 10), (10, -30), (-30, -30)]), True),
        ([item(5004, 11, (50, 70))], False),
        ([item(5004, 9, (50, 70))], True),
        ([item(5003, 60, (50, 30))], True),
        ([item(5003, 55, (50, 30))], False),
        (polygon(5001, [(-9, -9), (109, -9), (109, 69), (-9, 69)]), True),
        (polygon(5001, [(-9, -9), (109, -9), (109, 69), (50, 50), (-9, 69)]), False),  # a notch
    ],
)
def test_which_zones_leave_an_area_free(items, allowed):
    assert [zone.allows_all(BOX) for zone in zones_of(items, ANCHOR)] == [allowed]


@given(st.lists(ZONES, max_size=4), st.randoms())
def test_the_operators_fence_comes_back_from_what_the_autopilot_holds(zones, chance):
    theirs = [item(5000, 0, (5, 5)), *(item for zone in zones for item in zone)]
    stored = list(zones_of(theirs, ANCHOR))
    aside = [zone for zone in stored if zone.includes and chance.random() < 0.5]
    held = [
        sent._replace(altitude_m=struct.unpack("f", struct.pack("f", sent.altitude_m))[0])
        for sent in fence.with_ours(theirs, aside, [FenceZone(True, ring_of(BOX))], ANCHOR)
    ]
    assert len(list(zones_of(held, ANCHOR))) == len(stored) - len(aside) + 1
    assert fence.operators(held) == theirs
