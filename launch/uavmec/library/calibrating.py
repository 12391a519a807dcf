"""`calibrate`."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uav_agent.errors import InputError, option
from uav_agent.system.files import claim_output
from uavmec.library import arguments
from uavmec.library.arguments import Pairs, PathLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable

_ERRORS = {
    "fit_rms_m_s": "the fit",
    "check_rms_m_s": "the fit, on the check flight",
    "before_rms_m_s": "the scenario as it was",
}


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """The fitted parts of a scenario. `to_dataframe` has a row for each key that changed."""

    scenario: str  # that the fit started from
    out: Path
    plot: Path
    tables: dict[str, dict[str, Any]]
    changes: list[dict[str, Any]]
    errors: dict[str, float | None]  # of the velocity
    notes: list[str]

    def blocks(self) -> list[Block]:
        changes = [(c["key"], f"{c['was']:g}", f"{c['fitted']:g}") for c in self.changes]
        rms = [(_ERRORS[name], f"{error:.3f}") for name, error in self.errors.items() if error]
        return [
            TextTable(["key", "was", "fitted"], changes),
            "",
            TextTable(["velocity error of", "RMS, m/s"], rms)
            if rms
            else "The airframe was not fitted.",
            "",
            *self.notes,
            f"Wrote {self.out} and {self.plot}. "
            f'In a scenario: extends = ["{self.scenario}", "{self.out}"]',
        ]

    def _figures(self) -> Mapping[str, object]:
        return {
            **self.errors,
            **self.tables,
            "out": self.out,
            "plot": self.plot,
            "notes": self.notes,
        }

    def _rows(self) -> list[dict[str, Any]]:
        return self.changes

    def _repr_html_(self) -> str:
        picture = base64.b64encode(self.plot.read_bytes()).decode()
        return f'{super()._repr_html_()}<img alt="The fit" src="data:image/png;base64,{picture}">'


def calibrate(
    *flights: PathLike | Iterable[PathLike],
    out: PathLike,
    check: PathLike | None = None,
    scenario: ScenarioLike = "field",
    columns: str | None = None,
    overrides: Pairs = None,
    force: bool = False,
) -> Fit:
    """Fit the airframe, and where a flight shows them the power curve and the channel."""
    from ground_station.calibration import fit
    from ground_station.calibration.plot import plot

    files, toml = arguments.paths("flights", flights), arguments.path("out", out)
    if toml.suffix.lower() in (".png", ".csv", ".ulg", ".mcap"):
        raise InputError(
            f"{option('out', str(toml))}: the result is a TOML file, such as airframe.toml"
        )
    picture = claim_output(claim_output(toml, force).with_suffix(".png"), force)
    start = arguments.load_scenario(scenario, overrides)
    recordings = [fit.read_recording(file, columns) for file in files]
    checked = None if check is None else fit.read_recording(arguments.path("check", check), columns)
    found = fit.calibrate(start, recordings, checked)
    toml.write_text(found.toml())
    plot(found, picture)

    tables, motion = found.tables(), found.airframe
    errors = {
        "fit_rms_m_s": motion.fit.rms_m_s if motion else None,
        "check_rms_m_s": motion.check.rms_m_s if motion and motion.check else None,
        "before_rms_m_s": motion.before_rms_m_s if motion else None,
    }
    changes = [
        {"key": f"{name}.{key}", "was": old, "fitted": new}
        for name, keys in tables.items()
        for key, new in keys.items()
        if (old := getattr(getattr(start, name), key, new)) != new
    ]
    source = str(scenario) if isinstance(scenario, str | Path) else start.name
    return Fit(source, toml, picture, tables, changes, errors, found.notes)
