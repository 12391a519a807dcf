"""Train with Stable-Baselines3, and wrap the result in the ONNX contract.

python examples/train_sb3.py sb3.onnx
uavmec fly field --policy sb3.onnx --seconds 30 --speed 5
"""

import argparse
from pathlib import Path

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from sim_bridge.gym.sb3 import Sb3Vector
from sim_bridge.learning.export import export_policy
from sim_bridge.learning.trainer import Exportable
from sim_bridge.missions.flat import flatten
from sim_bridge.scenario import load_scenario


class Contract(torch.nn.Module):
    """Takes and gives the contract's tensors. It scales them as the flat environment does."""

    def __init__(self, scenario, policy):
        super().__init__()
        self.scenario, self.policy = scenario, policy

    def forward(self, uav, users, memory):
        action, _, _ = self.policy(flatten(self.scenario, uav, users), deterministic=True)
        velocity_m_s = action[:, :2].clamp(-1, 1) * self.scenario.airframe.max_speed_m_s
        return velocity_m_s, action[:, 2:], memory.clone()


def main(out, steps):
    episodes = Sb3Vector(gymnasium.make_vec("uavmec/Field-v0", num_envs=64))
    model = PPO(
        "MlpPolicy",
        VecNormalize(episodes, norm_obs=False),
        n_steps=64,
        batch_size=512,
        n_epochs=2,
        seed=0,
        device="cpu",
    ).learn(steps)

    scenario = load_scenario("field")
    policy = Exportable(Contract(scenario, model.policy), users=scenario.users.count)
    error = export_policy(policy, scenario, out)
    print(f"{out}: within {error:.1g} of torch")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists")
    main(arguments.out, arguments.steps)
