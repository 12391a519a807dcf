"""The report of one or more flights: one page that needs no server and no network."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ground_station.analysis import figures
from ground_station.analysis.comparison import FlightComparison, compare
from ground_station.analysis.side_by_side import side_by_side, unlike
from ground_station.flight import Flight, read_flight
from ground_station.flight.prediction import predict_from_log
from ground_station.flight.summary import Summary
from ground_station.web.pages import render
from ground_station.web.timeline import Timeline, rounded, subject
from uav_agent.errors import InputError

MAX_FLIGHTS = 50


class Reported(NamedTuple):
    name: str  # short, different for each flight, and fit to name a folder
    flight: Flight
    summary: Summary


def read_flights(paths: Sequence[Path]) -> list[Reported]:
    if len(paths) > MAX_FLIGHTS:
        raise InputError(f"a report takes at most {MAX_FLIGHTS} logs, not {len(paths)}")
    reported = []
    for name, path in zip(_names(paths), paths, strict=True):
        flight = read_flight(path)
        flight.history.prediction = predict_from_log(flight)
        reported.append(Reported(name, flight, flight.summary()))
    return reported


def _names(paths: Sequence[Path]) -> list[str]:
    """The files' names, with their folders' or with a number where those are needed."""
    whole = [path.resolve() for path in paths]
    shared = os.path.commonpath([path.parent for path in whole])
    short = [path.stem for path in paths]
    long = ["-".join(path.relative_to(shared).with_suffix("").parts) for path in whole]
    numbered = [f"{stem}-{number}" for number, stem in enumerate(short, 1)]
    return next(names for names in (short, long, numbered) if len(set(names)) == len(paths))


def compared(reported: Sequence[Reported]) -> FlightComparison:
    return compare([each.flight for each in reported], [each.summary for each in reported])


def report_page(reported: Sequence[Reported], comparison: FlightComparison | None = None) -> str:
    names = [each.name for each in reported]
    drawn = msgspec.json.encode([_drawn(each) for each in reported]).decode()
    return render(
        "report",
        sheets=[_sheet(each) for each in reported],
        comparison=side_by_side(names, [each.summary for each in reported]),
        unlike=unlike(names, comparison or compared(reported)),
        flights_json=drawn.replace("<", r"\u003c"),  # so that no name can end the script element
    )


def _drawn(reported: Reported) -> dict[str, object]:
    name, flight, _ = reported
    delays_s = np.fromiter(chain.from_iterable(t.delays_s for t in flight.history.tasks), float)
    percent = np.linspace(0, 100, 1001 if delays_s.size else 0)
    quantiles_s = np.percentile(delays_s, percent) if delays_s.size else percent
    return {
        **Timeline(flight.history, flight.header, {}).to_page(),
        "name": name,
        "task_delays": {"t": rounded(quantiles_s, 5), "y": rounded(percent)},
    }


def _sheet(reported: Reported) -> dict[str, object]:
    name, flight, summary = reported
    return {
        "name": name,
        "outcome": summary["outcome"],
        "subject": subject(flight.header),
        "cautions": figures.cautions(summary),
        "span": figures.span(summary),
        "tiles": figures.tiles(summary),
        "has_tasks": summary["task_delay_s"] is not None,
        "tables": [
            figures.flown_against_predicted(summary),
            figures.fleets_account(summary),
            figures.real_tasks(summary),
            figures.running(summary),
            figures.provenance(flight),
            figures.devices(flight),
        ],
        "scenario": _scenario_text(flight.header.scenario),
    }


def _scenario_text(stored: dict[str, Any]) -> str:
    """Without the corners of what the map draws, which may run to a million lines."""
    if isinstance(site := stored.get("site"), dict):
        stored = stored | {"site": {key: value for key, value in site.items() if key != "map"}}
    return msgspec.json.format(msgspec.json.encode(stored)).decode()
