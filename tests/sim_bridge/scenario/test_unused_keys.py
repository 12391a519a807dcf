"""Every key either changes what `evaluate` gives, or is named as having no effect."""

import pytest

import uavmec
from sim_bridge.missions.unused import Use
from sim_bridge.scenario import scenario_to_dict
from sim_bridge.scenario.as_read import is_stored
from sim_bridge.scenario.layers import SITE_FILES, flatten
from sim_bridge.scenario.unused_keys import unused_keys
from tests.support import uavmec as command

# Small, and loaded enough for every limit to be met.
BASES = {
    "field": {
        "town.tallest_m": 5,  # low enough for a town to be turned on
        "duration_s": 6,
        "computing.buffer_mbit": 1,
        "computing.server_ghz": 3,
        "demand.busy_s": 2,
        "demand.idle_s": 2,
    },
    "ppo-dc": {
        "town.tallest_m": 5,
        "town.buildings_per_km2": 2000,
        "duration_s": 6,
        "site.size_m": 20,
        "computing.buffer_mbit": 0.2,
        "computing.server_ghz": 0.05,
    },
    "relay": {"users.count": 4},
}
ANCHOR = {"site.latitude_deg", "site.longitude_deg", "site.ground_amsl_m"}  # see test_tracks.py
SET_FOR_THE_USER = {"quadrotor.described", "power.from_bridge"}  # see test_aircraft.py
# These act only on a policy that climbs or presses on the edge, or in a long episode: test_town.py.
AT_A_LIMIT = {"site.free_altitude", "site.braking_m_s2", "quadrotor.battery_wh"}
OTHER_VALUES = {
    "site.floor_m": 50,
    "site.building_height_m": 20,
    "quadrotor.thrust_n": 40,
    "demand.most_mbit": 0.06,
    "power.least_speed_m_s": 5,
}


def figures(scenario):
    policy = "pursuit" if scenario.mission == "serve" else "random"
    found = uavmec.evaluate(scenario, policies=policy, episodes=4, workers=1).to_dict()
    return found["policies"]


def changed(key, value):
    if isinstance(value, bool):
        return not value
    if key.endswith(("count", "delay_slots")) and isinstance(value, int):
        return value + 1
    return OTHER_VALUES.get(key, value * 0.6 if value else 0.5)


@pytest.mark.parametrize("preset", BASES)
def test_each_key_acts_or_is_named(preset):
    base = uavmec.load_scenario(preset, BASES[preset])
    before, wrong = figures(base), []
    values = dict(flatten(scenario_to_dict(base)))
    keys = [k for k, v in values.items() if not isinstance(v, str) and k not in ANCHOR]
    keys = [k for k in keys if k != "format_version" and k not in ("users.tracks", "users.columns")]
    keys = [k for k in keys if k not in SITE_FILES and not is_stored(k)]  # see test_site_files.py
    keys = [k for k in keys if k not in SET_FOR_THE_USER | AT_A_LIMIT]
    for key in keys:
        scenario = uavmec.load_scenario(base, {key: changed(key, values[key])})
        if (figures(scenario) != before) == (key in unused_keys(scenario, Use())):
            wrong.append(key)
    assert len(keys) > 40
    assert wrong == []


def test_a_preset_has_no_notes_and_a_changed_key_has_one():
    uses = Use(), Use(trains=True), Use(flies=True, simulates_devices=False)
    for preset in "field", "town", "ppo-dc", "pbjo", "relay":
        assert not any(unused_keys(uavmec.load_scenario(preset), use) for use in uses)
    words = "--set=quadrotor.gust_m_s=2", "--set=airframe.max_speed_m_s=15", "--set=duration_s=1"
    said = command("evaluate", "field", "--policy=hover", "--episodes=1", *words).stderr
    assert "quadrotor.gust_m_s has no effect here: only the HIL bridge" in said
    assert "airframe.max_speed_m_s has no effect here: site.max_speed_m_s allows 10" in said


@pytest.mark.parametrize("key", ["site.max_speed_m_s", "airframe.max_speed_m_s"])
def test_either_speed_limit_acts_in_flight_and_in_its_prediction(tmp_path, key):
    overrides = {key: 3, "site.altitude_m": 10}
    flight = uavmec.fly("field", overrides=overrides, seconds=20, speed=20, log=tmp_path / "f.mcap")
    sent, summary = flight.to_dataframe("setpoints"), flight.to_dict()
    assert (sent["vx_m_s"] ** 2 + sent["vy_m_s"] ** 2).max() == pytest.approx(9, abs=0.02)
    for metric in "delay_s", "power_w":
        assert summary["flown"][metric] == pytest.approx(summary["predicted"][metric], rel=0.03)
