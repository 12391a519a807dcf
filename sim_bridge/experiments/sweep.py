"""A grid of settings, methods and seeds: its jobs, and their results."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from sim_bridge.evaluation import evaluate, with_intervals
from sim_bridge.experiments.jobs import MAX_JOBS, Runner
from sim_bridge.missions import find_mission
from sim_bridge.missions.scenario import Scenario
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario, scenario_from_dict, scenario_to_dict, with_overrides
from sim_bridge.scenario.as_read import comparable
from sim_bridge.scenario.catalog import built_in_kinds
from sim_bridge.scenario.fingerprints import code_fingerprint, scenario_inputs
from sim_bridge.scenario.layers import flatten, is_own
from uav_agent.errors import InputError, option

TUNE = "tune."  # a varied key that starts so is a setting of the algorithm

Figures = dict[str, float | None]  # metrics, each with its `_ci95` across episodes


class Sweep(msgspec.Struct, frozen=True, kw_only=True):
    scenario: str | Scenario
    overrides: Sequence[str] = ()
    axes: dict[str, list[str]] = {}
    algos: Sequence[str] = ()
    policies: Sequence[str] = ()
    tune: Sequence[str] = ()
    seeds: int = 3
    steps: int | None = None
    seconds: float | None = None
    episodes: int = 256
    evaluation_seed: int = 0

    @property
    def source_name(self) -> str:
        return Path(self.scenario).name if isinstance(self.scenario, str) else self.scenario.name

    @property
    def changes(self) -> dict[str, str]:
        """What every job shares, for the tables to record."""
        return {
            "scenario": self.source_name,
            "set": " ".join(self.overrides),
            "tune": " ".join(self.tune),
        }

    def points(self) -> Iterator[tuple[tuple[str, ...], list[str], list[str]]]:
        """Each point of the grid: its values, its overrides and its settings of the algorithm."""
        for setting in itertools.product(*self.axes.values()):
            changes = [f"{key}={value}" for key, value in zip(self.axes, setting, strict=True)]
            overrides = [*self.overrides, *(c for c in changes if not c.startswith(TUNE))]
            tune = [*self.tune, *(c.removeprefix(TUNE) for c in changes if c.startswith(TUNE))]
            yield setting, overrides, tune

    def settings(self) -> dict[str, object]:
        """All that its tables depend on. A list is one that a later sweep may add to."""
        _, overrides, _ = next(self.points())
        scenario = scenario_to_dict(self.load(overrides))
        training = {
            "tune": " ".join(sorted(self.tune)),
            "steps": self.steps,
            "seconds": self.seconds,
            "seeds": list(range(self.seeds)),
        }
        return {
            **{key: value for key, value in comparable(scenario).items() if key not in self.axes},
            **(training if self.algos else {}),
            "episodes": self.episodes,
            "seed": self.evaluation_seed,
            "varied keys": ", ".join(self.axes),
            **{f"values of {key}": values for key, values in self.axes.items()},
            "methods": [*self.algos, *self.policies],
        }

    def load(self, overrides: list[str]) -> Scenario:
        if isinstance(self.scenario, str):
            return load_scenario(self.scenario, overrides)
        return with_overrides(self.scenario, overrides)


class TrainingSpec(msgspec.Struct, frozen=True):
    algo: str
    tune: list[str]
    seed: int
    steps: int | None
    seconds: float | None
    device: str


class SweepJob(msgspec.Struct, frozen=True):
    """All that a result depends on, so that a change of any of it runs the job again."""

    scenario: dict[str, Any]
    source: tuple[str, list[str]] | None  # where to load it, if a researcher's own part is in it
    method: TrainingSpec | str
    episodes: int
    evaluation_seed: int
    digests: list[str]  # of the model, the tracks, and the researcher's own code


class Run(NamedTuple):
    setting: tuple[str, ...]  # a value for each axis
    method: str
    seed: int | None  # None for a policy that is run once
    figures: Figures
    folder: Path


def parse_axes(given: Sequence[str]) -> dict[str, list[str]]:
    axes = {}
    for text in given:
        key, _, listed = (piece.strip() for piece in text.partition("="))
        values = list(dict.fromkeys(value.strip() for value in listed.split(",")))
        if not key or not all(values):
            raise InputError(
                f"{option('vary')} {text}: write it as KEY=A,B,C, such as users.count=4,8,16"
            )
        if key in axes:
            raise InputError(f"{option('vary')} {key} is given twice")
        axes[key] = values
    return axes


def plan_jobs(sweep: Sweep, device: str) -> dict[tuple[tuple[str, ...], str, int | None], SweepJob]:
    """Each job under its setting, method and seed. Scenarios and policies are checked here."""
    methods = len(sweep.algos) * sweep.seeds + len(sweep.policies)
    if (count := methods * math.prod(map(len, sweep.axes.values()))) > MAX_JOBS:
        raise InputError(f"this sweep has {count:,} jobs; the limit is {MAX_JOBS:,}")
    jobs: dict[tuple[tuple[str, ...], str, int | None], SweepJob] = {}
    for setting, overrides, tune in sweep.points():
        scenario = sweep.load(overrides)
        stored = scenario_to_dict(scenario)
        own = [value for key, value in flatten(stored) if key.endswith(".kind") and is_own(value)]
        source = None
        if own and isinstance(sweep.scenario, str):
            source = sweep.scenario, overrides
        elif {value for key, value in flatten(stored) if key.endswith(".kind")} - built_in_kinds():
            raise InputError("a sweep's workers load your own parts; give the scenario's file")
        inputs = list(scenario_inputs(scenario).values())
        base = SweepJob(stored, source, "", sweep.episodes, sweep.evaluation_seed, inputs)
        # If a model fits only the layout of its seed, every method is run on those.
        by_layout = find_mission(scenario.mission).trains_on_one_layout and bool(sweep.algos)
        for algo, seed in itertools.product(sweep.algos, range(sweep.seeds)):
            method = TrainingSpec(algo, tune, seed, sweep.steps, sweep.seconds, device)
            jobs[setting, algo, seed] = _job(base, method, [], seed if by_layout else None)
        for name in sweep.policies:
            model_sha256 = load_policy(name, scenario).sha256
            digests = (
                [model_sha256] if model_sha256 else [code_fingerprint(name)] if is_own(name) else []
            )
            for layout in range(sweep.seeds) if by_layout else [None]:
                jobs[setting, name, layout] = _job(base, name, digests, layout)
    return jobs


def _job(
    base: SweepJob, method: TrainingSpec | str, digests: list[str], layout: int | None
) -> SweepJob:
    job = msgspec.structs.replace(base, method=method, digests=base.digests + digests)
    if layout is None:
        return job
    return msgspec.structs.replace(job, episodes=1, evaluation_seed=layout)


def run_jobs(
    jobs: dict[tuple[tuple[str, ...], str, int | None], SweepJob], runner: Runner
) -> list[Run]:
    results = runner.run(run_job, list(jobs.values()), Figures)
    return [
        Run(*place, figures, runner.job_folder(run_job, job))
        for (place, job), figures in zip(jobs.items(), results, strict=True)
    ]


def run_job(job: SweepJob, folder: Path) -> Figures:
    scenario = load_scenario(*job.source) if job.source else scenario_from_dict(job.scenario)
    if isinstance(job.method, TrainingSpec):
        name, policy = job.method.algo, _train(scenario, job.method, folder)
    else:
        name, policy, _ = load_policy(job.method, scenario)
    return with_intervals(
        evaluate(scenario, {name: policy}, job.evaluation_seed, job.episodes)[name]
    )


def _train(scenario: Scenario, training: TrainingSpec, folder: Path) -> object:
    from sim_bridge.learning import checkpoint, export, run  # a sweep of baselines needs no torch

    resume = (folder / checkpoint.FILE_NAME).exists()
    run.train(
        scenario,
        folder,
        algo=training.algo,
        tune=training.tune,
        steps=training.steps,
        seconds=None if resume else training.seconds,  # a resumed run keeps its budget
        seed=training.seed,
        device=training.device,
        resume=resume,
        command="uavmec sweep",
    )
    return export.TorchPolicy(export.trained_policy(folder))
