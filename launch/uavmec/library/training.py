"""`train` and `export`."""

import shlex
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uav_agent.errors import InputError, command, option
from uav_agent.system.files import claim_output
from uav_agent.system.signals import catching_stops
from uavmec.console import progress_bar, say
from uavmec.library import arguments
from uavmec.library.arguments import MAX_SEED, Pairs, PathLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable
from uavmec.processes.supervisor import options

if TYPE_CHECKING:
    from sim_bridge.learning.ranking import Ranking
    from sim_bridge.learning.run import Progress
    from sim_bridge.learning.trainer import StartingPoint
    from sim_bridge.missions.scenario import Scenario


@dataclass(frozen=True, repr=False)
class Training(Result):
    """A training run. It can stand for its folder."""

    out: Path
    steps: int
    seconds: float
    finished: bool  # False if it was stopped before its budget was spent
    curves: list[dict[str, float]]  # a row for each update of this call: `to_dataframe`
    ranking: "Ranking | None"

    def __fspath__(self) -> str:
        return str(self.out)

    @property
    def succeeded(self) -> bool:
        return self.finished

    def blocks(self) -> list[Block]:
        if not self.curves:
            advice = (
                "The run had already met that budget; "
                f"give {option('seconds')}, or more {option('steps')}."
            )
        elif not self.finished:
            advice = f"Stopped early, and saved. Go on with {option('resume', True)}."
        else:
            advice = f"Next, make a model of {self.out} with {command('export')}."
        return [*self._comparison(), f"{self.steps:,} steps in {self.seconds:.1f} s. {advice}"]

    def _comparison(self) -> list[Block]:
        if self.ranking is None:
            return []
        episodes, costs, best_rule = self.ranking
        (_, own), *others = costs.items()
        rows = [["this run", str(own), ""]]
        rows += [
            [name + ", the best rule" * (name == best_rule), str(cost), str(own.over(cost))]
            for name, cost in others
        ]
        title = f"On {episodes} episodes that training never met, with 95% intervals"
        return [title, TextTable(["", "cost", "this run's over it"], rows)]

    def _figures(self) -> Mapping[str, object]:
        figures = {name: getattr(self, name) for name in ("steps", "seconds", "finished", "out")}
        if self.ranking is None:
            return figures | {"comparison": None}
        from sim_bridge.evaluation import with_intervals

        episodes, costs, best_rule = self.ranking
        own = next(iter(costs.values()))
        policies = {
            name: with_intervals({"cost": cost, "trained_over_it": own.over(cost)})
            for name, cost in costs.items()
        }
        comparison = {"episodes": episodes, "best_rule": best_rule, "policies": policies}
        return figures | {"comparison": comparison}

    def _rows(self) -> list[dict[str, Any]]:
        return self.curves


@dataclass(frozen=True, repr=False)
class Export(Result):
    """An ONNX model. It can stand for its file."""

    out: Path
    max_error: float  # between ONNX and torch

    def __fspath__(self) -> str:
        return str(self.out)

    def blocks(self) -> list[Block]:
        return [
            f"Wrote {self.out}; it is within {self.max_error:.1e} of torch. "
            f"Evaluate it, or fly it with {option('policy', str(self.out))}"
        ]

    def _figures(self) -> Mapping[str, object]:
        return {"max_error": self.max_error, "out": self.out}


def train(
    scenario: ScenarioLike,
    out: PathLike,
    *,
    algo: str | None = None,
    seconds: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    device: str = "cpu",
    resume: bool = False,
    from_: PathLike | None = None,
    workers: int | None = None,
    compare: bool = True,
    tune: Pairs = None,
    overrides: Pairs = None,
    force: bool = False,
) -> Training:
    """Train a policy in the folder `out`, by default for 60 s. An interrupt keeps the work.

    `from_` is the command's `--from`: the model whose weights it starts with.
    """
    started, folder = time.monotonic(), arguments.path("out", out)
    seconds, steps = arguments.budget(seconds, steps)
    seed = arguments.optional_whole("seed", seed, 0, MAX_SEED)
    tune, overrides = arguments.pairs("tune", tune), arguments.pairs("overrides", overrides)
    loaded = arguments.load_scenario(scenario, overrides)
    arguments.note_unused_keys([loaded], trains=True)

    from sim_bridge.evaluation import usable_cores
    from sim_bridge.learning import run
    from sim_bridge.learning.ranking import ranking

    workers = arguments.optional_whole("workers", workers, 1, 1024) or usable_cores()
    model = None if from_ is None else arguments.text("from_", from_)
    start = None if model is None or resume else _starting_point(model, loaded)
    # It travels with the model, so it holds none of this machine's folders.
    source = Path(scenario).name if isinstance(scenario, str | Path) else loaded.name
    words = options(out=folder.name, algo=algo, seconds=seconds, steps=steps, seed=seed)
    words += options(device=device != "cpu" and device, resume=resume, tune=tune, set=overrides)
    words += ["--from", Path(model).name] if model else []
    say(f"Training on {loaded.name}. Curves: tensorboard --logdir {shlex.quote(str(folder))}")
    curves: list[dict[str, float]] = []
    with progress_bar("Training") as show, _watcher(show, curves) as watch:
        done = run.train(
            loaded,
            folder,
            algo=algo,
            tune=tune,
            steps=steps,
            seconds=seconds,
            seed=seed,
            device=device,
            resume=resume,
            force=force,
            start=start,
            workers=workers,
            command=shlex.join(["uavmec", "train", source, *words]),
            started=started,
            watch=watch,
        )
    found, finished = None, done.share >= 1
    if compare and finished and curves:
        say("Saved. Comparing it with the shipped model and the rules")
        found = ranking(loaded, folder, workers)
    return Training(folder, done.steps, done.seconds, finished, curves, found)


def _starting_point(model: str, scenario: "Scenario") -> "StartingPoint":
    from sim_bridge.learning.starting_point import read_starting_point
    from sim_bridge.missions import find_mission
    from sim_bridge.policies import model_path
    from uav_agent.policy.model import load_model

    mission = find_mission(scenario.mission)
    if model.lower() in mission.baselines:
        raise InputError(f"{model} is a rule, and has no weights to start from; try general")
    load_model(path := model_path(model, scenario), mission.contract)
    return read_starting_point(path)


def export(run: PathLike, out: PathLike, *, force: bool = False) -> Export:
    """Turn a training run into one ONNX file, checked against torch."""
    folder, model = arguments.path("run", run), claim_output(arguments.path("out", out), force)
    say(f"Exporting {folder}")

    from sim_bridge.learning.export import export_run

    return Export(model, export_run(folder, model))


@contextmanager
def _watcher(
    show: Callable[[float, str], None], curves: list[dict[str, float]]
) -> Iterator[Callable[["Progress"], bool]]:
    """Shows the running cost, and turns a signal into a stop after the update in hand."""
    signals: list[int] = []
    cost: float | None = None

    def watch(now: "Progress") -> bool:
        nonlocal cost
        curves.append({"steps": now.steps, "seconds": now.seconds, **now.figures})
        cost = now.figures["cost"] if cost is None else 0.95 * cost + 0.05 * now.figures["cost"]
        show(now.share, f"cost {cost:.4g}, {now.steps:,} steps")
        return bool(signals)

    def stop(number: int, _: object) -> None:
        if signals and number == signal.SIGINT:
            raise KeyboardInterrupt
        signals.append(number)

    with catching_stops(stop):
        yield watch
