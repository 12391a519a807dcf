"""A figure as data, and its files: PNG, SVG, vector PDF and CSV."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import ArrayLike

from sim_bridge.estimates import Estimate
from sim_bridge.tables import write_csv
from uav_agent.system.files import replacing

_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
_MARKERS = "os^vDPX"
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "text.parse_math": False,  # users' text stays text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float]
    ci95: Sequence[float] | None = None  # half-widths
    style: Literal["line", "dashed", "points"] = "line"


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    series: Sequence[Series]
    title: str = ""
    kind: Literal["lines", "bars", "stacked", "map"] = "lines"  # a map has equal scales
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True)
class Figure:
    name: str  # of its files
    title: str
    panels: Sequence[Panel]
    note: str  # the budget, the seeds, and what the intervals are over
    columns: int = 3  # of panels, at most


def interval(samples: ArrayLike) -> tuple[float, float]:
    """The mean, and the half-width of its 95% interval by Student's t; NaN for one sample."""
    estimate = Estimate(np.asarray(samples, dtype=np.float64).ravel())
    half_width = estimate.ci95
    return estimate.value, np.nan if half_width is None else half_width


def mean_series(
    label: str,
    x: Sequence[float] | Sequence[str],
    samples: Sequence[ArrayLike],
    style: Literal["line", "dashed", "points"] = "line",
) -> Series:
    """The mean of the `samples` at each `x`, with its interval."""
    means, half_widths = zip(*map(interval, samples), strict=True)
    return Series(label, x, means, half_widths, style)


def save_figure(figure: Figure, folder: Path) -> None:
    columns = min(figure.columns, len(figure.panels))
    rows = -(-len(figure.panels) // columns)
    width_in = max(5.5, 3.8 * columns)
    labels = list(dict.fromkeys(s.label for panel in figure.panels for s in panel.series))
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        drawing = matplotlib.figure.Figure((width_in, 2.9 * rows + 0.8), layout="constrained")
        legend: dict[str, Artist] = {}
        for place, panel in enumerate(figure.panels, 1):
            axes = drawing.add_subplot(rows, columns, place)
            _draw(axes, panel, labels)
            legend |= {text: h for h, text in zip(*axes.get_legend_handles_labels(), strict=True)}
        wrapped = [textwrap.fill(label, 28) for label in legend]
        drawing.legend(legend.values(), wrapped, loc="outside right center", frameon=False)
        drawing.suptitle(figure.title, fontsize=10, fontweight="bold")
        drawing.supxlabel(textwrap.fill(figure.note, int(17 * width_in)), fontsize=7, color="0.3")
        for suffix in ("png", "svg", "pdf"):
            with replacing(folder / f"{figure.name}.{suffix}") as draft:
                drawing.savefig(draft, format=suffix, dpi=110)
    write_csv(
        folder / f"{figure.name}.csv",
        ["panel", "series", "x_label", "x", "y_label", "y", "ci95"],
        (
            [panel.title, s.label, panel.x_label, x, panel.y_label, y, None if np.isnan(ci) else ci]
            for panel in figure.panels
            for s in panel.series
            for x, y, ci in zip(s.x, s.y, _half_widths(s), strict=True)
        ),
    )


def _half_widths(series: Series) -> Sequence[float]:
    return [np.nan] * len(series.y) if series.ci95 is None else series.ci95


def _draw(axes: Axes, panel: Panel, labels: list[str]) -> None:
    if panel.kind in ("bars", "stacked"):
        _draw_bars(axes, panel, labels)
    else:
        for series in panel.series:
            _draw_line(axes, series, labels.index(series.label))
        if all(isinstance(x, int) for series in panel.series for x in series.x):
            axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    axes.grid(alpha=0.25)
    if panel.kind == "map":
        axes.set_aspect("equal")
    for axis, logarithmic in ((axes.xaxis, panel.log_x), (axes.yaxis, panel.log_y)):
        if logarithmic:
            axes.set(**{f"{axis.axis_name}scale": "log"})
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")  # the default needs mathematics in text
            axis.set_minor_formatter("")


def _draw_line(axes: Axes, series: Series, index: int) -> None:
    colour, y, half = _COLOURS[index % len(_COLOURS)], np.array(series.y), _half_widths(series)
    marked = series.style == "points" or len(y) <= 15
    axes.plot(
        series.x,
        y,
        {"line": "-", "dashed": "--", "points": " "}[series.style],
        color=colour,
        marker=_MARKERS[index % len(_MARKERS)] if marked else "",
        markersize=4,
        linewidth=1.3,
        zorder=3 - index / 100,  # the first series is the subject: keep it on top
        label=series.label,
    )
    if marked:
        axes.errorbar(series.x, y, half, fmt="none", color=colour, linewidth=0.8, capsize=2)
    else:
        axes.fill_between(series.x, y - half, y + half, color=colour, alpha=0.15, linewidth=0)


def _draw_bars(axes: Axes, panel: Panel, labels: list[str]) -> None:
    names = list(dict.fromkeys(x for series in panel.series for x in series.x))
    stacked = panel.kind == "stacked"
    width = 0.8 if stacked else 0.8 / len(panel.series)
    tops = np.zeros((2, len(names)))  # of the positive and the negative parts
    for rank, series in enumerate(panel.series):
        places = np.array([names.index(x) for x in series.x])
        side = (np.array(series.y) < 0).astype(int)
        axes.bar(
            places + (0 if stacked else (rank + 0.5) * width - 0.4),
            series.y,
            width,
            bottom=tops[side, places],
            yerr=_half_widths(series),
            color=_COLOURS[labels.index(series.label) % len(_COLOURS)],
            error_kw={"linewidth": 0.8, "capsize": 2},
            label=series.label,
        )
        tops[side, places] += np.array(series.y) * stacked
    crowded = sum(len(str(name)) for name in names) > 28
    slant = {"rotation": 25, "ha": "right"} if crowded else {}
    axes.set_xticks(range(len(names)), [str(name) for name in names], minor=False, **slant)
