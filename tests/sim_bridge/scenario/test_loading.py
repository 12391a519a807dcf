import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.scenario import load_scenario, scenario_from_dict, scenario_to_dict
from sim_bridge.scenario.layers import flatten, preset_names
from uav_agent.errors import InputError

CLEAN = 'extends = "field"\nname = "Zürich"\n\n[users]\ncount = 12\n\n[site]\naltitude_m = 42.5\n'
OWN_PART = """
from pathlib import Path
from sim_bridge.physics.channel import Channel

Path(__file__).with_name("ran").touch()

class Flat(Channel, frozen=True):
    mbit_s: float = 1.0

    def rate_mbit_s(self, distance_m, height_m):
        return distance_m * 0 + self.mbit_s
"""


@pytest.fixture
def write(tmp_path):
    def write(content, name="site.toml"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def test_the_defaults_are_the_field_preset():
    assert load_scenario("field") == ServeScenario()


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_survives_being_stored(name):
    scenario = load_scenario(name)
    assert scenario_from_dict(scenario_to_dict(scenario)) == scenario


def test_later_layers_win(write):
    write("[airframe]\nlag_s = 0.4\ndrag_per_s = 0.5\n", "airframe.toml")
    path = write('extends = ["field", "airframe.toml"]\nslot_s = 0.2\n[airframe]\nlag_s = 0.6\n')
    scenario = load_scenario(path, ["slot_s=.5", "users.count = 3"])
    assert (scenario.name, scenario.slot_s, scenario.users.count) == ("site", 0.5, 3)
    assert (scenario.airframe.lag_s, scenario.airframe.drag_per_s) == (0.6, 0.5)
    assert scenario.airframe.gain_per_s == 1.35


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("[users]\ncount", "[Users]\nCOUNT").replace('"field"', '"Field"'),
        CLEAN.replace("12", '"12"').replace("altitude_m", "altitude-m"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(write, content):
    scenario = load_scenario(write(content))
    assert (scenario.name, scenario.users.count, scenario.site.altitude_m) == ("Zürich", 12, 42.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[users]\ncuont = 3", r"line 2: unknown key 'users.cuont'; did you mean 'users.count'"),
        ("altitude_m = 3", "did you mean 'site.altitude_m'"),
        ('extend = "field"', "did you mean 'extends'"),
        ('extends = "feild"', "line 1: extends: unknown preset 'feild'; did you mean 'field'"),
        ('extends = "site.toml"', "extends itself"),
        ("[users]\ncount = 501", "a whole number from 1 to 500, not 501"),
        ("[users]\ncount = 2.5", "a whole number"),
        ("[users]\ncount = 2\nCount = 3", "given twice"),
        ("slot_s = nan", "not nan"),
        ("slot_s = 100", "if that is in milliseconds, write 0.1"),
        ("slot_s = 0,1", "write decimals with a point"),
        ("[channel]\nbandwidth_mhz = 2e7", "if that is in Hz, write 20"),
        ("[channel]\ncarrier_ghz = 2400", "if that is in MHz, write 2.4"),
        ("[reports]\nloss_fraction = 10", "per cent, write 0.1"),
        ("[site]\nlatitude_deg = 151.2", "swapped"),
        ("[site]\nlatitude_deg = 47.0", "an anchor needs all of"),
        ('[channel]\nkind = "air-to-grund"', "did you mean 'air-to-ground'"),
        ("users = 3", "users is a table"),
        ("format_version = 2", "this release reads 1"),
        ("# nothing", "is empty"),
        pytest.param("#" * 200_000, "too large", id="huge"),
    ],
)
def test_a_mistake_is_named(write, content, message):
    with pytest.raises(InputError, match=message):
        load_scenario(write(content))


def test_an_own_part_is_found_beside_the_file_and_never_run_from_stored_data(write, tmp_path):
    write(OWN_PART, "radio.py")
    path = write('extends = "field"\n[channel]\nkind = "radio.py:Flat"\nmbit_s = 7\n')
    scenario = load_scenario(path)
    assert scenario.channel.rate_mbit_s(np.ones(1), 30) == 7

    (tmp_path / "ran").unlink()
    write(OWN_PART + "# changed, so it would run again\n", "radio.py")
    stored = scenario_to_dict(scenario)
    with pytest.raises(InputError, match=r"needs .*radio\.py:Flat"):
        scenario_from_dict(stored)
    assert scenario_from_dict(stored, stand_ins=True).channel == ServeScenario().channel
    assert not (tmp_path / "ran").exists()


KEYS = [key for key, _ in flatten(scenario_to_dict(ServeScenario()))] + ["site", "site.x.y", ""]
VALUES = st.one_of(
    st.text(max_size=8),
    st.floats().map(str),
    st.integers().map(str),
    st.sampled_from(["true", "[]", "[1]", "{a=1}", "{}", "1979-05-27", '"~nobody/x.py:f"']),
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(KEYS), VALUES)
def test_any_override_loads_or_is_refused(key, value):
    with contextlib.suppress(InputError):
        scenario = load_scenario("field", [f"{key}={value}"])
        assert scenario_from_dict(scenario_to_dict(scenario)) == scenario
