import numpy as np
import onnx
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sim_bridge.evaluation import evaluate
from sim_bridge.learning.checkpoint import load_checkpoint
from sim_bridge.learning.export import TorchPolicy, export_run, trained_policy
from sim_bridge.learning.networks.set_network import SetNetwork
from sim_bridge.learning.run import train
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError

SHORT = load_scenario("field", ["duration_s=2"])
TINY = ["batch_users=32", "window_slots=10", "width=8", "vary=0.7"]


def weights(run):
    return torch.cat([weight.flatten() for weight in trained_policy(run).module.parameters()])


def test_a_few_updates_beat_centroid(tmp_path):
    field = load_scenario("field")
    train(field, tmp_path, steps=400_000, workers=2)
    policies = {
        "trained": TorchPolicy(trained_policy(tmp_path)),
        "centroid": load_policy("centroid", field).policy,
    }
    found = evaluate(load_scenario("field", ["duration_s=100"]), policies, 0, 128)
    assert found["trained"]["cost"].value < 0.9 * found["centroid"]["cost"].value


def test_windows_grow_until_they_fill_an_episode(tmp_path):
    steps, tune = (
        [0],
        ["batch_users=8", "window_slots=70", "width=4", "lanes=1"],
    )  # one episode in a batch
    scenario = load_scenario("field", ["duration_s=12"])
    train(scenario, tmp_path, steps=1300, tune=tune, watch=lambda now: steps.append(now.steps))
    windows = np.diff(steps).tolist()
    assert windows == sorted(windows)
    assert set(windows) == {40, 45, 50, 55, 60}


@pytest.mark.parametrize("delay_slots", [1, 3])
def test_the_gradient_stays_bounded_with_late_and_lost_reports(tmp_path, delay_slots):
    tune = ["batch_users=64", "lanes=1", "first_window_slots=200"]  # it takes so long to explode
    faults = [f"reports.delay_slots={delay_slots}", "reports.loss_fraction=0.1", "users.count=4"]
    done = train(load_scenario("field", faults), tmp_path, steps=1, tune=tune)
    assert done.steps == 200 * 16
    assert done.figures["gradient_norm"] < 1e4


def test_a_seed_gives_the_same_weights_on_any_cores_and_through_an_interruption(tmp_path):
    def run(name, seed, **options):
        return train(SHORT, tmp_path / name, steps=1400, tune=TINY, seed=seed, **options)

    whole = run("whole", 1)
    run("other", 2)
    assert run("cut", 1, watch=lambda now: now.steps > 700, workers=2).share < 1
    assert train(SHORT, tmp_path / "cut", resume=True, workers=2).steps == whole.steps
    assert torch.equal(weights(tmp_path / "cut"), weights(tmp_path / "whole"))
    assert not torch.equal(weights(tmp_path / "other"), weights(tmp_path / "whole"))
    curves = [EventAccumulator(str(tmp_path / name)).Reload() for name in ("whole", "cut")]
    costs = [[(point.step, point.value) for point in run.Scalars("train/cost")] for run in curves]
    assert costs[0] == costs[1] and len(costs[0]) > 10


def test_a_run_is_neither_overwritten_nor_resumed_as_another(tmp_path):
    with pytest.raises(InputError, match="holds no training run"):
        train(SHORT, tmp_path, resume=True)
    first = train(SHORT, tmp_path, steps=1, tune=TINY)
    for scenario, options, message in [
        (SHORT, {}, "resume=True.*force=True"),
        (load_scenario("field"), {"resume": True}, "duration_s = 2"),
        (SHORT, {"resume": True, "seed": 4}, "seed = 0, not 4"),
        (SHORT, {"resume": True, "tune": ["width=9"]}, "width = 8, not 9"),
        (SHORT, {"tune": ["widht=9"]}, "did you mean 'width'"),
        (SHORT, {"algo": "gradeint"}, "did you mean 'gradient'"),
        (SHORT, {"device": "abacus"}, "cannot use the device"),
    ]:
        with pytest.raises(InputError, match=message):
            train(scenario, tmp_path, steps=1, **options)
    assert load_checkpoint(tmp_path).steps == first.steps
    assert train(SHORT, tmp_path, resume=True, seconds=0.01).steps > first.steps


def test_a_run_does_not_resume_on_changed_tracks(tmp_path):
    walk = tmp_path / "walk.csv"
    scenario = load_scenario("field", ["duration_s=2", f"users.tracks={walk}"])
    walk.write_text("time_s,x_m,y_m\n0,0,0\n60,50,40\n")
    steps = train(scenario, tmp_path, steps=1, tune=TINY).steps
    assert train(scenario, tmp_path, steps=steps + 1, resume=True).steps > steps
    walk.write_text("time_s,x_m,y_m\n0,0,0\n60,150,40\n")
    with pytest.raises(InputError, match=r"walk\.csv \(users\.tracks\) has changed"):
        train(scenario, tmp_path, steps=9 * steps, resume=True)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_checkpoint_runs_no_code(tmp_path):
    torch.save({"format_version": 1, "trainer": Trap(tmp_path / "ran")}, tmp_path / "checkpoint.pt")
    with pytest.raises(InputError, match="not a checkpoint"):
        load_checkpoint(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_the_network_ignores_the_order_of_users_and_turns_with_the_site():
    torch.manual_seed(0)
    network = SetNetwork(SHORT)
    uav, users = torch.rand(4, 5) * 9, torch.rand(4, 6, 4) * torch.tensor([400, 400, 5, 0.2])
    memory, order = torch.rand(4, 6, 2), torch.randperm(6)
    turn = torch.tensor([[0.6, 0.8], [-0.8, 0.6]])
    velocity, scores, _ = network(uav, users, memory)
    turned_uav = torch.cat([uav[:, :2] @ turn, uav[:, 2:4] @ turn, uav[:, 4:]], -1)
    turned_users = torch.cat([users[..., :2] @ turn, users[..., 2:]], -1)
    turned_velocity, turned_scores, _ = network(
        turned_uav, turned_users[:, order], memory[:, order]
    )
    assert torch.allclose(turned_velocity, velocity @ turn, atol=1e-3)
    assert torch.allclose(turned_scores, scores[:, order], atol=1e-3)


def test_favouring_the_quiet_changes_only_the_scores():
    network, uav, users = SetNetwork(SHORT), torch.ones(1, 5), torch.ones(1, 2, 4)
    demand = torch.tensor([[[0.1, 0.1], [1.7, 1.7]]])
    velocity, scores, _ = network(uav, users, demand)
    network.favour_quiet = 0.5
    same, favoured, _ = network(uav, users, demand)
    quiet, busy = (favoured - scores)[0]
    assert torch.equal(same, velocity) and quiet > busy + 0.5


def test_an_export_matches_torch_keeps_an_own_channel_and_holds_no_path(tmp_path):
    radio = tmp_path / "radio.py"
    radio.write_text(
        "from sim_bridge.physics.channel import Channel\n"
        "class Weak(Channel, frozen=True):\n"
        "    def rate_mbit_s(self, distance_m, height_m):\n"
        "        return 100 / (distance_m + height_m)\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        scenario = load_scenario("field", ["channel.kind=radio.py:Weak", "users.count=1"])
    train(
        scenario,
        tmp_path,
        steps=1,
        tune=[*TINY, "network=set"],
        seed=3,
        command="uavmec train mine.toml",
    )
    radio.unlink()
    assert export_run(tmp_path, tmp_path / "model.onnx") < 1e-4

    model, reference = load_policy(f"{tmp_path}/model.onnx", SHORT).policy, trained_policy(tmp_path)
    assert (model.info.seed, model.info.command) == (3, "uavmec train mine.toml")
    inputs = np.zeros((1, 5), "f"), np.full((1, 3, 4), (70, 0, 1, 0), "f"), np.ones((1, 3, 2), "f")
    assert model(*inputs)[1] == pytest.approx(TorchPolicy(reference)(*inputs)[1], abs=1e-4)
    link_mbit = reference.module.act(*map(torch.from_numpy, inputs)).link_mbit
    assert link_mbit.numpy() == pytest.approx(0.1, rel=1e-3)
    onnx.checker.check_model(tmp_path / "model.onnx")
    assert b"set_network" not in (tmp_path / "model.onnx").read_bytes()
