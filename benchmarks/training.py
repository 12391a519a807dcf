"""`uavmec train field` from scratch, as a cold command, with the default settings. Time is the
whole process's, imports included; `--seconds` is set 3 s lower, for its last update and exit. Cost
is a ratio to `centroid`'s on the same 4,096 episodes, of a seed used for nothing else.
"""

import argparse
import statistics
from pathlib import Path
from tempfile import mkdtemp

import msgspec
from measuring import Cold, cold, heading, row

from sim_bridge.evaluation import evaluate, usable_cores
from sim_bridge.learning.export import export_run
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario

SEED = 90_211


def trained(folder, seconds, seed):
    """The run's folder and its measurements. One that is already in `folder` is kept."""
    run = folder / f"{seconds}-s-seed-{seed}"
    measured = run / "measured.json"
    if not measured.exists():
        options = ["--out", run, "--seconds", seconds - 3, "--seed", seed, "--force"]
        measured.write_bytes(msgspec.json.encode(cold("train", "field", *options)))
    return run, msgspec.json.decode(measured.read_bytes(), type=Cold)


def cost(policy, episodes):
    field = load_scenario("field")
    policies = {policy: load_policy(policy, field).policy}
    return evaluate(field, policies, SEED, episodes, usable_cores())[policy]["cost"].value


def exported(run):
    export_run(run, run / "model.onnx")
    return str(run / "model.onnx")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=4096)
    parser.add_argument("--out", type=Path, help="keep the runs here, and go on from them")
    options = parser.parse_args()
    folder = options.out or Path(mkdtemp())
    budgets = {
        seconds: [trained(folder, seconds, seed) for seed in range(options.seeds)]
        for seconds in (20, 60)
    }
    centroid = cost("centroid", options.episodes)
    heading("Budget", "Median cost", "Each seed's", "Slots, median", "Longest run", "Memory")
    for seconds, runs in budgets.items():
        ratios = [cost(exported(run), options.episodes) / centroid for run, _ in runs]
        measured = [each for _, each in runs]
        row(
            f"{seconds} s",
            f"{statistics.median(ratios):.3f}",
            ", ".join(f"{ratio:.3f}" for ratio in ratios),
            f"{statistics.median(each.result['steps'] for each in measured):,.0f}",
            f"{max(each.wall_s for each in measured):.1f} s",
            f"{max(each.peak_mb for each in measured):.0f} MB",
        )


if __name__ == "__main__":
    main()
