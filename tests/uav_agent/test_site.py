from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_bridge.live.embedded.parameters import defaults
from uav_agent.autopilot.fence import fence_for
from uav_agent.autopilot.parameters import rules
from uav_agent.site import Anchor, Site, Vector


@pytest.mark.parametrize(
    ("latitude_deg", "east_m", "north_m"), [(0, 111_319, 110_574), (45, 78_847, 111_132)]
)
def test_a_degree_has_its_length_on_wgs_84(latitude_deg, east_m, north_m):
    place = Anchor(latitude_deg, 10, 400).to_site(latitude_deg + 0.001, 10.001, 430)
    assert place == pytest.approx((east_m / 1000, north_m / 1000, 30), abs=0.002)


@given(st.floats(-85, 85), st.floats(-180, 180), st.floats(-500, 5500), st.floats(-500, 5500))
def test_a_point_comes_back_from_the_earth_even_across_the_date_line(latitude, longitude, x, y):
    anchor = Anchor(latitude, longitude, 0)
    assert anchor.to_site(*anchor.to_earth(x, y))[:2] == pytest.approx((x, y), abs=1e-4)


def test_the_fence_holds_home_and_leaves_room_to_stop():
    assert fence_for(Site(), Vector(-60, 200, 0), 1.0) == (-105, -65, 465, 465)
    assert fence_for(Site(), Vector(-60, 200, 0), 1.0, braking_m_s2=1) == (-130, -90, 490, 490)


def test_the_shipped_parameter_file_makes_px4s_defaults_safe():
    lines = (files("uavmec") / "px4/uavmec.params").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    shipped = {name: {"6": int, "9": float}[kind](value) for *_, name, value, kind in rows}
    cures = {rule.name: rule.value for rule in rules(Site())}
    assert repr(shipped) == repr({name: cures[name] for name in shipped})
    assert all(rule.allows((defaults() | shipped)[rule.name]) for rule in rules(Site()))
    assert all(rule.allows(rule.value) for rule in rules(Site()))
