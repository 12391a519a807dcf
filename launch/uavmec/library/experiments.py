"""`sweep` and `reproduce`: many runs at once, in a folder from which they resume."""

import importlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from uav_agent.errors import InputError, option, unknown
from uavmec.console import say
from uavmec.library import arguments
from uavmec.library.arguments import MAX_SEED, Pairs, PathLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable

if TYPE_CHECKING:
    from sim_bridge.experiments.claims import Findings
    from sim_bridge.experiments.jobs import Runner
    from sim_bridge.experiments.sweep import Sweep
    from sim_bridge.experiments.sweep_files import Row

Paper = Literal["ppo-dc", "pbjo"]
BudgetName = Literal["smoke", "default", "full"]


@dataclass(frozen=True, repr=False)
class SweepResult(Result):
    """`to_dataframe` has a row for each setting and method."""

    out: Path
    axes: list[str]
    metrics: list[str]  # those that are shown
    rows: list["Row"]
    note: str

    def blocks(self) -> list[Block]:
        from sim_bridge.experiments.sweep_files import cell

        rows = [
            [*r.setting, r.method, *(cell(r.figures, m) for m in self.metrics)] for r in self.rows
        ]
        return [
            TextTable([*self.axes, "method", *self.metrics], rows),
            f"{self.note}\nIn {self.out}: plot.pdf (.svg, .png), table.tex, sweep.csv and runs.csv",
        ]

    def _figures(self) -> Mapping[str, object]:
        return {"out": self.out, "rows": self._rows()}

    def _rows(self) -> list[dict[str, Any]]:
        return [row.as_dict(self.axes) for row in self.rows]


@dataclass(frozen=True, repr=False)
class Reproduction(Result):
    """`to_dataframe` has a row for each of the paper's claims."""

    page: Path
    findings: "Findings"

    def blocks(self) -> list[Block]:
        rows = [(claim.figure, claim.verdict, claim.paper) for claim in self.findings.claims]
        return [
            TextTable(["figure", "verdict", "the paper claims"], rows),
            f"Figures and measurements: {self.page}",
        ]

    def _figures(self) -> Mapping[str, object]:
        names = [figure.name for figure in self.findings.figures]
        return {"page": self.page, "figures": names, "claims": self.findings.claims}

    def _rows(self) -> list[dict[str, Any]]:
        return list(self.to_dict()["claims"])


def sweep(
    scenario: ScenarioLike,
    out: PathLike,
    *,
    vary: Mapping[str, Iterable[object]] | Iterable[str] | None = None,
    algo: Iterable[str] | None = None,
    policies: Iterable[PathLike] | PathLike | None = None,
    seeds: int = 3,
    steps: int | None = None,
    seconds: float | None = None,
    episodes: int = 256,
    seed: int = 0,
    metric: Iterable[str] | None = None,
    tune: Pairs = None,
    overrides: Pairs = None,
    workers: int | None = None,
    address: str | None = None,
    device: str = "cpu",
    force: bool = False,
) -> SweepResult:
    """Train and evaluate over a grid of settings and seeds; get a plot, a LaTeX table and CSV."""
    from sim_bridge.experiments import sweep_files as files
    from sim_bridge.experiments.sweep import TUNE, Sweep, parse_axes, plan_jobs, run_jobs

    if isinstance(vary, Mapping):
        vary = [f"{key}={','.join(map(_value, values))}" for key, values in vary.items()]
    folder, axes = arguments.path("out", out), parse_axes(arguments.several(vary))
    algos, tune = arguments.several(algo), arguments.pairs("tune", tune)
    names = [str(arguments.policy_name(policy)) for policy in arguments.several(policies)]
    seconds, steps = arguments.budget(seconds, steps)
    if not (algos or names):
        example = f"{option('algo', 'gradient')} and {option('policies', 'centroid')}"
        raise InputError(f"name what to compare, such as {example}")
    if not algos and (steps or seconds or tune or any(key.startswith(TUNE) for key in axes)):
        raise InputError(f"a budget or a setting for training needs an {option('algo')} to train")
    grid = Sweep(
        scenario=arguments.text("scenario", scenario)
        if isinstance(scenario, str | os.PathLike)
        else arguments.load_scenario(scenario),
        overrides=arguments.pairs("overrides", overrides),
        axes=axes,
        algos=algos,
        policies=names,
        tune=tune,
        seeds=arguments.whole("seeds", seeds, 1, 1000),
        steps=steps,
        seconds=None if steps else seconds or 60,
        episodes=arguments.whole("episodes", episodes, 1, 1_000_000),
        evaluation_seed=arguments.whole("seed", seed, 0, MAX_SEED),
    )
    jobs = plan_jobs(grid, device)
    arguments.note_unused_keys(grid.load(changes) for _, changes, _ in grid.points())
    _warn_of_models(grid)
    runs = run_jobs(jobs, _open_runner(folder, grid.settings(), workers, address, device, force))
    rows, note = files.summarise(runs), files.describe(grid, runs, device)
    files.write_data(grid, runs, rows, folder)
    metrics = files.choose_metrics(rows, arguments.several(metric))
    files.write_latex(grid, rows, metrics, note, folder)
    files.write_plot(grid, rows, metrics, note, folder)
    return SweepResult(folder, list(axes), metrics, rows, note)


def reproduce(
    paper: Paper,
    out: PathLike,
    *,
    budget: BudgetName = "default",
    workers: int | None = None,
    address: str | None = None,
    device: str = "cpu",
    force: bool = False,
) -> Reproduction:
    """Run every experiment of a paper, and set each of its claims beside the result."""
    from sim_bridge.experiments.claims import publish

    for kind, given, known in ("paper", paper, Paper), ("budget", budget, BudgetName):
        if given not in get_args(known):
            raise unknown(kind, str(given), get_args(known))
    folder, settings = arguments.path("out", out), {"paper": paper, "budget": budget}
    runner = _open_runner(folder, settings, workers, address, device, force)
    experiments = importlib.import_module(f"sim_bridge.experiments.{paper.replace('-', '_')}")
    findings = experiments.reproduce(runner, budget)
    return Reproduction(publish(findings, folder), findings)


def _value(value: object) -> str:
    """As it labels a row or a plot: text has no quotes."""
    return str(value) if isinstance(value, str | Path) else arguments.spelled(value)


def _open_runner(
    out: Path,
    settings: Mapping[str, object],
    workers: int | None,
    address: str | None,
    device: str,
    force: bool,
) -> "Runner":
    from sim_bridge.evaluation import usable_cores
    from sim_bridge.experiments.folder import claim_folder
    from sim_bridge.experiments.jobs import Runner

    workers = arguments.optional_whole("workers", workers, 0, 1024)
    claim_folder(out, settings, force)
    return Runner(out, usable_cores() if workers is None else workers, address, device, say)


def _warn_of_models(grid: "Sweep") -> None:
    """Once for each model, at the first point that is outside what it was trained for."""
    from sim_bridge.policies import load_policy, training_warning

    for name in grid.policies:
        scenarios = (grid.load(changes) for _, changes, _ in grid.points())
        warnings = (training_warning(name, load_policy(name, s).policy, s) for s in scenarios)
        if warning := next(filter(None, warnings), None):
            say(f"warning: {warning}")
