import numpy as np
import pytest
import torch

from sim_bridge.evaluation import evaluate
from sim_bridge.learning.algorithms.ddpg import DdpgSettings, DdpgTrainer, user_scores
from sim_bridge.learning.algorithms.environment import ServeEnvironment
from sim_bridge.learning.algorithms.hybrid import PpoDcSettings, PpoDcTrainer
from sim_bridge.learning.export import TorchPolicy, export_run, trained_policy
from sim_bridge.learning.networks.grid_network import Cnn, GridActor, GridPolicy, Picture
from sim_bridge.learning.run import train
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario

PAPER, CPU = load_scenario("ppo-dc"), torch.device("cpu")
SMALL = {
    "ppo": ["episodes=4", "rollout_slots=8"],
    "ppo-dc": ["episodes=4", "rollout_slots=8", "sees_velocity=true"],
    "ddpg": ["episodes=2", "minibatch=8", "width=8"],
}


def test_eq_24_as_a_picture():
    cell_m = 160 / 36
    users = torch.tensor(
        [[[5.5 * cell_m, 20.5 * cell_m, 4, 0], [30.5 * cell_m, 0.5 * cell_m, 1, 0]]]
    )
    uav = torch.tensor([[10.5 * cell_m, 30.5 * cell_m, 0, 0, 0]])
    picture = Picture(PAPER, 36)(uav, users)[0]
    assert picture[:2, 20, 5] == pytest.approx([0.5, 0.8], abs=1e-4)
    assert picture[:2, 0, 30] == pytest.approx([1.0, 0.2], abs=1e-4)
    assert divmod(int(picture[2].argmax()), 36) == (30, 10)


def test_the_cnn_has_the_layers_of_section_3_2():
    shapes = [tuple(weight.shape) for weight in Cnn(84, 0, 10).parameters() if weight.dim() > 1]
    assert shapes == [(32, 3, 8, 8), (64, 32, 4, 4), (32, 64, 3, 3), (512, 32 * 49), (10, 512)]


@torch.no_grad()
def test_an_exported_policy_acts_with_the_probabilities_of_training():
    actor = GridActor(load_scenario("ppo-dc", ["users.count=3"]), 36, False).eval()
    actor.cnn.head.weight.zero_()
    actor.cnn.head.bias[:] = torch.tensor([0.2, 0, *np.log([0.5, 0.3, 0.2])])
    policy, users = GridPolicy(actor, torch.tensor([0.1, 0.2]).log()), torch.zeros(8, 3, 4)
    users[:, 0, 0] = 10 * torch.arange(8)
    memory, served, velocities = torch.zeros(8, 3, 2), [], []
    for _ in range(100):
        velocity_m_s, scores, memory = policy(torch.zeros(8, 5), users, memory)
        served.append(int(scores[0].argmax()))
        velocities.append(velocity_m_s)
    assert np.bincount(served) == pytest.approx([50, 30, 20], abs=1)
    assert torch.cat(velocities).mean(0) == pytest.approx([3, 0], abs=0.3)
    assert torch.cat(velocities).std(0) == pytest.approx([1.5, 3], rel=0.1)


def test_batch_norm_moves_only_between_updates():
    settings = PpoDcSettings(episodes=4, rollout_slots=8, epochs=3, learning_rate=1e-8)
    trainer = PpoDcTrainer(PAPER, settings, 0, CPU)
    norm = trainer.policy().module.actor.cnn.convolutions[2]
    for updates in (1, 2):
        assert trainer.update(0).figures["kl"] < 1e-7
        assert norm.num_batches_tracked == updates


def test_ddpg_floors_its_third_action():
    action = torch.tensor([[0, 0, a] for a in (-1, -0.76, -0.74, 0.01, 0.74, 1)])
    assert user_scores(action, 8).argmax(-1).tolist() == [0, 0, 1, 4, 6, 7]


def test_the_task_gives_the_last_state_of_an_episode_that_times_out():
    task = ServeEnvironment(load_scenario("ppo-dc", ["duration_s=0.4"]), 2, 0.9, 0, CPU)
    outcomes = [task.step(torch.zeros(2, 2), torch.zeros(2, dtype=torch.long)) for _ in range(4)]
    assert [outcome.truncated.tolist() for outcome in outcomes[1::2]] == [[0, 1], [1, 0]]
    assert outcomes[-1].final[1][0, :, 2].min() > 0
    assert task.observe()[1][0, :, 2].max() == 0 < task.observe()[1][1, :, 2].min()


@pytest.mark.parametrize(("algo", "preset"), [("ppo-dc", "field"), ("ddpg", "ppo-dc")])
def test_a_run_resumes_and_exports(algo, preset, tmp_path):
    scenario = load_scenario(preset, ["duration_s=2"])
    first = train(scenario, tmp_path, algo=algo, tune=SMALL[algo], steps=1)
    assert train(scenario, tmp_path, steps=first.steps + 1, resume=True).steps == 2 * first.steps
    assert export_run(tmp_path, tmp_path / "model.onnx") < 1e-4
    policies = {
        "onnx": load_policy(str(tmp_path / "model.onnx"), scenario).policy,
        "torch": TorchPolicy(trained_policy(tmp_path)),
    }
    onnx, reference = evaluate(scenario, policies, 0, 3).values()
    assert onnx["cost"].value == pytest.approx(reference["cost"].value, 0.02)


@pytest.mark.parametrize(
    ("algo", "preset"), [("ppo", "field"), ("ppo", "ppo-dc"), ("ddpg", "field")]
)
def test_a_seed_decides_a_run(algo, preset, tmp_path):
    one, same, other = (
        train(
            load_scenario(preset),
            tmp_path,
            algo=algo,
            tune=SMALL[algo],
            steps=64,
            seed=seed,
            force=True,
        )
        for seed in (1, 1, 2)
    )
    assert one.figures == same.figures != other.figures


def test_ddpg_learns_to_serve_the_user_that_pays_most():
    class OnePays(ServeEnvironment):
        def step(self, action, choice):
            return super().step(action, choice)._replace(reward=-choice / 8)

    torch.manual_seed(0)
    settings = DdpgSettings(
        episodes=8,
        minibatch=32,
        width=16,
        discount=0,
        learning_rate=1e-3,
        critic_learning_rate=0.02,
        noise=0.6,
    )
    trainer = DdpgTrainer(PAPER, settings, 0, CPU)
    trainer._task = task = OnePays(PAPER, 8, 0, 0, CPU)
    for _ in range(2):
        trainer.update(0)
    assert trainer.policy().module(*task.observe())[1].argmax(-1).max() == 0
