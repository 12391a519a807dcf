"""`uavmec train field` as a cold command with its defaults, on a GPU and on 2 cores of the same
machine, at the same time. The learning rate falls over the budget, so the time to 0.78 is that of
the shortest budget, in a ladder of them, whose median of 3 seeds reaches it. Start-up is the time
of a run of one update, less one later update. Cost is a ratio to `centroid`'s on the same 2,048
episodes. It needs 6 cores.
"""

import argparse
import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import mkdtemp

import torch
from measuring import cold, heading, row

from sim_bridge.evaluation import evaluate, usable_cores
from sim_bridge.learning.export import TorchPolicy, trained_policy
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario

SEED, SEEDS, EPISODES, TARGET = 90_211, range(3), 2048, 0.78
LADDERS = {"cpu": (8, 11, 16, 23, 32), "cuda": (6, 8, 11, 16)}  # in updates


def train(run, device, *options):
    return cold("train", "field", "--out", run, "--device", device, *options)


def climb(folder, device):
    """The run of one update, and each rung's runs."""
    train(folder / f"{device}-warm", device, "--steps", 1)  # reads the libraries from the disk
    first = train(folder / f"{device}-first", device, "--steps", 1)
    return first, {
        (updates, seed): train(
            folder / f"{device}-{updates}-{seed}",
            device,
            *("--steps", updates * first.result["steps"], "--seed", seed),
        )
        for updates in LADDERS[device]
        for seed in SEEDS
    }


def on_cores(cores, *jobs):
    os.sched_setaffinity(0, cores)  # of this thread, and of what it starts
    return [job() for job in jobs]


def costs(folder):
    field = load_scenario("field")
    torch.set_num_threads(1)
    policies = {run.name: TorchPolicy(trained_policy(run)) for run in folder.glob("*-[0-9]*")}
    policies["centroid"] = load_policy("centroid", field).policy
    found = evaluate(field, policies, SEED, EPISODES, usable_cores())
    return {
        name: each["cost"].value / found["centroid"]["cost"].value for name, each in found.items()
    }


def report(name, device, first, rungs, long, cost):
    update_s = (long.wall_s - first.wall_s) / (long.result["steps"] / first.result["steps"] - 1)
    start_s, reached = first.wall_s - update_s, []
    for updates in LADDERS[device]:
        ratio = statistics.median(cost[f"{device}-{updates}-{seed}"] for seed in SEEDS)
        wall_s = statistics.median(rungs[updates, seed].wall_s for seed in SEEDS)
        print(f"{device}: {updates} updates, {wall_s:.1f} s, {ratio:.3f}", file=sys.stderr)
        if ratio <= TARGET:
            reached.append(f"{wall_s:.1f} s ({ratio:.3f}, in {updates} updates)")
    row(
        name,
        [*reached, "not reached"][0],
        f"{start_s:.1f} s",
        f"{update_s:.2f} s",
        f"{first.result['steps'] / update_s:,.0f}",
        f"{cost[f'{device}-0']:.3f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    seconds, folder = parser.parse_args().seconds, Path(mkdtemp())
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 6 or not torch.cuda.is_available():
        sys.exit("this needs a CUDA GPU and 6 cores")

    def ladder(device):
        return lambda: climb(folder, device)

    def long(device):
        return lambda: train(folder / f"{device}-0", device, "--seconds", seconds)

    work = [(ladder("cpu"),), (long("cpu"),), (ladder("cuda"), long("cuda"))]
    with ThreadPoolExecutor(3) as pool:
        done = [
            pool.submit(on_cores, cores[2 * n : 2 * n + 2], *jobs) for n, jobs in enumerate(work)
        ]
    (cpu_ladder,), (cpu_long,), (gpu_ladder, gpu_long) = (each.result() for each in done)
    cost = costs(folder)
    columns = "Of that, start-up", "One update", "Slots a second", f"Cost after {seconds:g} s"
    heading("Device", f"Time to {TARGET}", *columns)
    report("2 cores", "cpu", *cpu_ladder, cpu_long, cost)
    report(torch.cuda.get_device_name(), "cuda", *gpu_ladder, gpu_long, cost)


if __name__ == "__main__":
    main()
