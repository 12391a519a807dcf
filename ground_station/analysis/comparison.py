"""What makes flights unlike, apart from their policies, and their figures over a common span."""

from collections.abc import Sequence
from typing import NamedTuple

from ground_station.flight import Flight, read_flight
from ground_station.flight.summary import Summary
from sim_bridge.scenario.as_read import comparable


class FlightComparison(NamedTuple):
    differences: dict[str, list[object]]  # by setting: its value in each flight
    common_span: list[Summary]  # each flight's, cut to the shortest service; none if they are equal


def compare(flights: Sequence[Flight], summaries: Sequence[Summary]) -> FlightComparison:
    settings = list(map(_settings, flights, summaries, strict=True))
    keys = dict.fromkeys(key for each in settings for key in each)
    if len({flight.header.mission for flight in flights}) > 1:  # few of their keys are shared
        keys = {key: None for key in keys if all(key in each for each in settings)}
    columns = {key: [each.get(key) for each in settings] for key in keys}
    differences = {
        k: column for k, column in columns.items() if any(v != column[0] for v in column)
    }
    return FlightComparison(differences, _over_common_span(flights, summaries))


def _settings(flight: Flight, summary: Summary) -> dict[str, object]:
    header, history = flight.header, flight.history
    users = history.totals.names if history.totals and not history.totals.simulated else []
    real = sorted(set(users).difference(history.fleet.names if history.fleet else []))
    return {
        "seed": summary["seed"],
        "service_s": summary["service_s"],
        "real_devices": ", ".join(real) or None,
        "autopilot": header.autopilot,
        "shadow": header.shadow,
        "energy_source": header.energy_source,
        "software": header.software,
        **{key: value for key, value in comparable(header.scenario).items() if key != "name"},
    }


def _over_common_span(flights: Sequence[Flight], summaries: Sequence[Summary]) -> list[Summary]:
    spans_s = {summary["service_s"] for summary in summaries if summary["flown"]}
    if len(spans_s) < 2 or not (shortest_s := min(spans_s)) >= 1:
        return []
    whole_s = shortest_s // 1  # a log has totals for each whole second
    return [
        read_flight(flight.path, round(whole_s / flight.header.slot_s)).summary()
        for flight in flights
    ]
