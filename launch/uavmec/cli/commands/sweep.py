"""`uavmec sweep`: train and evaluate over a grid of settings and seeds."""

from pathlib import Path
from typing import Annotated

from typer import Option

import uavmec
from uavmec.cli.experiment_options import Address, Device, Workers
from uavmec.cli.options import Force, Json, Overrides, ScenarioName, Seed
from uavmec.cli.terminal import show


def _repeatable(metavar: str, text: str) -> object:
    return Option(metavar=metavar, help=f"{text} Repeatable.", show_default=False)


def sweep(
    scenario: ScenarioName,
    out: Annotated[Path, Option(help="Folder for the results. Give it again to resume or extend.")],
    vary: Annotated[
        list[str] | None,
        _repeatable("KEY=A,B,C", "A scenario key, or tune.KEY. The first is the plot's x axis."),
    ] = None,
    algo: Annotated[list[str] | None, _repeatable("NAME", "Train this at each setting.")] = None,
    policy: Annotated[
        list[str] | None, _repeatable("NAME", "Evaluate this baseline or model at each setting.")
    ] = None,
    seeds: Annotated[int, Option(help="Training seeds, counted from 0.")] = 3,
    steps: Annotated[int | None, Option(help="Of each training run.")] = None,
    seconds: Annotated[
        float | None, Option(help="Of each training run.", show_default="60")
    ] = None,
    episodes: Annotated[int, Option(help="Of each evaluation.")] = 256,
    seed: Seed = 0,
    metric: Annotated[
        list[str] | None, _repeatable("NAME", "For the plot and the TextTable.")
    ] = None,
    tune: Annotated[
        list[str] | None, _repeatable("KEY=VALUE", "A setting of the algorithm.")
    ] = None,
    overrides: Overrides = None,
    workers: Workers = None,
    address: Address = None,
    device: Device = "cpu",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train and evaluate over a grid of settings and seeds; get a plot, a LaTeX table and CSV."""
    show(
        uavmec.sweep(
            scenario,
            out,
            vary=vary,
            algo=algo,
            policies=policy,
            seeds=seeds,
            steps=steps,
            seconds=seconds,
            episodes=episodes,
            seed=seed,
            metric=metric,
            tune=tune,
            overrides=overrides,
            workers=workers,
            address=address,
            device=device,
            force=force,
        ),
        as_json,
    )
