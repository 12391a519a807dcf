"""A flight's figures in words, for the report and for the terminal."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ground_station.flight import Flight
from ground_station.flight.summary import Summary, task_figures

_METRICS = {
    "delay_s": ("Mean delay", "s"),
    "worst_user_delay_s": ("Worst user's delay", "s"),
    "drop_fraction": ("Dropped", "%"),
    "cost": ("Cost", ""),
    "power_w": ("Power", "W"),
    "limited_fraction": ("Limiter acted", "%"),
    "clearance_m": ("Least clearance", "m"),
}
_MOST_WARNINGS = 8
_TASK_FIGURES = {
    "mean": "mean",
    "p50": "median",
    "p90": "90th percentile",
    "p95": "95th percentile",
    "p99": "99th percentile",
    "max": "longest",
}


class Grid(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


class Tile(NamedTuple):
    label: str
    value: str
    unit: str
    note: str


def number(value: object, unit: str = "") -> str:
    """Three significant digits or more; a fraction is shown in percent if `unit` is that."""
    if not isinstance(value, float | int) or math.isnan(value):
        return "–"
    value = value * 100 if unit == "%" else value
    decimals = sum(abs(value) < limit for limit in (1000, 10, 1, 0.1, 0.01))
    text = f"{value:z,.{decimals if isinstance(value, float) and value else 0}f}"
    return f"{text}{unit}" if unit in ("", "%") else f"{text} {unit}"


def metric_labels(summaries: Sequence[Summary]) -> dict[str, tuple[str, str]]:
    """The label and unit of every metric that any of the flights has, the usual ones first."""
    keys = [key for summary in summaries for key in summary["flown"] or {}]
    return {key: _METRICS.get(key, (key, "")) for key in [*_METRICS, *keys] if key in keys}


def shown(metrics: Mapping[str, object] | None, key: str, unit: str) -> str:
    return number((metrics or {}).get(key), unit)


def _difference(summary: Summary, key: str) -> str:
    flown, predicted = (summary["flown"] or {}).get(key), (summary["predicted"] or {}).get(key)
    return f"{flown / predicted - 1:+z.1%}" if flown is not None and predicted else "–"


def seconds(span_s: float | None) -> str:
    return f"{round(span_s or 0, 1):,g} s"


def span(summary: Summary) -> str:
    """What the flown and predicted figures cover, and why that is not all, if it is not."""
    if not summary["flown"]:
        return "The log holds no time in service."
    service_s, planned_s = summary["service_s"], summary["planned_s"]
    text = f"Delay, drops, cost and power are over {seconds(service_s)} of service"
    text += f", of {seconds(planned_s)} planned." if service_s < planned_s else "."
    if (more_s := summary["agent_service_s"] - service_s) >= 1:
        text += f" The devices stopped there; the drone's next {seconds(more_s)} are left out."
    return text


def cautions(summary: Summary) -> list[str]:
    """The first of the flight's warnings, which are those from before arming."""
    warnings = summary["warnings"]
    more = [f"and {len(warnings) - _MOST_WARNINGS:,} more, among the events"]
    return warnings[:_MOST_WARNINGS] + more * (len(warnings) > _MOST_WARNINGS)


def _labelled(summary: Summary, key: str, label: str) -> str:
    return f"{label}, {summary['energy_source']}" if key == "power_w" else label


def fleets_account(summary: Summary) -> Grid:
    """Only if it goes on after the agent's records of the service stop."""
    own, more_s = summary["fleet_flown"], (summary["fleet_s"] or 0) - summary["service_s"]
    rows = [
        [label, shown(own, key, unit)]
        for key, (label, unit) in _METRICS.items()
        if own and key in own and more_s >= 1
    ]
    note = f"The agent has no record of serving them in the last {seconds(more_s)} of this."
    return Grid(
        "The simulated devices' own account",
        ["", f"over {seconds(summary['fleet_s'])}"],
        rows,
        note,
    )


def flown_against_predicted(summary: Summary) -> Grid:
    rows = [
        [
            _labelled(summary, key, label),
            shown(summary["flown"], key, unit),
            shown(summary["predicted"], key, unit),
            _difference(summary, key),
        ]
        for key, (label, unit) in metric_labels([summary]).items()
    ]
    over = f"over {seconds(summary['service_s'])}"
    if summary["predicted"] is None:
        note = "A prediction needs simulated devices, and the policy and scenario that were flown."
        return Grid("Flown figures", [over, "flown"], [row[:2] for row in rows], note)
    note = "Predicted is the simulator, with the same policy, users, tasks and number of slots."
    return Grid("Flown against predicted", [over, "flown", "predicted", "difference"], rows, note)


def tiles(summary: Summary) -> list[Tile]:
    made = []
    for key, (label, unit) in metric_labels([summary]).items():
        if key in _METRICS:
            predicted = f"predicted {shown(summary['predicted'], key, unit)}"
            change = "" if (text := _difference(summary, key)) == "–" else f" ({text})"
            made.append(
                Tile(
                    _labelled(summary, key, label),
                    shown(summary["flown"], key, unit).removesuffix(unit).strip(),
                    unit,
                    predicted + change if summary["predicted"] else "",
                )
            )
    if tasks := summary["task_delay_s"]:
        note = f"of all {tasks['count']:,} in the log; 99th percentile {number(tasks['p99'], 's')}"
        made.append(Tile("Median task delay", number(tasks["p50"]), "s", note))
    energy = number(summary["energy_j"] / 1000)
    note = f"in {seconds(summary['service_s'])} of service"
    return [*made, Tile(f"Energy, {summary['energy_source']}", energy, "kJ", note)]


def running_cells(summary: Summary) -> dict[str, str]:
    source, gaps = summary["energy_source"], summary["gaps"]

    def energy(joules: float) -> str:
        return f"{number(joules / 1000, 'kJ')}, {source}"

    whole_j = summary["flight_energy_j"]
    return {
        "Time in service": number(summary["service_s"], "s"),
        "Energy in service": energy(summary["energy_j"]),
        "Tick in service, 99th percentile": number(summary["tick_p99_ms"], "ms"),
        "Late slots in service": number(summary["late_slot_fraction"], "%"),
        "Time in the log": number(summary["logged_s"], "s"),
        "Energy in the log": energy(summary["logged_energy_j"]),
        "Energy of the whole flight": "not logged" if whole_j is None else energy(whole_j),
        "Missed ticks in the log": number(summary["missed_ticks"]),
        "Rejected reports in the log": number(summary["rejected_messages"]),
        "Gaps in the log": f"{gaps}, of {summary['missing_records']:,} records" if gaps else "none",
    }


def running(summary: Summary) -> Grid:
    partial = summary["flight_energy_j"] is None and summary["logged_s"]
    note = "The agent's records do not run from the ground to the ground." if partial else ""
    return Grid("How it ran", [], list(running_cells(summary).items()), note)


def task_rows(summaries: Sequence[Summary]) -> list[list[str]]:
    delays = [summary["task_delay_s"] for summary in summaries]
    failed = [summary["failed_tasks"] for summary in summaries]
    untimed = [summary["untimed_tasks"] for summary in summaries]
    if not any([*delays, *failed, *untimed]):
        return []
    done = [
        (each["count"] if each else 0) + more for each, more in zip(delays, untimed, strict=True)
    ]
    rows = [["Real tasks done", *map(number, done)], ["Real tasks failed", *map(number, failed)]]
    if any(untimed):
        rows.append(["Done with no delay reported", *map(number, untimed)])
    for key, label in _TASK_FIGURES.items():
        rows.append([f"Task delay, {label}", *(shown(tasks, key, "s") for tasks in delays)])
    return rows


def real_tasks(summary: Summary) -> Grid:
    note = (
        "All in the log. A delay runs from submitting a task to having its result, on the device's "
        "own clock, with any wait for the service to begin."
    )
    return Grid("Real tasks", [], task_rows([summary]), note)


def _cell(value: float | str | None, unit: str) -> str:
    return value if isinstance(value, str) else number(value, unit)


def devices(flight: Flight) -> Grid:
    history = flight.history
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for name, figures in flight.mission.user_figures(history):
        rows[name] = {heading: _cell(*figure) for heading, figure in figures.items()}
    batches = defaultdict(list)
    for batch in history.tasks:
        batches[batch.name].append(batch.delays_s)
    for name, delays_s in batches.items():
        tasks = task_figures(delays_s)
        rows[name]["real tasks"] = shown(tasks, "count", "")
        rows[name] |= {_TASK_FIGURES[key]: shown(tasks, key, "s") for key in ("p50", "p99")}
    for heading, counts in (("failed", history.failed_tasks), ("untimed", history.untimed_tasks)):
        for name, count in (+counts).items():
            rows[name][heading] = number(count)
    headings = list(dict.fromkeys(heading for row in rows.values() for heading in row))
    cells = [[name, *(row.get(key, "–") for key in headings)] for name, row in rows.items()]
    note = "Real tasks are all those in the log." if history.tasks else ""
    over = f"over {seconds(flight.slots * flight.header.slot_s)}"
    return Grid("Devices", [over, *headings], cells, note)


def provenance(flight: Flight) -> Grid:
    header, fleet = flight.header, flight.history.fleet
    rows = {
        "Started, UTC": header.started_utc,
        "Policy": header.policy,
        "Model's SHA-256": header.model_sha256,
        "Autopilot": header.autopilot,
        "Simulated devices' seed": fleet and str(fleet.seed),
        "Site's corner": f"{header.anchor.latitude_deg:.6f}, {header.anchor.longitude_deg:.6f}",
        "Software": header.software,
    }
    return Grid("What was flown", [], [(label, text) for label, text in rows.items() if text])
