"""A paper's claims beside our results, and the page that shows them."""

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from sim_bridge.experiments.figures import Figure, interval, save_figure
from sim_bridge.tables import write_csv
from uav_agent.system.files import replacing

Budget = Literal["smoke", "default", "full"]


class Verdict(enum.StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "budget too small to tell"


@dataclass(frozen=True)
class Claim:
    figure: str  # the name of the figure that bears on it
    paper: str  # what the paper says, in our words
    ours: str  # what was measured
    verdict: Verdict


@dataclass(frozen=True)
class Findings:
    """What a paper's module in this package returns from `reproduce(runner, budget)`."""

    title: str
    citation: str
    method: str  # the budget and the assumptions, in a paragraph
    figures: Sequence[Figure]
    claims: Sequence[Claim]


def positive(margins: ArrayLike, *, settled: bool = True) -> Verdict:
    """Judge the claim that the mean of `margins` is above zero, by its 95% interval.

    The margins are independent, one for each seed or layout. A claim that more training could
    still make true is not `settled`, and so cannot fail.
    """
    mean, half_width = interval(margins)
    if mean - half_width > 0:
        return Verdict.HOLDS
    return Verdict.FAILS if settled and mean + half_width <= 0 else Verdict.UNDECIDED


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return next(v for v in (Verdict.FAILS, Verdict.UNDECIDED, Verdict.HOLDS) if v in found)


def plus_minus(samples: ArrayLike, form: str = ".3g") -> str:
    """The mean and its 95% interval, as text."""
    mean, half_width = interval(samples)
    return format(mean, form) + ("" if np.isnan(half_width) else f" ± {half_width:{form}}")


def publish(findings: Findings, folder: Path) -> Path:
    """Write every figure, the claims as CSV, and the page. Gives the page's path."""
    for figure in findings.figures:
        save_figure(figure, folder)
    write_csv(
        folder / "claims.csv",
        ["figure", "paper", "ours", "verdict"],
        ([claim.figure, claim.paper, claim.ours, claim.verdict] for claim in findings.claims),
    )
    source = (files(__package__) / "claims.html").read_text("utf-8")
    page = folder / "index.html"
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    with replacing(page) as draft:
        draft.write_text(template.render(findings=findings, verdicts=list(Verdict)), "utf-8")
    return page
