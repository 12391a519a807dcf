"""What was read of a site's files travels with the scenario, and is read again when it must be."""

import shutil

import pytest

import uavmec
from sim_bridge.scenario import load_scenario, scenario_from_dict, scenario_to_dict, with_overrides
from sim_bridge.scenario.as_read import comparable
from sim_bridge.scenario.writing import write_scenario
from tests import maps
from uav_agent.errors import InputError


@pytest.fixture
def file(tmp_path):
    return shutil.copytree(maps.CAMPUS.parent, tmp_path / "campus") / "site.toml"


def lowest_m(scenario):
    return min(building.height_m for building in scenario.site.map.buildings)


def test_a_stored_scenario_needs_no_files(file, tmp_path):
    scenario = load_scenario(file)
    (tmp_path / "a").mkdir()
    write_scenario(scenario, tmp_path / "a/site.toml", str)
    written = (tmp_path / "a").rename(tmp_path / "b") / "site.toml"
    shutil.rmtree(file.parent)
    stored = scenario_from_dict(scenario_to_dict(scenario))
    assert stored == scenario == load_scenario(written)
    assert "boundary_m" not in written.read_text()
    changes = ["site.floor_m=70", "site.ground_amsl_m=5", "site.building_height_m=12"]
    for changed in with_overrides(stored, changes), load_scenario(written, changes):
        assert (changed.site.map, changed.users) == (scenario.site.map, scenario.users)
        assert (changed.site.floor_m, changed.site.ground_amsl_m) == (70, 5)
    with pytest.raises(InputError, match=r"site\.area: .* no such file"):
        load_scenario(written, ["site.building_height_m=3"])


def test_an_override_gives_the_same_before_and_after_loading(file, tmp_path):
    scenario = load_scenario(file)
    other = maps.files(tmp_path, area=maps.plan([maps.box(-50, -50, 500, 500)]))
    for changes in ["site.building_height_m=3"], ["users.count=2"], ["site.size_m=99"], other:
        assert with_overrides(scenario, changes) == load_scenario(file, changes)
    write_scenario(scenario, written := tmp_path / "written.toml", str)
    assert load_scenario(written, other).input_notes == load_scenario(file, other).input_notes
    assert lowest_m(with_overrides(scenario, ["site.building_height_m=3"])) == 3
    moved = with_overrides(scenario, other)
    assert moved.users.fixed[0].x_m == pytest.approx(scenario.users.fixed[0].x_m + 50, abs=0.05)
    assert with_overrides(scenario, ["users.table=", "users.count=3"]).users.names[-1] == "user-003"
    assert with_overrides(load_scenario("field"), other).site.size_m == pytest.approx(500, abs=0.05)


def test_what_was_read_is_no_key(file):
    for key in ("site.map.home_m=[1, 1]", "users.fixed=[]"):
        for source in file, load_scenario(file):
            with pytest.raises(InputError, match="is not a key"):
                uavmec.load_scenario(source, [key])


def test_runs_compare_by_what_the_files_held_and_not_by_where_they_were(file, tmp_path):
    def train(scenario, **options):
        tune, short = ["episodes=2", "rollout_slots=2"], ["duration_s=1"]
        uavmec.train(
            scenario, out=tmp_path / "run", algo="ppo", tune=tune, overrides=short, **options
        )

    here, there = (comparable(scenario_to_dict(load_scenario(f))) for f in (file, maps.CAMPUS))
    assert here == there
    train(maps.CAMPUS, steps=1)
    train(file, steps=2, resume=True)
    devices = file.with_name("devices.csv")
    devices.write_text(devices.read_text().replace("0.9", "1.9"))
    assert comparable(scenario_to_dict(load_scenario(file))) != here
    with pytest.raises(InputError, match=r"cannot resume: .* users\.fixed"):
        train(file, steps=3, resume=True)
