"""`uavmec doctor`: whether this computer is fit to run the agent."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uavmec
from uavmec.cli.flight_options import SystemId
from uavmec.cli.options import Json, Keys, Overrides, PolicyName
from uavmec.cli.terminal import show

_INSTALLED = "the installed one"


def doctor(
    scenario: Annotated[
        str | None,
        Argument(metavar="SCENARIO", help="A preset or a TOML file.", show_default=_INSTALLED),
    ] = None,
    autopilot: Annotated[
        str | None, Option(metavar="URL", help="The autopilot's link.", show_default=_INSTALLED)
    ] = None,
    system_id: SystemId = None,
    policy: PolicyName = None,
    overrides: Overrides = None,
    log_dir: Annotated[
        Path | None, Option(help="Where logs will go.", show_default=_INSTALLED)
    ] = None,
    keys: Keys = None,
    prefix: Annotated[Path, Option(help="As it was given to install.sh.")] = Path("/"),
    as_json: Json = False,
) -> None:
    """Check the companion's serial port, link, model, tick latency and disk, each with its cure."""
    show(
        uavmec.doctor(
            scenario,
            autopilot=autopilot,
            system_id=system_id,
            policy=policy,
            overrides=overrides,
            log_dir=log_dir,
            keys=keys,
            prefix=prefix,
        ),
        as_json,
    )
