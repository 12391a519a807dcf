"""A training run, whatever the algorithm: its budget, curves, checkpoints and resumption."""

import fcntl
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import msgspec
import torch
from msgspec.structs import replace

from sim_bridge.learning.checkpoint import (
    FILE_NAME,
    Budget,
    Checkpoint,
    load_checkpoint,
    save_checkpoint,
)
from sim_bridge.learning.curves import clear_curves, open_curves
from sim_bridge.learning.trainer import (
    FINE_TUNING,
    GPU_TUNING,
    ManyCores,
    StartingPoint,
    Trainer,
    find_trainer,
)
from sim_bridge.missions.scenario import Scenario
from sim_bridge.scenario import scenario_to_dict
from sim_bridge.scenario.as_read import is_stored
from sim_bridge.scenario.building import build
from sim_bridge.scenario.fingerprints import scenario_inputs
from sim_bridge.scenario.layers import SITE_FILES, Settings, flatten, parse_overrides
from uav_agent.errors import InputError, RunError, option

_CHECKPOINT_EVERY_S = 10.0


class Progress(NamedTuple):
    steps: int
    seconds: float
    share: float  # of the budget
    figures: dict[str, float]  # of the last update


def train(
    scenario: Scenario,
    folder: Path,
    *,
    algo: str | None = None,
    tune: Iterable[str] = (),
    steps: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    device: str = "cpu",
    resume: bool = False,
    force: bool = False,
    start: StartingPoint | None = None,
    workers: int = 1,
    command: str = "",
    started: float | None = None,
    watch: Callable[[Progress], bool | None] = lambda progress: None,
) -> Progress:
    """Train until the run has `steps` in all, or for `seconds` from `started` (monotonic).

    `tune` holds `KEY=VALUE` settings of the algorithm. `watch` is called after every update,
    and ends the run early by returning True. With `resume`, what is left out is as it was,
    and `start` is not used.
    """
    started = time.monotonic() if started is None else started
    earlier = load_checkpoint(folder) if resume else None
    plan, trainer = _prepare(scenario, earlier, algo, list(tune), seed, _device(device), start)
    if steps is not None or seconds is not None:
        plan = replace(plan, budget=Budget(steps, plan.seconds + (seconds or 0)))
    plan = replace(plan, command=" && ".join(filter(None, (plan.command, command))))
    cores = trainer.on_cores(workers) if isinstance(trainer, ManyCores) else nullcontext()
    with _claim(folder, resume, force), cores:
        return _run(trainer, plan, folder, started, watch)


def _prepare(
    scenario: Scenario,
    earlier: Checkpoint | None,
    algo: str | None,
    tune: list[str],
    seed: int | None,
    device: torch.device,
    start: StartingPoint | None,
) -> tuple[Checkpoint, Trainer]:
    name, trainer_class = find_trainer(algo or (earlier.algo if earlier else None), scenario)
    kept = earlier.stored_settings() if earlier and earlier.algo == name else {}
    usual = parse_overrides(
        GPU_TUNING.get(name, []) if device.type == "cuda" else [], option("device")
    )
    if start and not earlier:
        usual |= _from_model(start, name, tune)
    settings = build(trainer_class.Settings, usual | kept | parse_overrides(tune, option("tune")))
    plan = Checkpoint(
        algo=name,
        scenario=scenario_to_dict(scenario),
        inputs=scenario_inputs(scenario),
        settings=msgspec.json.decode(msgspec.json.encode(settings)),
        seed=(earlier.seed if earlier else 0) if seed is None else seed,
        command="",
        budget=Budget(),
    )
    if earlier:
        _check_same(earlier, plan)
    torch.manual_seed(plan.seed)
    trainer = trainer_class(scenario, settings, plan.seed, device)
    if earlier:
        earlier.restore(trainer)
    elif start:
        replace(plan, trainer={"networks": start.networks}).restore(trainer)
    return replace(earlier, inputs=plan.inputs) if earlier else plan, trainer


def _from_model(start: StartingPoint, algo: str, tune: list[str]) -> Settings:
    if algo != start.algo:
        raise InputError(f"that model was trained by {start.algo}, so {algo} cannot start from it")
    for key, (value, origin) in parse_overrides(tune, option("tune")).items():
        if start.settings.get(key, value) != value:
            raise InputError(f"{origin}: the model to start from has {key} = {start.settings[key]}")
    shape = (f"{key}={value}" for key, value in start.settings.items())
    return parse_overrides([*FINE_TUNING.get(algo, []), *shape], "the model to start from")


def _check_same(earlier: Checkpoint, plan: Checkpoint) -> None:
    was, now = (
        dict(flatten({"algo": run.algo, "seed": run.seed, **run.scenario, "tune": run.settings}))
        for run in (earlier, plan)
    )
    for key, value in was.items():
        if (
            key not in ("name", "default_policy", "input_notes", *SITE_FILES)
            and now.get(key) != value
        ):
            if is_stored(key):
                raise InputError(f"cannot resume: the site's files now give another {key}")
            raise InputError(f"cannot resume: the run has {key} = {value}, not {now.get(key)}")
    for key, fingerprint in earlier.inputs.items():
        if plan.inputs.get(key) != fingerprint:
            raise InputError(
                f"cannot resume: {was[key]} ({key}) has changed since the run began; put it back, "
                "or train in another folder"
            )


def _device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).item()
    except RuntimeError, AssertionError, ImportError:  # as torch says that it has none such
        raise InputError(f"torch cannot use the device {name!r} here; try cpu") from None
    return torch.device(name)


@contextmanager
def _claim(folder: Path, resume: bool, force: bool) -> Iterator[None]:
    """Hold the folder against a second trainer, and clear an old run only when told to."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; a run needs a folder")
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another process is training in {folder}") from None
        if not resume:
            if (folder / FILE_NAME).exists() and not force:
                raise InputError(
                    f"{folder} holds a run; go on with {option('resume', True)}, "
                    f"or overwrite it with {option('force', True)}"
                )
            clear_curves(folder)
        yield
    finally:
        os.close(handle)


def _run(
    trainer: Trainer,
    plan: Checkpoint,
    folder: Path,
    started: float,
    watch: Callable[[Progress], bool | None],
) -> Progress:
    def save(now: Progress) -> None:
        state = trainer.state_dict()
        save_checkpoint(folder, replace(plan, steps=now.steps, seconds=now.seconds, trainer=state))

    now = Progress(plan.steps, plan.seconds, plan.budget.share(plan.steps, plan.seconds), {})
    saved_s = plan.seconds
    with open_curves(folder, plan.steps + 1) as add_to_curves:
        while now.share < 1:
            done, figures = trainer.update(now.share)
            if not math.isfinite(figures["cost"]):
                raise RunError(
                    f"training diverged after {now.steps:,} steps; "
                    f"lower the learning rate with {option('tune')}"
                )
            steps, seconds = now.steps + done, plan.seconds + time.monotonic() - started
            now = Progress(steps, seconds, plan.budget.share(steps, seconds), figures)
            add_to_curves(steps, figures)
            if watch(now):
                break
            if seconds - saved_s >= _CHECKPOINT_EVERY_S:
                save(now)
                saved_s = seconds
    if now.figures:
        save(now)
    return now
