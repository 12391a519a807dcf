"""Several flights' figures in words, with a column for each."""

from collections.abc import Sequence

from ground_station.analysis.comparison import FlightComparison
from ground_station.analysis.figures import (
    Grid,
    metric_labels,
    running_cells,
    seconds,
    shown,
    task_rows,
)
from ground_station.flight.summary import Summary


def _beside_prediction(summary: Summary, key: str, unit: str) -> str:
    text = shown(summary["flown"], key, unit)
    if key == "power_w" and summary["flown"]:
        text += f", {summary['energy_source']}"
    if summary["predicted"]:
        text += f" ({shown(summary['predicted'], key, unit)})"
    return text


def _metric_rows(summaries: Sequence[Summary]) -> list[list[str]]:
    return [
        ["Figures over", *(seconds(summary["service_s"]) for summary in summaries)],
        *(
            [label, *(_beside_prediction(summary, key, unit) for summary in summaries)]
            for key, (label, unit) in metric_labels(summaries).items()
        ),
    ]


def _setting(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "–" if value is None else str(value).removesuffix(".0" * isinstance(value, float))


def unlike(names: Sequence[str], comparison: FlightComparison) -> list[Grid]:
    """What differs besides the policy; and if the spans do, the figures over the shortest."""
    differences, common = comparison
    grids = [
        Grid(
            "These flights differ in more than their policy",
            ["setting", *names],
            [[key, *map(_setting, values)] for key, values in differences.items()],
            "Any of these can change the figures, and which flight looks best.",
        ),
        Grid(
            "Over the same time in service",
            ["", *names],
            _metric_rows([each | {"predicted": None} for each in common]) if common else [],
        ),
    ]
    return [grid for grid in grids if grid.rows]


def side_by_side(names: Sequence[str], summaries: Sequence[Summary]) -> Grid:
    rows = [
        ["Outcome", *(summary["outcome"] for summary in summaries)],
        ["Scenario", *(summary["scenario"] for summary in summaries)],
        ["Policy", *(summary["policy"] for summary in summaries)],
        ["Autopilot", *(summary["autopilot"] for summary in summaries)],
    ]
    rows += _metric_rows(summaries)
    rows += task_rows(summaries)
    runs = [running_cells(summary) for summary in summaries]
    rows += [[label, *(run[label] for run in runs)] for label in runs[0]]
    predicted = any(summary["predicted"] for summary in summaries)
    return Grid("", ["flown (predicted)" if predicted else "", *names], rows)
