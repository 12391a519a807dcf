"""How long `report` takes, and how smooth its page is while the slider is dragged in Chromium.

The logs are the simulator's slots, written as a station writes them. `--crowd` adds an hour with
200 users, which takes a few minutes to make.
"""

import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from ground_station.flight import read_flight
from ground_station.flight.prediction import predict_from_log
from uav_agent.log import merge_logs
from uav_agent.log.entries import to_entry
from uav_agent.log.mcap_file import LogWriter
from uav_agent.records import Status

FLIGHTS = runpy.run_path(str(Path(__file__).parents[1] / "tests/ground_station/flights.py"))

# The gaps between 120 frames, while the slider is dragged from one end to the other.
DRAG = """async () => {
  const slider = document.querySelector(".slider"), gaps = [];
  let before = await new Promise(requestAnimationFrame);
  for (let step = 1; step <= 120; step++) {
    slider.value = (slider.max * step) / 120;
    slider.oninput();
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - before);
    before = now;
  }
  return gaps.sort((a, b) => a - b);
}"""


def write(path, seconds, users):
    records = FLIGHTS["serve_records"](seconds, [f"user-{number}" for number in range(users)])
    with LogWriter(path) as writer:
        for sequence, record in enumerate(records):
            writer.write(to_entry("benchmark", sequence, record))
            if isinstance(record, Status):  # twice a second
                writer.flush()


def measure(label, log, browser):
    out = log.with_suffix(".html")
    command = [sys.executable, "-P", "-m", "uavmec", "report", log, "--force"]
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    took_s = time.perf_counter() - started
    assert status == 0
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    started = time.perf_counter()
    page.goto(out.as_uri())
    opened_s = time.perf_counter() - started
    gaps_ms = page.evaluate(DRAG)
    page.close()
    print(
        f"| {label} | {log.stat().st_size / 1e6:.1f} | {took_s:.1f} "
        f"| {usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss / 1e3:.0f} "
        f"| {out.stat().st_size / 1e6:.1f} | {opened_s:.1f} "
        f"| {gaps_ms[60]:.0f}, {gaps_ms[114]:.0f} |",
        flush=True,
    )


def main():
    cases = [(6, 8), (60, 8), *([(60, 200)] if "--crowd" in sys.argv else [])]
    print("| flight | log, MB | s | CPU s | RAM, MB | page, MB | opens, s | frame p50, p95, ms |")
    print("| --- " * 8 + "|")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        log = Path(folder, "flight.mcap")
        for minutes, users in cases:
            write(log, 60 * minutes, users)
            label = f"{minutes} min, {users} users"
            measure(f"{label}, prediction worked out", log, browser)
            merge_logs([log], log, [predict_from_log(read_flight(log))])  # as `fly` leaves it
            measure(f"{label}, prediction in the log", log, browser)


if __name__ == "__main__":
    main()
