"""`uavmec deploy`: a bundle that installs the agent on a companion computer."""

from pathlib import Path
from typing import Annotated

from typer import Option

import uavmec
from uavmec.cli import flight_options as flight
from uavmec.cli.options import Force, Json, Overrides, PolicyName, ScenarioName
from uavmec.cli.terminal import show
from uavmec.library.deploying import COMPANION_URL, THIS_PYTHON, Architecture


def deploy(
    out: Annotated[Path, Option(metavar="DIR", help="The bundle's folder.")],
    scenario: ScenarioName = "field",
    policy: PolicyName = None,
    overrides: Overrides = None,
    autopilot: Annotated[
        str, Option(metavar="URL", help="The autopilot's link, as the companion sees it.")
    ] = COMPANION_URL,
    shadow: flight.Shadow = False,
    current_sensor: flight.CurrentSensor = False,
    worker: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Also run a task server with this worker.")
    ] = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="PACKAGE", help="A package that your own code imports. Repeatable."),
    ] = None,
    keys: Annotated[
        Path, Option(help="The whole folder from `uavmec keys`; it is made if it is missing.")
    ] = Path("keys"),
    arch: Annotated[Architecture, Option(help="The companion's processor.")] = "aarch64",
    python: Annotated[str, Option(metavar="3.N", help="The companion's Python.")] = THIS_PYTHON,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Make a bundle that installs the agent on a Raspberry Pi or a Jetson, with no internet."""
    show(
        uavmec.deploy(
            scenario,
            out=out,
            policy=policy,
            overrides=overrides,
            autopilot=autopilot,
            shadow=shadow,
            current_sensor=current_sensor,
            worker=worker,
            require=require,
            keys=keys,
            arch=arch,
            python=python,
            force=force,
        ),
        as_json,
    )
