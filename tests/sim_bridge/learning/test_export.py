import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO, SAC

import uavmec
from sim_bridge.gym import Flat
from sim_bridge.learning.export import export_policy
from sim_bridge.learning.trainer import Exportable
from sim_bridge.missions.flat import flatten
from sim_bridge.policies import load_policy

SHORT = uavmec.load_scenario("field", {"duration_s": 2})


class Wrapped(torch.nn.Module):
    def __init__(self, policy):
        super().__init__()
        self.policy = policy

    def forward(self, uav, users, memory):
        action = self.policy(flatten(SHORT, uav, users), deterministic=True)
        action = (action[0] if isinstance(action, tuple) else action).clamp(-1, 1)
        return 10 * action[:, :2], action[:, 2:], memory


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_a_policy_of_stable_baselines_exports_as_that_library_calls_it(tmp_path, algorithm):
    env = Flat(gymnasium.make("uavmec/Field-v0"))
    small = {"n_steps": 16} if algorithm is PPO else {"learning_starts": 8, "buffer_size": 99}
    trained = algorithm("MlpPolicy", env, batch_size=8, seed=0, **small).learn(16)
    module = Wrapped(trained.policy if algorithm is PPO else trained.policy.actor)
    export_policy(Exportable(module, users=8), SHORT, tmp_path / "sb3.onnx")

    seen, _ = env.unwrapped.reset(seed=1)
    action, _ = trained.predict(flatten(SHORT, seen["uav"], seen["users"]), deterministic=True)
    model = load_policy(str(tmp_path / "sb3.onnx"), SHORT).policy
    velocity, scores, _ = model(seen["uav"][None], seen["users"][None], np.zeros((1, 8, 1), "f"))
    assert [*velocity[0] / 10, *scores[0]] == pytest.approx(action, abs=1e-5)
    trained.learn(16)  # the export has left it, and torch's checks, as they were
    with pytest.raises(ValueError, match="scale"):
        torch.distributions.Normal(0.0, -1.0)


class Masking(torch.nn.Module):
    def forward(self, uav, users, memory):
        backlog = users[..., 2]
        return uav[:, 2:4] * 0, backlog.masked_fill(backlog < 0.05, -torch.inf), memory + 1


def test_scores_masked_with_minus_infinity_export_and_pass_the_self_test(tmp_path):
    assert export_policy(Exportable(Masking()), SHORT, tmp_path / "masking.onnx") == 0
    model = load_policy(str(tmp_path / "masking.onnx"), SHORT).policy
    _, scores, _ = model(*(np.zeros(shape, "f") for shape in [(1, 5), (1, 3, 4), (1, 3, 1)]))
    assert np.isneginf(scores).all()
