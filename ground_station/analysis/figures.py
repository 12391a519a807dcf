"""A flight's figures in words, for the report and for the terminal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ground_station.flight import Flight, Summary, TaskFigures, task_figures

_METRICS = {
    "delay_s": ("Mean delay", "s"),
    "worst_user_delay_s": ("Worst user's delay", "s"),
    "drop_fraction": ("Dropped", "%"),
    "cost": ("Cost", ""),
    "power_w": ("Power", "W"),
}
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
    if not isinstance(value, float | int):
        return "–"
    value = value * 100 if unit == "%" else value
    decimals = sum(abs(value) < limit for limit in (1000, 10, 1, 0.1, 0.01))
    text = f"{value:z,.{decimals if isinstance(value, float) and value else 0}f}"
    return f"{text}{unit}" if unit in ("", "%") else f"{text} {unit}"


def _metrics(summaries: Sequence[Summary]) -> dict[str, tuple[str, str]]:
    """The label and unit of every metric that any of the flights has, the usual ones first."""
    keys = [key for summary in summaries for key in summary["flown"] or {}]
    return {key: _METRICS.get(key, (key, "")) for key in [*_METRICS, *keys] if key in keys}


def _value(metrics: Mapping[str, object] | None, key: str, unit: str) -> str:
    return number((metrics or {}).get(key), unit)


def _difference(summary: Summary, key: str) -> str:
    flown, predicted = (summary["flown"] or {}).get(key), (summary["predicted"] or {}).get(key)
    return f"{flown / predicted - 1:+z.1%}" if flown is not None and predicted else "–"


def flown_against_predicted(summary: Summary) -> Grid:
    rows = [
        [
            f"{label}, {summary['energy_source']}" if key == "power_w" else label,
            _value(summary["flown"], key, unit),
            _value(summary["predicted"], key, unit),
            _difference(summary, key),
        ]
        for key, (label, unit) in _metrics([summary]).items()
    ]
    if summary["predicted"] is None:
        note = "A prediction needs simulated devices, and the policy and scenario that were flown."
        return Grid("Flown figures", ["", "flown"], [row[:2] for row in rows], note)
    note = "Predicted is the simulator, with the same policy, users, tasks and number of slots."
    return Grid("Flown against predicted", ["", "flown", "predicted", "difference"], rows, note)


def tiles(summary: Summary) -> list[Tile]:
    made = []
    for key, (label, unit) in _metrics([summary]).items():
        if key in _METRICS:
            predicted = f"predicted {_value(summary['predicted'], key, unit)}"
            change = "" if (text := _difference(summary, key)) == "–" else f" ({text})"
            made.append(
                Tile(
                    f"{label}, {summary['energy_source']}" if key == "power_w" else label,
                    _value(summary["flown"], key, unit).removesuffix(unit).strip(),
                    unit,
                    predicted + change if summary["predicted"] else "",
                )
            )
    if tasks := summary["task_delay_s"]:
        note = f"99th percentile {number(tasks['p99'], 's')}"
        made.append(Tile("Median task delay", number(tasks["p50"]), "s", note))
    energy = number(summary["energy_j"] / 1000)
    note = f"in {summary['service_s']:,.0f} s of service"
    return [*made, Tile(f"Energy, {summary['energy_source']}", energy, "kJ", note)]


def _running(summary: Summary) -> dict[str, str]:
    source, gaps = summary["energy_source"], summary["gaps"]
    whole = number(summary["flight_energy_j"] / 1000, "kJ")
    return {
        "Time in service": number(summary["service_s"], "s"),
        "Energy in service": f"{number(summary['energy_j'] / 1000, 'kJ')}, {source}",
        "Energy of the whole flight": f"{whole}, {source}",
        "Tick, 99th percentile": number(summary["tick_p99_ms"], "ms"),
        "Late slots": number(summary["late_slot_fraction"], "%"),
        "Missed ticks": number(summary["missed_ticks"]),
        "Rejected device messages": number(summary["rejected_messages"]),
        "Gaps in the log": f"{gaps}, of {summary['missing_records']:,} records" if gaps else "none",
    }


def running(summary: Summary) -> Grid:
    return Grid("How it ran", [], list(_running(summary).items()))


def _task_rows(figures: Sequence[TaskFigures | None]) -> list[list[str]]:
    if not any(figures):
        return []
    rows = [["Real tasks done", *(_value(tasks, "count", "") for tasks in figures)]]
    for key, label in _TASK_FIGURES.items():
        rows.append([f"Task delay, {label}", *(_value(tasks, key, "s") for tasks in figures)])
    return rows


def real_tasks(summary: Summary) -> Grid:
    note = "From submitting a task to having its result, on the device's own clock."
    return Grid("Real tasks", [], _task_rows([summary["task_delay_s"]]), note)


def _cell(value: float | str | None, unit: str) -> str:
    return value if isinstance(value, str) else number(value, unit)


def devices(flight: Flight) -> Grid:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for name, figures in flight.mission.user_figures(flight.history):
        rows[name] = {heading: _cell(*figure) for heading, figure in figures.items()}
    batches = defaultdict(list)
    for batch in flight.history.tasks:
        batches[batch.name].append(batch.delays_s)
    for name, delays_s in batches.items():
        tasks = task_figures(delays_s)
        rows[name]["real tasks"] = _value(tasks, "count", "")
        rows[name] |= {_TASK_FIGURES[key]: _value(tasks, key, "s") for key in ("p50", "p99")}
    headings = list(dict.fromkeys(heading for row in rows.values() for heading in row))
    cells = [[name, *(row.get(key, "–") for key in headings)] for name, row in rows.items()]
    return Grid("Devices", ["", *headings], cells)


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


def _beside_prediction(summary: Summary, key: str, unit: str) -> str:
    text = _value(summary["flown"], key, unit)
    if key == "power_w" and summary["flown"]:
        text += f", {summary['energy_source']}"
    if summary["predicted"]:
        text += f" ({_value(summary['predicted'], key, unit)})"
    return text


def side_by_side(names: Sequence[str], summaries: Sequence[Summary]) -> Grid:
    rows = [
        ["Outcome", *(summary["outcome"] for summary in summaries)],
        ["Scenario", *(summary["scenario"] for summary in summaries)],
        ["Policy", *(summary["policy"] for summary in summaries)],
        ["Autopilot", *(summary["autopilot"] for summary in summaries)],
    ]
    for key, (label, unit) in _metrics(summaries).items():
        rows.append([label, *(_beside_prediction(summary, key, unit) for summary in summaries)])
    rows += _task_rows([summary["task_delay_s"] for summary in summaries])
    runs = [_running(summary) for summary in summaries]
    rows += [[label, *(run[label] for run in runs)] for label in runs[0]]
    predicted = any(summary["predicted"] for summary in summaries)
    return Grid("", ["flown (predicted)" if predicted else "", *names], rows)
