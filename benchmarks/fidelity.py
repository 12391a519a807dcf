"""How well the simulator predicts a flight: six flights of 150 s, on real PX4 with --px4."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from ground_station.flight import read_flight


def fly(scenario, seed, log, words):
    command = [sys.executable, "-m", "uavmec", "fly", scenario, "--seconds=150", "--no-page"]
    command += ["--json", f"--seed={seed}", f"--log={log}", *words]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    flight = read_flight(log)
    start_s, end_s = flight.history.service_s
    heights_m = [s.z_m for s in flight.history.vehicle if start_s <= s.time_s <= end_s]
    return result, heights_m


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="town")
    parser.add_argument("--policy", default="general")
    parser.add_argument("--px4", help="PX4's build folder; without it, the embedded autopilot")
    parser.add_argument("--speed", default="3")
    arguments = parser.parse_args()
    words = [f"--speed={arguments.speed}", f"--policy={arguments.policy}"]
    words += ["--autopilot=px4", f"--px4={arguments.px4}"] if arguments.px4 else []
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(6):
            result, heights_m = fly(arguments.scenario, seed, Path(folder, f"{seed}.mcap"), words)
            results.append(result)
            flown, predicted = result["flown"], result["predicted"]
            print(
                f"seed {seed}: delay {flown['delay_s']:.3f} s for {predicted['delay_s']:.3f}, "
                f"power {flown['power_w']:.1f} W for {predicted['power_w']:.1f}, "
                f"height {min(heights_m):.1f} to {max(heights_m):.1f} m, "
                f"{result['late_slot_fraction']:.1%} late slots",
                flush=True,
            )
    for name, key in (("delay", "delay_s"), ("energy", "power_w")):
        flown, predicted = (sum(r[side][key] for r in results) for side in ("flown", "predicted"))
        print(f"total {name}: {flown / predicted - 1:+.2%} against the prediction")


if __name__ == "__main__":
    main()
