"""`uavmec train town` from scratch as a cold command with its defaults, on a GPU and on 2 cores of
the same machine, at the same time. Cost is a ratio to `lookout`'s on the same 4,096 episodes. It
needs 4 cores.
"""

import argparse
import os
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

SEED, EPISODES = 90_211, 4096
DEVICES = "cpu", "cuda"


def train(folder, device, cores, seconds):
    os.sched_setaffinity(0, cores)  # of this thread, and of what it starts
    words = "train", "town", "--out", folder / device, "--device", device, "--no-compare"
    cold(*words, "--steps", 1)  # reads the libraries from the disk
    return cold(*words, "--seconds", seconds, "--force")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    seconds, folder = parser.parse_args().seconds, Path(mkdtemp())
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 4 or not torch.cuda.device_count():
        sys.exit("this needs a CUDA GPU and 4 cores")
    with ThreadPoolExecutor() as pool:
        shares = zip(DEVICES, (cores[:2], cores[2:4]), strict=True)
        runs = [pool.submit(train, folder, device, own, seconds) for device, own in shares]

    town = load_scenario("town")
    policies = {device: TorchPolicy(trained_policy(folder / device)) for device in DEVICES}
    policies["lookout"] = load_policy("lookout", town).policy
    found = evaluate(town, policies, SEED, EPISODES, usable_cores())
    heading("Device", "Slots a second", f"Cost after {seconds:g} s")
    for name, device, run in zip(
        ("2 cores", torch.cuda.get_device_name()), DEVICES, runs, strict=True
    ):
        done, ratio = run.result().result, found[device]["cost"].over(found["lookout"]["cost"])
        row(name, f"{round(done['steps'] / done['seconds'], -3):,.0f}", str(ratio))


if __name__ == "__main__":
    main()
