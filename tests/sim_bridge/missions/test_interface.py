"""A mission is one folder: nothing outside it has to know its name."""

import os
import shutil
from pathlib import Path

import pytest

import sim_bridge
from tests.support import uavmec_json

SURVEY = """
from sim_bridge.missions.serve.mission import ServeMission
from sim_bridge.missions.serve.scenario import ServeScenario

class SurveyScenario(ServeScenario, frozen=True):
    mission = "survey"
    east_m_s: float = 0.0

class Drift:
    memory_size = 1
    def __init__(self, scenario):
        self.velocity_m_s = scenario.east_m_s, 0
    def __call__(self, uav, users, memory):
        return uav[:, :2] * 0 + self.velocity_m_s, users[..., 2], memory

class SurveyMission(ServeMission):
    scenario = SurveyScenario
    contract = ServeMission.contract._replace(mission="survey")
    baselines = {"drift": f"{__name__}:Drift"}

MISSION = SurveyMission()
"""
PRESET = """
mission = "survey"
default_policy = "drift"
duration_s = 5
east_m_s = 6
site.altitude_m = 10
"""


def test_a_new_folder_is_evaluated_flown_reported_and_replayed(tmp_path):
    copy = shutil.copytree(Path(sim_bridge.__file__).parent, tmp_path / "source/sim_bridge")
    (presets := copy / "missions/survey/presets").mkdir(parents=True)
    (presets / "survey.toml").write_text(PRESET)
    (presets.parent / "mission.py").write_text(SURVEY)
    path = os.pathsep.join([str(copy.parent), os.environ.get("PYTHONPATH", "")]).rstrip(os.pathsep)
    where = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}}

    simulated = uavmec_json("evaluate", "survey", "--episodes=1", **where)["policies"]["drift"]
    flight = uavmec_json("fly", "survey", "--speed=20", "--log=f.mcap", **where)
    assert simulated["power_w"] < 160  # so it moved
    assert flight["flown"]["power_w"] == pytest.approx(simulated["power_w"], rel=0.02)
    assert uavmec_json("report", "f.mcap", **where)["flights"] == [flight]
    assert uavmec_json("replay", "f.mcap", **where)["differing"] == 0
