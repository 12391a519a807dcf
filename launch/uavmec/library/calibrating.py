"""`calibrate`."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uav_agent.errors import InputError, option
from uav_agent.system.files import claim_output
from uavmec.library import arguments
from uavmec.library.arguments import Pairs, PathLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable

if TYPE_CHECKING:
    from ground_station.calibration.energy import Judged

_ERRORS = {
    "fit_rms_m_s": "the fit",
    "check_rms_m_s": "the fit, on the check flight",
    "before_rms_m_s": "the scenario as it was",
}
_POWER_ERRORS = {
    "power_fit_error_fraction": "the fit",
    "power_check_error_fraction": "the fit, on the check flights",
    "power_before_error_fraction": "the scenario as it was",
}


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """The fitted parts of a scenario. `to_dataframe` has a row for each key that changed."""

    scenario: str  # that the fit started from
    out: Path
    plot: Path
    tables: dict[str, dict[str, Any]]
    changes: list[dict[str, Any]]
    errors: dict[str, float | None]  # of the velocity, and of a flight's mean power
    power_flights: list[dict[str, Any]]
    undetermined: list[str]  # terms of the power curve
    notes: list[str]

    def blocks(self) -> list[Block]:
        changes = [(c["key"], _value(c["was"]), _value(c["fitted"])) for c in self.changes]
        errors = {name: error for name, error in self.errors.items() if error is not None}
        rms = [(text, f"{errors[name]:.3f}") for name, text in _ERRORS.items() if name in errors]
        off = [(text, f"{errors[k]:.1%}") for k, text in _POWER_ERRORS.items() if k in errors]
        headings = ["flight", "in the air, s", "measured, W", "predicted, W", "error", "wind"]
        tables: list[tuple[list[str], list[Any]]] = [
            (["key", "was", "fitted"], changes),
            (["velocity error of", "RMS, m/s"], rms),
            (headings, list(map(_flight_cells, self.power_flights))),
            (["error in a flight's mean power of", "on average"], off),
        ]
        shown: list[Block] = []
        for names, rows in tables:
            shown += [TextTable(names, rows), ""] if rows else []
        return [
            *shown,
            *self.notes,
            f"Wrote {self.out} and {self.plot}. "
            f'In a scenario: extends = ["{self.scenario}", "{self.out}"]',
        ]

    def _figures(self) -> Mapping[str, object]:
        return {
            **self.errors,
            **self.tables,
            "power_flights": self.power_flights,
            "power_undetermined": self.undetermined,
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
    check: PathLike | Iterable[PathLike] | None = None,
    scenario: ScenarioLike = "field",
    columns: str | None = None,
    overrides: Pairs = None,
    force: bool = False,
) -> Fit:
    """Fit what the flights show, of the airframe, the power curve and the channel."""
    from ground_station.calibration import fit
    from ground_station.calibration.plot import plot

    files, toml = arguments.paths("flights", flights), arguments.path("out", out)
    if toml.suffix.lower() in (".png", ".csv", ".ulg", ".mcap"):
        raise InputError(
            f"{option('out', str(toml))}: the result is a TOML file, such as airframe.toml"
        )
    picture = claim_output(claim_output(toml, force).with_suffix(".png"), force)
    start = arguments.load_scenario(scenario, overrides)
    checks = [arguments.path("check", each) for each in arguments.several(check)]
    recordings = fit.read_flights(files, columns)
    found = fit.calibrate(start, recordings, *fit.read_flights(checks, columns))
    toml.write_text(found.toml())
    plot(found, picture)

    tables, motion, power = found.tables(), found.airframe, found.power
    errors = {
        "fit_rms_m_s": motion.fit.rms_m_s if motion else None,
        "check_rms_m_s": motion.check.rms_m_s if motion and motion.check else None,
        "before_rms_m_s": motion.before_rms_m_s if motion else None,
        "power_fit_error_fraction": power.error(checked=False) if power else None,
        "power_check_error_fraction": power.error(checked=True) if power else None,
        "power_before_error_fraction": power.error_before if power else None,
    }
    before = {"airframe": start.airframe, "channel": start.channel, "power": power and power.before}
    changes = [
        {"key": f"{name}.{key}", "was": old, "fitted": new}
        for name, keys in tables.items()
        for key, new in keys.items()
        if (old := getattr(before[name], key, new)) != new
    ]
    source = str(scenario) if isinstance(scenario, str | Path) else start.name
    rows, undetermined = (power.flights, power.undetermined) if power else ([], [])
    judged = list(map(_flight, rows))
    return Fit(source, toml, picture, tables, changes, errors, judged, undetermined, found.notes)


def _flight(flight: "Judged") -> dict[str, Any]:
    wind_m_s, from_deg = flight.wind or (None, None)
    return {
        "name": flight.name,
        "checked": flight.checked,
        "airborne_s": len(flight.flown.drawn.time_s),
        "measured_w": flight.measured_w,
        "predicted_w": flight.predicted_w,
        "error_fraction": flight.error,
        "wind_m_s": wind_m_s,
        "wind_from_deg": from_deg,
        "wind_estimated": flight.estimated,
    }


def _flight_cells(flight: dict[str, Any]) -> list[str]:
    wind = "unknown" if flight["wind_m_s"] is None else "calm"
    if flight["wind_m_s"]:
        wind = "{wind_m_s:.1f} m/s from {wind_from_deg:.0f}°".format(**flight)
    return [
        flight["name"] + " (check)" * flight["checked"],
        *(f"{flight[name]:.0f}" for name in ("airborne_s", "measured_w", "predicted_w")),
        f"{flight['error_fraction']:+.1%}",
        wind + " (estimated)" * flight["wind_estimated"],
    ]


def _value(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
