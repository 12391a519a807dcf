"""Shows that the flight suite can fail: takes out each of rules 1 to 3 in a copy of the source.

Each test flies twice, side by side. It must pass on the source as it is, and fail without the rule.
Options are passed to pytest, so `--px4 PATH` flies on PX4.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PARTS = ["uav_agent", "sim_bridge", "ground_station", "trained_models", "launch", "tests"]

REPEATER = """
import threading

_send_once = Link.send_target


def _send_for_ever(link, *setpoint):
    def repeat():
        while True:
            _send_once(link, *link.last)
            time.sleep(0.05)

    first, link.last = not hasattr(link, "last"), setpoint
    if first:
        threading.Thread(target=repeat, daemon=True).start()


Link.send_target = _send_for_ever
"""
NEVER_LOST = """
def loss(*_):
    return None
"""
NO_EDGE = """
OpenSquare.limit_sideways = lambda self, command_m_s, *_: command_m_s
"""


class Removal(NamedTuple):
    rule: str
    module: str
    appended: str
    test: str


REMOVALS = [
    Removal(
        "1: a thread repeats the last setpoint",
        "uav_agent/autopilot/link.py",
        REPEATER,
        "test_agent_fails.py::test_stopped_at_full_speed_towards_the_fence[hung]",
    ),
    Removal(
        "2: Offboard is never counted as lost",
        "uav_agent/flight/authority.py",
        NEVER_LOST,
        "test_agent_fails.py::test_frozen_for_three_seconds_then_resumed",
    ),
    Removal(
        "3: the limiter knows no edge",
        "uav_agent/flight/airspace.py",
        NO_EDGE,
        "test_policy_fails.py::test_pushing_at_the_edge_stays_within_the_margin[a corner]",
    ),
]


def complaint(removal, remove):
    """Why the test fails, or None if it passes."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for part in PARTS:
            shutil.copytree(ROOT / part, copy / part)
        shutil.copy(ROOT / "pyproject.toml", copy)
        if remove:
            with (copy / removal.module).open("a") as module:
                module.write(removal.appended)
        test = [f"tests/flight/{removal.test}", "--tb=short", f"--basetemp={copy / 'scratch'}"]
        run = subprocess.run(
            [sys.executable, "-m", "pytest", *test, *sys.argv[1:]],
            cwd=copy,
            env=os.environ | {"PYTHONPATH": f"{copy}:{copy / 'launch'}"},
            capture_output=True,
            text=True,
        )
    if run.returncode not in (0, 1):
        sys.exit(run.stdout + run.stderr)
    errors = (line[1:].strip() for line in run.stdout.splitlines() if line.startswith("E "))
    return next(errors, "failed")[:90] if run.returncode else None


def main():
    print("| Rule taken out | Test | With the rule | Without it |\n| --- | --- | --- | --- |")
    sound = True
    with ThreadPoolExecutor() as pool:
        for removal in REMOVALS:
            whole, broken = pool.map(complaint, [removal] * 2, [False, True])
            cells = removal.rule, f"`{removal.test}`", whole or "passes", broken or "passes"
            print(f"| {' | '.join(cells)} |", flush=True)
            sound &= whole is None and broken is not None
    sys.exit(0 if sound else 1)


if __name__ == "__main__":
    main()
