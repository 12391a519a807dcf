import pytest

from sim_bridge.evaluation import choose_episodes
from sim_bridge.learning import export, run
from sim_bridge.missions.relay.episodes import simulate
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError

SCENARIO, SEED = load_scenario("pbjo"), 3
WIDE = ["environments=64", "rollout_slots=32", "minibatch=512", "epochs=4", "learning_rate=0.003"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, updates = tmp_path_factory.mktemp("run"), []
    run.train(SCENARIO, folder, tune=WIDE, steps=50_000, seed=SEED, watch=updates.append)
    return folder, [update.figures["cost"] for update in updates]


def test_it_learns_and_its_model_fits_only_its_layout(trained, tmp_path):
    folder, curve_s = trained
    assert export.export_run(folder, tmp_path / "model.onnx") < 1e-4
    model = load_policy(str(tmp_path / "model.onnx"), SCENARIO).policy
    delay_s = simulate(SCENARIO, model, SEED, [0]).mean()
    best_s = simulate(SCENARIO, load_policy("search", SCENARIO).policy, SEED, [0]).mean()
    assert delay_s < 0.95 * curve_s[0]
    assert delay_s < 1.08 * best_s
    assert choose_episodes({"model": model}, None, None) == (SEED, 1)
    with pytest.raises(InputError, match="one layout"):
        simulate(SCENARIO, model, SEED + 1, [0])


def test_a_resumed_run_goes_on_as_if_never_stopped(trained, tmp_path):
    run.train(SCENARIO, tmp_path, tune=WIDE, steps=4096, seed=SEED)
    resumed = run.train(SCENARIO, tmp_path, steps=8192, resume=True)
    assert resumed.figures["cost"] == pytest.approx(trained[1][3], rel=1e-5)
