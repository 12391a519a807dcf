"""What a sweep gives a paper: a plot, a LaTeX table and CSV files."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from sim_bridge.estimates import with_interval
from sim_bridge.experiments.figures import Figure, Panel, Series, interval, save_figure
from sim_bridge.experiments.sweep import TUNE, Figures, Run, Sweep
from sim_bridge.tables import write_csv
from uav_agent.errors import unknown
from uav_agent.system.files import replacing

_USUAL = {
    "cost": "Cost",
    "delay_s": "Delay (s)",
    "worst_user_delay_s": "Worst user's delay (s)",
    "drop_fraction": "Fraction dropped",
    "power_w": "Power (W)",
}
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after \\, they would be read as its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
}


class Row(NamedTuple):
    setting: tuple[str, ...]
    method: str
    runs: int
    across: str  # what the intervals are across
    figures: Figures

    def as_dict(self, axes: Iterable[str]) -> dict[str, object]:
        setting = dict(zip(axes, map(as_number, self.setting), strict=True))
        about = {"method": self.method, "runs": self.runs, "ci95_across": self.across}
        return {**setting, **about, **self.figures}


def summarise(runs: Sequence[Run]) -> list[Row]:
    """A row for each setting and method."""
    groups: dict[tuple[tuple[str, ...], str], list[Run]] = defaultdict(list)
    for run in runs:
        groups[run.setting, run.method].append(run)
    rows = []
    for (setting, method), group in groups.items():
        figures, across = dict(group[0].figures), "episodes" if group[0].seed is None else "seeds"
        for metric in _metrics(figures) if across == "seeds" else ():
            mean, half_width = interval([run.figures[metric] for run in group])  # type: ignore[arg-type]
            figures |= {metric: mean, f"{metric}_ci95": half_width if len(group) > 1 else None}
        rows.append(Row(setting, method, len(group), across, figures))
    return rows


def choose_metrics(rows: Sequence[Row], asked: Sequence[str]) -> list[str]:
    known = [name for name in _metrics(rows[0].figures) if all(name in r.figures for r in rows)]
    for name in asked:
        if name not in known:
            raise unknown("metric", name, known)
    return list(asked) or [name for name in known if name in _USUAL]


def cell(figures: Figures, metric: str) -> str:
    return with_interval(figures[metric] or 0.0, figures[f"{metric}_ci95"])


def describe(sweep: Sweep, runs: Sequence[Run], device: str) -> str:
    """What was changed, the budget, the seeds and the meaning of the intervals."""
    return " ".join(filter(None, [_changes(sweep), _method(sweep, runs, device)]))


def _changes(sweep: Sweep) -> str:
    changes = [*sweep.overrides, *(TUNE + setting for setting in sweep.tune)]
    return " ".join(f"With {', '.join(changes)}.".split()) if changes else ""


def _method(sweep: Sweep, runs: Sequence[Run], device: str) -> str:
    episodes = f"{sweep.episodes:,} episodes of seed {sweep.evaluation_seed}"
    if not sweep.algos:
        return f"Each policy ran {episodes}. Intervals are 95%, across episodes."
    where = "one core" if device == "cpu" else "a GPU"
    budget = f"{sweep.steps:,} steps" if sweep.steps else f"{sweep.seconds:g} s on {where}"
    trained = f"Trained for {budget} with each of the seeds 0 to {sweep.seeds - 1}"
    if "cost" not in runs[0].figures:
        return f"{trained}. Each method ran on those seeds' layouts; 95% intervals are across them."
    others = ", and across episodes for the other policies" if sweep.policies else ""
    return f"{trained}, and run for {episodes}. Intervals are 95%, across training seeds{others}."


def write_data(sweep: Sweep, runs: Sequence[Run], rows: Sequence[Row], folder: Path) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row.figures))
    shared = sweep.changes.values()
    write_csv(
        folder / "sweep.csv",
        [*sweep.axes, "method", "runs", "ci95_across", *names, *sweep.changes],
        (
            [
                *map(as_number, r.setting),
                r.method,
                r.runs,
                r.across,
                *map(r.figures.get, names),
                *shared,
            ]
            for r in rows
        ),
    )
    write_csv(
        folder / "runs.csv",
        [*sweep.axes, "method", "seed", *names, "folder", *sweep.changes],
        (
            [
                *(*map(as_number, run.setting), run.method, run.seed),
                *(*map(run.figures.get, names), run.folder.relative_to(folder)),
                *shared,
            ]
            for run in runs
        ),
    )


def write_latex(
    sweep: Sweep, rows: Sequence[Row], metrics: Sequence[str], note: str, folder: Path
) -> None:
    def line(texts: Sequence[str], figures: Sequence[str] = ()) -> str:
        escaped = [text.translate(str.maketrans(_LATEX)) for text in texts]
        return " & ".join(escaped + list(map(_mathematics, figures))) + r" \\"

    lines = [
        f"% Needs \\usepackage{{booktabs}}. {note}",
        f"\\begin{{tabular}}{{{'l' * (len(sweep.axes) + 1)}{'r' * len(metrics)}}}",
        r"\toprule",
        line([*sweep.axes, "Method", *(_USUAL.get(metric, metric) for metric in metrics)]),
    ]
    for before, row in zip([None, *rows], rows, strict=False):
        if before is None or (before.setting != row.setting and row.method != before.method):
            lines.append(r"\midrule")
        lines.append(line([*row.setting, row.method], [cell(row.figures, m) for m in metrics]))
    lines.append(r"\bottomrule")
    if changes := _changes(sweep).translate(str.maketrans(_LATEX)):
        columns = len(sweep.axes) + 1 + len(metrics)
        lines.append(rf"\multicolumn{{{columns}}}{{l}}{{\footnotesize {changes}}} \\")
    with replacing(folder / "table.tex") as draft:
        draft.write_text("\n".join([*lines, r"\end{tabular}", ""]), "utf-8")


def _mathematics(figure: str) -> str:
    with_powers = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", figure)
    return "$" + with_powers.replace("±", r"\pm") + "$"


def write_plot(
    sweep: Sweep, rows: Sequence[Row], metrics: Sequence[str], note: str, folder: Path
) -> None:
    """The first axis runs along x. Each method, at each value of the other axes, is a series."""
    x_label, *others = sweep.axes or [""]
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        rest = (f"{key}={value}" for key, value in zip(others, row.setting[1:], strict=True))
        groups[", ".join([row.method, *rest])].append(row)
    values = [as_number(value) for value in sweep.axes.get(x_label, [""])]
    numbers = [value for value in values if not isinstance(value, str)]
    numeric = len(numbers) == len(values) > 1
    order = sorted(range(len(values)), key=numbers.__getitem__ if numeric else int)
    x = [numbers[i] for i in order] if numeric else list(map(str, values))

    def series(label: str, metric: str) -> Series:
        y, ci95 = (
            [math.nan if (v := groups[label][i].figures[name]) is None else v for i in order]
            for name in (metric, f"{metric}_ci95")
        )
        return Series(label, x, y, ci95)

    kind: Literal["lines", "bars"] = "lines" if numeric else "bars"
    wide = numeric and 0 < 50 * min(numbers) < max(numbers)
    panels = [
        Panel(x_label, _USUAL.get(m, m), [series(g, m) for g in groups], kind=kind, log_x=wide)
        for m in metrics
    ]
    save_figure(Figure("plot", sweep.source_name.removesuffix(".toml"), panels, note), folder)


def as_number(text: str) -> int | float | str:
    if re.fullmatch(r"[+-]?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text) else text


def _metrics(figures: Figures) -> list[str]:
    return [name for name in figures if not name.endswith("_ci95")]
