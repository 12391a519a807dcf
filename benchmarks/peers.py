"""`gradient` beside its peers on `field`. Each trains once, with seed 0, in a new process on one
thread, imports included; `gradient` gets a tenth of the peers' time. With `--clock cpu` the time is
the CPU time that the process has used, which suits a busy machine; otherwise it is wall time.
Cost is a ratio to `centroid`'s on the same unseen episodes, and intervals are 95%.

Stable-Baselines3 (SB3) trains on our vectorised environment, flattened. It is judged both by its
mean action and with its choice of user drawn as in training, and keeps the better. `shape_per_m`
gives it a reward shaped by backlog and distance, which the others do not get. A peer can get worse
with more training, so each keeps its best copy, of copies taken a factor of 1.26 apart; `gradient`
keeps its last. That choice, the time to match `centroid`, and the search in the second table, which
chose each tuned peer, use 128 other episodes.

`ppo` is the runner-up, and the one to compare with. The other peers end worse than
[`hover`](simulator.md#compare-policies), which does not fly at all.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import msgspec
import numpy as np
from policy import heading, row

from sim_bridge.evaluation import compare, evaluate
from sim_bridge.experiments.jobs import Runner
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.system.plugins import load_plugin

TEST_SEED, VALIDATION_SEED, VALIDATION_EPISODES = 70_001, 70_002, 128
SNAPSHOTS = [2 ** (-step / 3) for step in range(18, 0, -1)]  # as shares of the budget

_SB3 = {"envs": 256, "n_steps": 64, "batch_size": 1024, "n_epochs": 2}
_SB3 |= {"scale_reward": True, "anneal": True, "learning_rate": 1e-3}
_PPO_DC = {"anneal": True, "entropy_weight": 0.1}
CANDIDATES = {
    "sb3": [
        {"envs": 256, "n_steps": 256, "batch_size": 2048},
        _SB3 | {"learning_rate": 3e-4},
        _SB3,
        _SB3 | {"learning_rate": 3e-3},
        _SB3 | {"gamma": 0.995, "ent_coef": 0.01},
        _SB3 | {"gamma": 0.97},
        _SB3 | {"log_std_init": -1.0, "gae_lambda": 0.9},
        _SB3 | {"net_arch": [128, 128]},
        _SB3 | {"envs": 1024, "n_steps": 32, "n_epochs": 1, "learning_rate": 3e-3},
        _SB3 | {"shape_per_m": 1},
        _SB3 | {"shape_per_m": 3},
        _SB3 | {"shape_per_m": 10, "gae_lambda": 0.8},
        _SB3 | {"shape_per_m": 3, "gae_lambda": 0.5},
        _SB3 | {"shape_per_m": 1, "gae_lambda": 0.5, "learning_rate": 3e-3},
        _SB3 | {"shape_per_m": 3, "gamma": 0.997, "gae_lambda": 0.7, "learning_rate": 3e-3},
    ],
    "ppo-dc": [
        {},
        _PPO_DC | {"gae_weight": 0.97, "noise": 0.5},
        _PPO_DC | {"learning_rate": 3e-4, "sees_velocity": True},
        _PPO_DC | {"learning_rate": 1e-3, "clip": 0.2, "minibatch": 500},
        _PPO_DC | {"learning_rate": 3e-4, "entropy_weight": 0.02, "discount": 0.97},
    ],
    "ppo": [
        {},
        {"discount": 0.99, "gae_weight": 0.9},
        {"learning_rate": 0.01},
        {"learning_rate": 0.01, "discount": 0.998, "gae_weight": 0.98},
        {"learning_rate": 0.01, "epochs": 2, "noise": 0.3},
    ],
}


class Trial(msgspec.Struct):
    algo: str
    settings: dict
    seconds: float
    clock: str
    seed: int  # of the episodes that judge it
    episodes: int


class Drawn:
    """An SB3 policy that adds its own noise to the users' scores."""

    memory_size = 1

    def __init__(self, policy):
        self._policy, self._random = policy, np.random.default_rng(0)
        self._spread = policy.module.log_std[2:].exp().detach().numpy()

    def __call__(self, uav, users, memory):
        velocity_m_s, scores, memory = self._policy(uav, users, memory)
        return velocity_m_s, self._random.normal(scores, self._spread), memory


class Shaped(gymnasium.vector.VectorWrapper):
    """Potential-based shaping: a Mbit is charged for its waiting as it joins a buffer, and
    refunded as it leaves; likewise each metre of the mean distance to the users. So an action
    shows in the reward at once. Without it, SB3 learns to save power by flying fast and far."""

    def __init__(self, episodes, scenario, discount, per_m):
        super().__init__(episodes)
        load_mbit_s = scenario.objective.user_mbit_s * scenario.users.count
        self._price, self._discount = scenario.slot_s / load_mbit_s / (1 - discount), discount
        self._per_m = per_m

    def _charge(self, observation):
        uav, users = observation["uav"], observation["users"]
        distance_m = np.linalg.norm(users[..., :2] - uav[:, None, :2], axis=-1).mean(axis=-1)
        return self._price * users[..., 2].sum(axis=-1) + self._per_m * distance_m

    def reset(self, **arguments):
        observation, info = self.env.reset(**arguments)
        self._charged = self._charge(observation)
        return observation, info

    def step(self, actions):
        observation, reward, *rest = self.env.step(actions)
        before, self._charged = self._charged, self._charge(observation)
        return observation, reward + before - self._discount * self._charged, *rest


def train_ours(scenario, trial, tick):
    import torch

    from sim_bridge.learning.trainer import find_trainer

    torch.manual_seed(0)
    _, kind = find_trainer(trial.algo, scenario)
    trainer = kind(scenario, kind.Settings(**trial.settings), 0, torch.device("cpu"))
    steps = 0
    while (share := tick(trainer.policy)) < 1:
        steps += trainer.update(share).steps
    return trainer.policy(), steps


def train_sb3(scenario, trial, tick):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecNormalize

    from sim_bridge.gym.sb3 import Sb3Vector
    from sim_bridge.learning.trainer import Exportable

    contract = load_plugin("train_sb3.py:Contract", Path(__file__).parents[1] / "examples")
    settings = dict(trial.settings)
    episodes = gymnasium.make_vec("uavmec/Field-v0", settings.pop("envs"))
    if "shape_per_m" in settings:
        shaping = settings.get("gamma", 0.99), settings.pop("shape_per_m")
        episodes = Shaped(episodes, scenario, *shaping)
    episodes = Sb3Vector(episodes)
    if settings.pop("scale_reward", False):
        episodes = VecNormalize(episodes, norm_obs=False, gamma=settings.get("gamma", 0.99))
    if settings.pop("anneal", False):
        rate = settings["learning_rate"]
        settings["learning_rate"] = lambda _: rate * max(0, 1 - tick())
    network = {key: settings.pop(key) for key in ("log_std_init", "net_arch") if key in settings}
    model = PPO("MlpPolicy", episodes, policy_kwargs=network, seed=0, device="cpu", **settings)
    policy = Exportable(contract(scenario, model.policy))
    policy.module.log_std = model.policy.log_std
    model.learn(10**12, lambda *_: tick(lambda: policy) < 1)
    return policy, model.num_timesteps


def run(trial, folder):
    clock = time.monotonic if trial.clock == "wall" else lambda: sum(os.times()[:4])
    started, snapshots = clock(), []
    from sim_bridge.learning.export import TorchPolicy

    def tick(policy=None):
        """The share of the budget that is used. At each mark, it keeps a copy of the policy."""
        share, waiting = (clock() - started) / trial.seconds, SNAPSHOTS[len(snapshots) :]
        if policy and waiting and share >= waiting[0]:
            snapshots.append((share * trial.seconds, TorchPolicy(policy())))
        return share

    scenario = load_scenario("field")
    policy, steps = (train_sb3 if trial.algo == "sb3" else train_ours)(scenario, trial, tick)
    snapshots.append((clock() - started, TorchPolicy(policy)))

    def judge(policy, seed, episodes):
        policies = {"own": policy, "centroid": load_policy("centroid", scenario).policy}
        own, centroid = evaluate(scenario, policies, seed, episodes).values()
        return own | compare(own, centroid)

    def best(policy):
        """The better way to act, and its cost on the validation episodes."""
        ways = [policy, *([Drawn(policy)] if trial.algo == "sb3" else [])]
        costs = [judge(way, VALIDATION_SEED, VALIDATION_EPISODES)["cost_ratio"] for way in ways]
        return min(zip(ways, costs, strict=True), key=lambda pair: pair[1].value)

    seconds, last = snapshots[-1]
    if trial.seed == TEST_SEED:
        judged = [(at_s, *best(copy)) for at_s, copy in snapshots]
        matched_s = next((at_s for at_s, _, cost in judged if cost.value <= 1), None)
        allowed = judged[-1:] if trial.algo == "gradient" else judged
        kept_s, chosen, _ = min(allowed, key=lambda each: each[2].value)
        figures = judge(chosen, trial.seed, trial.episodes)
    else:
        figures, matched_s, kept_s = {"cost_ratio": best(last)[1]}, None, seconds
    times = {"seconds": seconds, "kept_s": kept_s, "matches_centroid_s": matched_s}
    intervals = {name: [estimate.value, estimate.ci95] for name, estimate in figures.items()}
    return {"steps": steps, **times, **intervals}


def measure(runner, trial):
    print(f"{trial.algo} {trial.settings}: {trial.seconds:g} s", file=sys.stderr, flush=True)
    return runner.run(run, [trial], dict)[0]


def shown(result, name):
    value, half_width = result[name]
    return f"{value:.3g} ± {half_width:.2g}"


def main(options, folder):
    runner, clock = Runner(folder, processes=1), options.clock
    searched, peers = [], {"SB3 PPO, default": ("sb3", {"envs": 4})}
    for algo, candidates in CANDIDATES.items():
        short = options.tuning_seconds, clock, VALIDATION_SEED, VALIDATION_EPISODES
        results = [measure(runner, Trial(algo, settings, *short)) for settings in candidates]
        searched += zip([algo] * len(results), candidates, results, strict=True)
        best = candidates[np.argmin([result["cost_ratio"][0] for result in results])]
        peers["SB3 PPO, tuned" if algo == "sb3" else f"`{algo}`, tuned"] = algo, best

    headings = "Cost", "Delay (s)", "Dropped", "Power (W)"
    heading("Trainer", "Seconds", "Steps", "Kept at", *headings, "Matches `centroid`")
    for name, (algo, settings) in (peers | {"`gradient`": ("gradient", {})}).items():
        seconds = options.seconds / (10 if algo == "gradient" else 1)
        result = measure(runner, Trial(algo, settings, seconds, clock, TEST_SEED, options.episodes))
        figures = (
            shown(result, key) for key in ("cost_ratio", "delay_s", "drop_fraction", "power_w")
        )
        matched_s = result["matches_centroid_s"]
        when = "never" if matched_s is None else f"by {matched_s:.0f} s"
        spent = f"{result['seconds']:.0f}", f"{result['steps']:,}", f"{result['kept_s']:.0f} s"
        row(name, *spent, *figures, when)
    print()
    heading("Peer", "Settings tried", f"Cost after {options.tuning_seconds:g} s")
    for algo, settings, result in searched:
        tried = ", ".join(f"{key}={value}" for key, value in settings.items()) or "defaults"
        row(algo, tried, shown(result, "cost_ratio"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--tuning-seconds", type=float, default=45)
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    parser.add_argument("--episodes", type=int, default=4096)
    parser.add_argument("--out", type=Path, help="keep finished trainings here, and resume")
    with tempfile.TemporaryDirectory() as scratch:
        options = parser.parse_args()
        main(options, options.out or Path(scratch))
