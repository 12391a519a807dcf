from typing import Annotated

from typer import Option

import uavmec
from uavmec.cli.options import Json, Overrides, ScenarioName
from uavmec.cli.terminal import show


def evaluate(
    scenario: ScenarioName,
    policy: Annotated[
        list[str] | None,
        Option(
            "--policy",
            metavar="POLICY",
            help="A baseline, a shipped model, an ONNX file or file.py:name. Repeat it to compare "
            "each with centroid, if that is among them, or else with the first.",
            show_default="the scenario's own",
        ),
    ] = None,
    episodes: Annotated[int | None, Option(help="For each policy.", show_default="256")] = None,
    seed: Annotated[int | None, Option(help="Of the episodes.", show_default="0")] = None,
    overrides: Overrides = None,
    workers: Annotated[
        int | None, Option(help="Processes.", show_default="one for each core")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare policies in the simulator, on the same episodes."""
    show(
        uavmec.evaluate(
            scenario,
            policies=policy,
            episodes=episodes,
            seed=seed,
            overrides=overrides,
            workers=workers,
        ),
        as_json,
    )
