"""Wall time and peak memory of each command in a new process, on a usual input and on a large one.

A flight's time is nearly all the flight itself, at `--speed 20`.
"""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from measuring import cold, heading, row

COMMANDS = [
    "train field --out usual --steps 1 --no-compare",
    "train field --out large --steps 1 --no-compare --set users.count=80",
    "export usual --out usual.onnx",
    "evaluate field --policy centroid",
    "evaluate field",
    "evaluate field --set users.count=80",
    "evaluate relay --episodes 100",
    "place relay 9-users.csv",
    "place relay 200-users.csv",
    "fly field --seconds 60 --speed 20 --log usual.mcap",
    "fly field --seconds 600 --speed 20 --log long.mcap",
    "fly field --pattern --speed 20 --log pattern.mcap",
    "report usual.mcap",
    "report long.mcap",
    "replay usual.mcap",
    "replay long.mcap",
    "calibrate pattern.mcap --out usual.toml",
    "calibrate long.mcap --out long.toml",
    "keys keys --device one",
]


def write_site(users, servers):
    def place():
        return f"{random.uniform(0, 1000):.0f},{random.uniform(0, 1000):.0f}"

    lines = ["name,kind,x_m,y_m,task_mbit,capacity_mbit_s"]
    lines += [f"u{n},user,{place()},{random.uniform(0.2, 0.8):.2f}," for n in range(users)]
    lines += [f"s{n},server,{place()},,{random.uniform(2, 10):.1f}" for n in range(servers)]
    Path(f"{users}-users.csv").write_text("\n".join(lines))


def main():
    random.seed(0)
    heading("`uavmec`", "Seconds", "MB, largest process")
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "uavmec", "--help"], check=True, capture_output=True)
    row("`--help`", f"{time.monotonic() - started:.2f}", "")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_site(9, 3)
        write_site(200, 20)
        for command in COMMANDS:
            run = cold(*command.split())
            row(f"`{command}`", f"{run.wall_s:.1f}", f"{run.peak_mb:.0f}")


if __name__ == "__main__":
    main()
