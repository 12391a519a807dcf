"""`uavmec calibrate`: fit the simulator to recorded flights."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uav_agent.errors import InputError
from uavmec.options import Force, Json, Overrides, claim_output
from uavmec.terminal import finish, table


def calibrate(
    flights: Annotated[
        list[Path], Argument(metavar="FLIGHT...", help="PX4 ULogs, uavmec logs or CSV tables.")
    ],
    out: Annotated[
        Path,
        Option(
            metavar="AIRFRAME.toml", help="A file for scenarios to extend. Its plot goes beside."
        ),
    ],
    check: Annotated[
        Path | None, Option(metavar="FLIGHT", help="Another flight, to judge the fit on.")
    ] = None,
    scenario: Annotated[
        str, Option(help="The scenario whose parts are fitted, and whose slot they run at.")
    ] = "field",
    overrides: Overrides = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit the airframe, and where a flight shows them the power curve and the channel."""
    from ground_station.calibration import fit
    from ground_station.calibration.plot import plot
    from sim_bridge.scenario import load_scenario

    if out.suffix.lower() in (".png", ".csv", ".ulg", ".mcap"):
        raise InputError(f"--out {out}: the result is a TOML file, such as airframe.toml")
    picture = claim_output(claim_output(out, force).with_suffix(".png"), force)
    start = load_scenario(scenario, overrides)
    recordings = [fit.read_recording(path) for path in flights]
    found = fit.calibrate(start, recordings, fit.read_recording(check) if check else None)
    out.write_text(found.toml())
    plot(found, picture)

    tables, motion = found.tables(), found.airframe
    errors = {
        "fit_rms_m_s": motion.fit.rms_m_s if motion else None,
        "check_rms_m_s": motion.check.rms_m_s if motion and motion.check else None,
        "before_rms_m_s": motion.before_rms_m_s if motion else None,
    }
    changes = [
        [f"{name}.{key}", f"{old:g}", f"{new:g}"]
        for name, keys in tables.items()
        for key, new in keys.items()
        if (old := getattr(getattr(start, name), key, new)) != new
    ]
    labels = ["the fit", "the fit, on the check flight", f"{start.name} as it was"]
    rms = [[label, f"{v:.3f}"] for label, v in zip(labels, errors.values(), strict=True) if v]
    finish(
        errors | tables | {"out": out, "plot": picture, "notes": found.notes},
        table(["key", "was", "fitted"], changes),
        "",
        table(["velocity error of", "RMS, m/s"], rms) if rms else "The airframe was not fitted.",
        "",
        *found.notes,
        f'Wrote {out} and {picture}. In a scenario: extends = ["{scenario}", "{out}"]',
        as_json=as_json,
    )
