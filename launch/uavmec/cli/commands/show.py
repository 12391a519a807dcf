"""`uavmec show`: what was read of a scenario and its files."""

from pathlib import Path
from typing import Annotated

from typer import Option

import uavmec
from uavmec.cli import terminal
from uavmec.cli.options import Force, Json, Overrides, ScenarioName, Seed


def show(
    scenario: ScenarioName,
    out: Annotated[
        Path | None, Option(metavar="PICTURE", help="Draw it in a PNG, SVG, PDF or JPEG file.")
    ] = None,
    seed: Seed = 0,
    overrides: Overrides = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Show what was read: the site, where the drone may fly, the battery, and the users."""
    shown = uavmec.show(scenario, out=out, seed=seed, overrides=overrides, force=force)
    terminal.show(shown, as_json)
