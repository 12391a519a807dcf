"""The CUDA path. Without a GPU, only the replay's logic is tested, on imitated graphs."""

import pytest
import torch

from sim_bridge.learning import cuda_graphs
from sim_bridge.learning.checkpoint import load_checkpoint
from sim_bridge.learning.export import export_run
from sim_bridge.learning.gradient import GradientSettings, GradientTrainer
from sim_bridge.learning.run import train
from sim_bridge.physics.arrays import leaves
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def imitated(work):
    """As a graph does, it writes each replay over the last one's tensors."""
    result, with_gradients = work(), torch.is_grad_enabled()

    def replay():
        with torch.set_grad_enabled(with_gradients):
            again = work()
        for old, new in zip(*(leaves(tuple(each)) for each in (result, again)), strict=True):
            old.data = new.detach().clone()

    return result, replay


class Step(torch.nn.Linear):
    def forward(self, moving, clock, push):
        return (super().forward(moving) + push * clock).tanh(), clock + 1


def test_a_replayed_chain_has_the_values_and_gradients_of_plain_calls(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "record", imitated)
    torch.manual_seed(0)
    step, start, pushes = Step(3, 3), torch.rand(3, requires_grad=True), torch.rand(6, 3) / 9

    def chain(function):
        state = start, torch.zeros(())
        for push in pushes:
            state = function(*state, push)
        assert not state[1].requires_grad
        return *state, *torch.autograd.grad(state[0].sum(), (step.weight, start))

    torch.testing.assert_close(chain(cuda_graphs.Graphed(step)), chain(step))


@needs_gpu
@pytest.mark.parametrize(
    ("preset", "overrides"),
    [
        ("field", []),
        ("field", ["reports.delay_slots=2", "reports.loss_fraction=0.2"]),
        ("ppo-dc", []),
    ],
)
def test_graphs_give_the_updates_of_the_cpu(preset, overrides):
    def figures(device, graphs):
        torch.manual_seed(0)
        settings = GradientSettings(1e-4, batch_users=256, window_slots=23, graphs=graphs)
        scenario = load_scenario(preset, overrides)
        trainer = GradientTrainer(scenario, settings, 0, torch.device(device))
        return [figure for _ in range(6) for figure in trainer.update(0).figures.values()]

    replayed = figures("cuda", True)
    assert replayed == pytest.approx(figures("cuda", False), rel=1e-2)
    assert replayed == pytest.approx(figures("cpu", False), rel=1e-2)


@needs_gpu
@pytest.mark.parametrize(
    ("preset", "algo", "tune"),
    [
        ("field", "gradient", ["vary=0.8", "window_slots=20", "graphs=true"]),
        ("field", "ppo", []),
        ("ppo-dc", "ppo-dc", []),
        ("ppo-dc", "ddpg", []),
        ("pbjo", "pbjo", ["epochs=1"]),
    ],
)
def test_a_run_moves_between_gpu_and_cpu_and_exports(tmp_path, preset, algo, tune):
    scenario, steps = load_scenario(preset), 0
    for device in ("cuda", "cuda", "cpu", "cuda"):
        options = {"algo": algo, "tune": tune, "device": device, "resume": steps > 0}
        done = train(scenario, tmp_path, steps=steps + 1, **options)
        assert done.steps == load_checkpoint(tmp_path).steps > steps
        steps = done.steps
    assert export_run(tmp_path, tmp_path / "model.onnx") < 1e-3


@needs_gpu
def test_an_own_part_that_no_graph_can_hold_gets_a_way_out(tmp_path, monkeypatch):
    (tmp_path / "radio.py").write_text(
        "from sim_bridge.physics.channel import Channel\n"
        "class Peeking(Channel, frozen=True):\n"
        "    def rate_mbit_s(self, distance_m, height_m):\n"
        "        return 100 / (distance_m + height_m) + 0 * float(distance_m.max())\n"
    )
    monkeypatch.chdir(tmp_path)
    scenario = load_scenario("field", ["channel.kind=radio.py:Peeking", "duration_s=2"])
    assert train(scenario, tmp_path / "plain", steps=1, device="cuda", tune=["graphs=false"]).steps
    with pytest.raises(InputError, match="--tune graphs=false"):
        train(scenario, tmp_path / "graphs", steps=1, device="cuda", tune=["graphs=true"])
