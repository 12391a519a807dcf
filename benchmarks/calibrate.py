"""`calibrate` on recorded flights of PX4 SITL, and on a long table: python benchmarks/calibrate.py

Each fit is checked on a flight that it did not see. The long table is one flight repeated.
"""

import json
import lzma
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

DATA = Path(__file__).parent.parent / "tests/ground_station/calibration/data"
STEPS, RANDOM = DATA / "quadx_steps.csv", DATA / "quadx_random.csv"


def row(label, flight, check):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as folder:
        words = "calibrate", flight, f"--check={check}", f"--out={folder}/airframe.toml", "--json"
        done = subprocess.run(
            [sys.executable, "-m", "uavmec", *words], capture_output=True, check=True
        )
    after, fit = resource.getrusage(resource.RUSAGE_CHILDREN), json.loads(done.stdout)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"| {label} | {fit['fit_rms_m_s']:.2f} | {fit['check_rms_m_s']:.2f} | {cpu_s:.1f} |")


def main():
    print("| Flight | Fit, m/s RMS | Check, m/s RMS | CPU s |\n| --- | --- | --- | --- |")
    header, *rows = STEPS.read_text().splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as scratch:
        ulog, thin, long = (Path(scratch, name) for name in ("a.ulg", "thin.csv", "long.csv"))
        ulog.write_bytes(lzma.decompress((DATA / "quadx.ulg.xz").read_bytes()))
        thin.write_text("".join([header, *rows[::5]]))
        long.write_text("".join([header, *rows * 30]))
        row("Two minutes of steps, CSV at 10 Hz", STEPS, RANDOM)
        row("The same, every fifth row", thin, RANDOM)
        row("The same flight, as a ULog", ulog, RANDOM)
        row("The CSV 30 times: one hour", long, RANDOM)


if __name__ == "__main__":
    main()
