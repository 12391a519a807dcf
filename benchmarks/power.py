"""Predicted against measured power.

The real flights are a DJI Matrice 100's, without payload, at 4 to 12 m/s (Rodrigues and others,
2020; doi:10.1184/R1/12683453), as CSV in the folders `fit` and `check`. The error is that of a
flight's mean power in the air.

On the HIL bridge, PX4 SITL flies one pattern, `calibrate` fits it, and then each policy flies a
whole episode. The predictions are the simulator's for that episode, before and after the fit. The
fit does not change the bridge's rotors. PX4 is v1.16.0-rc2, at speed 8.

Unfitted predictions are low because `field`'s curve charges nothing for turns, and only a fit
counts rocking. In gusts one flight's luck matters: a mean updraught of 0.2 m/s saves 3%.
"""

import argparse
import tempfile
from pathlib import Path

from measuring import cold, heading, row

WIND = "wind_m_s = 5\ngust_m_s = 1.5\n"
HEXA = "mass_kg = 4.2\npayload_kg = 0.8\nrotor_count = 6\nrotor_radius_m = 0.17\nbattery_wh = 260\n"
CASES = {
    "calm": ("`field`, calm", "field", ""),
    "wind": ("`field`, a steady 5 m/s", "field", "wind_m_s = 5\n"),
    "gusts": ("`field`, 5 m/s with gusts of 1.5", "field", WIND),
    "long": ("The same, fitted to 10 minutes", "field", WIND),
    "hexa": ("A described 5 kg hexacopter, a steady 8 m/s", "field", HEXA + "wind_m_s = 8\n"),
    "town": ("`town`, calm", "town", ""),
}


def real_flights(data, folder):
    words = data / "fit", "--check", data / "check", "--out", folder / "real.toml"
    run = cold("calibrate", *words)
    heading("Real flights", "Count", "Mean error", "Worst")
    for label, checked in ("Fitted to", False), ("Checked against", True):
        flights = [f for f in run.result["power_flights"] if f["checked"] == checked]
        errors = [abs(flight["error_fraction"]) for flight in flights]
        row(label, str(len(errors)), f"{sum(errors) / len(errors):.1%}", f"{max(errors):.1%}")
    print(f"\nThe fit and its check took {run.cpu_s:.1f} s of CPU.\n")


def on_the_bridge(case, folder, flying, policies):
    label, preset, keys = CASES[case]
    before, fit, after = (folder / f"{case}-{name}.toml" for name in ("before", "fit", "after"))
    before.write_text(f'extends = "{preset}"\n[quadrotor]\n{keys}')
    after.write_text(f'extends = ["{before.name}", "{fit.name}"]')
    longer = ["--seconds=600"] if case == "long" else []
    log = folder / f"{case}-pattern.mcap"
    cold("fly", before, "--pattern", *longer, "--seed=99", "--log", log, *flying)
    cold("calibrate", log, "--scenario", before, "--out", fit)
    for seed, policy in enumerate(policies):
        episode = f"--policy={policy}", f"--seed={seed}"
        flight = cold(
            "fly", after, *episode, "--log", folder / f"{case}-{seed}.mcap", *flying
        ).result
        if flight["outcome"] != "completed":
            raise SystemExit(f"{label}, {policy}: {flight['outcome']}")
        unfitted = cold("evaluate", before, *episode, "--episodes=1").result["policies"]
        flown_w = flight["flown"]["power_w"]
        watts = unfitted[policy]["power_w"], flight["predicted"]["power_w"]
        cells = (f"{each:.1f} ({each / flown_w - 1:+.1%})" for each in watts)
        row(label, f"`{policy}`", f"{flown_w:.1f}", *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=Path, help="the folder that holds fit and check")
    parser.add_argument("--px4", type=Path, help="PX4's build folder")
    parser.add_argument("--speed", default="8")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--policies", nargs="+", default=["centroid", "field", "general"])
    parser.add_argument("--keep", type=Path, help="a folder for the logs and the fits")
    given = parser.parse_args()
    if not (given.flights or given.px4):
        parser.error("give --flights, --px4 or both")
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        if given.flights:
            real_flights(given.flights, folder)
        if given.px4:
            flying = "--autopilot=hil", f"--px4={given.px4}", f"--speed={given.speed}", "--no-page"
            heading("On the HIL bridge", "Policy", "Rotors, W", "Unfitted, W", "Fitted, W")
            for case in given.cases:
                on_the_bridge(case, folder, flying, given.policies)


if __name__ == "__main__":
    main()
