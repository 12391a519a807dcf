"""What users stored with any format version opens in every later release. The log's own test is in
ground_station/analysis/test_report.py."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from sim_bridge.evaluation import evaluate
from sim_bridge.learning.export import TorchPolicy, trained_policy
from sim_bridge.learning.run import train
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from tests.support import refusal, uavmec_json, write_log
from uav_agent.log import read_log
from uav_agent.records import Header

FIXTURES = Path(__file__).parent / "fixtures"
SCENARIO = FIXTURES / "scenario-v1.toml"
TRAINED_COST = pytest.approx(0.42759, rel=0.01)
FIRST_SHIPPED_SHA256 = "12a1c325148af7f3cbd119e929ac2595947a6004169141b34d9d7b5a89ec0267"
V2_COST = pytest.approx(0.43189, rel=0.01)


def cost(policy):
    return evaluate(load_scenario(SCENARIO), {"it": policy}, 0, 4)["it"]["cost"].value


def test_the_scenario_gives_the_same_episodes():
    centroid = load_policy("centroid", load_scenario(SCENARIO)).policy
    assert cost(centroid) == pytest.approx(0.46115, rel=0.001)


def test_the_model_decides_the_same():
    model = load_policy(str(FIXTURES / "model-v1.onnx"), load_scenario(SCENARIO)).policy
    assert cost(model) == TRAINED_COST


@pytest.mark.parametrize(("name", "its_cost"), [("run-v1", TRAINED_COST), ("run-v2", V2_COST)])
def test_a_checkpoint_holds_its_policy_and_resumes(tmp_path, name, its_cost):
    run = shutil.copytree(FIXTURES / name, tmp_path / "run")
    assert cost(TorchPolicy(trained_policy(run))) == its_cost
    for steps in (2040, 2080):
        assert train(load_scenario(SCENARIO), run, steps=steps, resume=True).steps == steps
    assert cost(TorchPolicy(trained_policy(run))) == pytest.approx(its_cost.expected, rel=0.05)


def test_a_flight_of_a_retired_model_opens_and_replay_names_the_model(tmp_path):
    log, records = tmp_path / "old.mcap", list(read_log(FIXTURES / "flight-v1.mcap"))
    flown_by = {"policy": "field", "model_sha256": FIRST_SHIPPED_SHA256}
    write_log(log, [replace(r, **flown_by) if isinstance(r, Header) else r for r in records])
    assert uavmec_json("report", log)["flights"][0]["flown"]["delay_s"] > 0
    message = refusal("replay", log)
    assert "field-v1" in message and FIRST_SHIPPED_SHA256 in message


def test_the_log_replays():
    replayed = uavmec_json("replay", FIXTURES / "flight-v1.mcap")
    assert (replayed["decisions"], replayed["differing"]) == (30, 0)
