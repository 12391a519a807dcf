from pathlib import Path
from typing import Annotated

from typer import Option

import uavmec
from uavmec.cli.options import Force, Json, Overrides, ScenarioName
from uavmec.cli.terminal import show


def train(
    scenario: ScenarioName,
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder: checkpoint and curves.")],
    algo: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="gradient, ppo, ppo-dc or ddpg to serve; pbjo to relay.",
            show_default="the first for the mission",
        ),
    ] = None,
    seconds: Annotated[
        float | None, Option(help="Train for this long, start-up included.", show_default="60")
    ] = None,
    steps: Annotated[
        int | None, Option(help="Train until the run has simulated this many slots.")
    ] = None,
    seed: Annotated[
        int | None,
        Option(help="Seed of every random choice.", show_default="0"),
    ] = None,
    device: Annotated[str, Option(help="A torch device, such as cpu or cuda.")] = "cpu",
    resume: Annotated[bool, Option("--resume", help="Go on from the run's checkpoint.")] = False,
    from_: Annotated[
        str | None,
        Option("--from", metavar="MODEL", help="Start from a model's weights, such as general's."),
    ] = None,
    workers: Annotated[
        int | None,
        Option(help="Processes. Their number changes no result.", show_default="one for each core"),
    ] = None,
    compare: Annotated[
        bool, Option(help="End by comparing the result with general and the best rule.")
    ] = True,
    tune: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Change a setting of the algorithm. Repeatable."),
    ] = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a policy. Ctrl-C keeps the work so far."""
    show(
        uavmec.train(
            scenario,
            out,
            algo=algo,
            seconds=seconds,
            steps=steps,
            seed=seed,
            device=device,
            resume=resume,
            from_=from_,
            workers=workers,
            compare=compare,
            tune=tune,
            overrides=overrides,
            force=force,
        ),
        as_json,
    )
