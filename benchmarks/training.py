"""`uavmec train town` from scratch, as a cold command, with the default settings and no closing
comparison. Time is the whole process's, imports included; `--seconds` is set 3 s lower, for its
last update and exit. Cost is a ratio to `lookout`'s on the same episodes, of a seed used for
nothing else. Memory is that of the largest process; there is one for each core. The last table is
one run of fixed length, which gives the same weights on any number of cores.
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
STEPS = 2_000_000


def trained(folder, seconds, seed):
    """The run's folder and its measurements. One that is already in `folder` is kept."""
    run = folder / f"{seconds}-s-seed-{seed}"
    measured = run / "measured.json"
    if not measured.exists():
        options = [
            "--out",
            run,
            "--seconds",
            seconds - 3,
            "--seed",
            seed,
            "--force",
            "--no-compare",
        ]
        measured.write_bytes(msgspec.json.encode(cold("train", "town", *options)))
    return run, msgspec.json.decode(measured.read_bytes(), type=Cold)


def cost(policy, episodes):
    town = load_scenario("town")
    policies = {policy: load_policy(policy, town).policy}
    return evaluate(town, policies, SEED, episodes, usable_cores())[policy]["cost"].value


def exported(run):
    export_run(run, run / "model.onnx")
    return str(run / "model.onnx")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=int, nargs="+", default=[120])
    parser.add_argument("--episodes", type=int, default=4096)
    parser.add_argument("--out", type=Path, help="keep the runs here, and go on from them")
    options = parser.parse_args()
    folder = options.out or Path(mkdtemp())
    budgets = {
        seconds: [trained(folder, seconds, seed) for seed in range(options.seeds)]
        for seconds in options.seconds
    }
    lookout = cost("lookout", options.episodes)
    heading("Budget", "Median cost", "Each seed's", "Slots, median", "Longest run", "Memory")
    for seconds, runs in budgets.items():
        ratios = [cost(exported(run), options.episodes) / lookout for run, _ in runs]
        measured = [each for _, each in runs]
        row(
            f"{seconds} s",
            f"{statistics.median(ratios):.3f}",
            ", ".join(f"{ratio:.3f}" for ratio in ratios),
            f"{statistics.median(each.result['steps'] for each in measured):,.0f}",
            f"{max(each.wall_s for each in measured):.1f} s",
            f"{max(each.peak_mb for each in measured):.0f} MB",
        )

    print()
    heading("Cores", f"Time for {STEPS:,} slots", "Speed over one core's")
    words = "train", "town", "--out", folder / "cores", "--steps", STEPS, "--force", "--no-compare"
    one, two = (cold(*words, "--workers", cores).wall_s for cores in (1, 2))
    row("1", f"{one:.1f} s", "1")
    row("2", f"{two:.1f} s", f"{one / two:.2f}")


if __name__ == "__main__":
    main()
