import runpy
from pathlib import Path

import numpy as np
import pytest

from sim_bridge.evaluation import evaluate
from sim_bridge.learning.run import train
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from tests.support import uavmec_json

EXAMPLES = Path(__file__).parents[1] / "examples"


def delay_s(scenario, name):
    policies = {name: load_policy(name, scenario).policy}
    return evaluate(scenario, policies, 0, 32)[name]["delay_s"].value


def test_own_channel(tmp_path):
    forest, denser = (
        load_scenario(EXAMPLES / "forest.toml", ["duration_s=10", *more])
        for more in ([], ["channel.exponent=3"])
    )
    # 75 dB − 27 · log10(100) = 21 dB.
    assert forest.channel.rate_mbit_s(np.array(80.0), 60) == pytest.approx(6.9875, abs=1e-3)
    assert delay_s(forest, "centroid") < delay_s(denser, "centroid")
    trained = train(forest, tmp_path, algo="ppo", tune=["episodes=2", "rollout_slots=2"], steps=1)
    assert trained.figures["cost"] > 0


def test_own_baseline():
    scenario = load_scenario("field", ["duration_s=60"])
    own_s = delay_s(scenario, f"{EXAMPLES / 'own_baseline.py'}:LongestWait")
    assert own_s < delay_s(scenario, "hover")


def test_a_policy_from_stable_baselines_flies(tmp_path):
    model = tmp_path / "sb3.onnx"
    runpy.run_path(EXAMPLES / "train_sb3.py")["main"](model, steps=1)
    options = "--policy", model, "--seconds", 5, "--speed", 5, "--log", tmp_path / "flight.mcap"
    flight = uavmec_json("fly", "field", *options)
    assert flight["outcome"] == "completed"
    assert flight["flown"]["delay_s"] > 0
