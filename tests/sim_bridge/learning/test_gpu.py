"""The CUDA path."""

import pytest
import torch

from sim_bridge.learning.algorithms.gradient.settings import GradientSettings
from sim_bridge.learning.algorithms.gradient.trainer import GradientTrainer
from sim_bridge.learning.checkpoint import load_checkpoint
from sim_bridge.learning.export import export_run
from sim_bridge.learning.run import train
from sim_bridge.scenario import load_scenario

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@needs_gpu
@pytest.mark.parametrize(
    ("preset", "overrides"),
    [
        ("field", []),
        ("field", ["reports.delay_slots=2", "reports.loss_fraction=0.2"]),
        ("town", []),
        ("ppo-dc", []),
    ],
)
def test_a_gpu_gives_the_updates_of_the_cpu(preset, overrides):
    def figures(device):
        torch.manual_seed(0)
        settings = GradientSettings(1e-4, batch_users=256, window_slots=23)
        scenario = load_scenario(preset, overrides)
        trainer = GradientTrainer(scenario, settings, 0, torch.device(device))
        return [figure for _ in range(6) for figure in trainer.update(0).figures.values()]

    assert figures("cuda") == pytest.approx(figures("cpu"), rel=1e-2)


@needs_gpu
@pytest.mark.parametrize(
    ("preset", "algo", "tune"),
    [
        ("field", "gradient", ["vary=0.8", "window_slots=20"]),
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
