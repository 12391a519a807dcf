"""What users stored with any format version opens in every later release. The log's own test is in
ground_station/analysis/test_report.py."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from sim_bridge.evaluation import evaluate
from sim_bridge.learning.checkpoint import load_checkpoint
from sim_bridge.learning.export import TorchPolicy, trained_policy
from sim_bridge.learning.run import train
from sim_bridge.learning.starting_point import read_starting_point
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario, scenario_from_dict
from tests.support import refusal, uavmec_json, write_log
from uav_agent.log import read_log
from uav_agent.records import Header

FIXTURES = Path(__file__).parent / "fixtures"
SCENARIO = FIXTURES / "scenario-v1.toml"
TRAINED_COST = pytest.approx(0.42759, rel=0.01)
FIRST_SHIPPED_SHA256 = "12a1c325148af7f3cbd119e929ac2595947a6004169141b34d9d7b5a89ec0267"
V2_COST = pytest.approx(0.43189, rel=0.01)
V3_COST = pytest.approx(0.44161, rel=0.01)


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


def test_a_log_of_a_drawn_site_opens_and_replays_without_the_sites_files(tmp_path):
    log = shutil.copy(FIXTURES / "flight-v2.mcap", tmp_path)
    (flight,) = uavmec_json("report", log)["flights"]
    assert flight["flown"]["delay_s"] == pytest.approx(0.301, abs=1e-3)
    assert flight["flown"]["clearance_m"] == pytest.approx(101.8, abs=0.1)
    replayed = uavmec_json("replay", log)
    assert replayed["decisions"] > 20 and replayed["differing"] == 0


def test_a_model_with_named_inputs_and_its_checkpoint_decide_the_same_and_train_on(tmp_path):
    model = load_policy(str(FIXTURES / "model-v2.onnx"), load_scenario(SCENARIO)).policy
    run = shutil.copytree(FIXTURES / "run-v3", tmp_path / "run")
    assert cost(model) == V3_COST and cost(TorchPolicy(trained_policy(run))) == V3_COST
    campus = scenario_from_dict(load_checkpoint(run).scenario)
    assert train(campus, run, steps=440, resume=True).steps == 440
    start = read_starting_point(FIXTURES / "model-v2.onnx")
    train(campus, tmp_path / "tuned", steps=1, start=start, tune=["learning_rate=1e-6"])
    assert cost(TorchPolicy(trained_policy(tmp_path / "tuned"))) == V3_COST
