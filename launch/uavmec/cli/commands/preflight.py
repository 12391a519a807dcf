from typing import Annotated

from typer import Argument, Option

import uavmec
from uavmec.cli import flight_options as flight
from uavmec.cli.options import Json, Overrides, PolicyName
from uavmec.cli.terminal import show


def preflight(
    url: Annotated[str, Argument(metavar="URL", help="The autopilot's link.")],
    system_id: flight.SystemId = None,
    scenario: Annotated[str, Option(help="The preset or TOML file to be flown.")] = "field",
    policy: PolicyName = None,
    overrides: Overrides = None,
    simulated: flight.Simulated = False,
    set_parameters: flight.SetParameters = False,
    as_json: Json = False,
) -> None:
    """Run the agent's checks before arming, and show each failure's cure. It never arms."""
    show(
        uavmec.preflight(
            url,
            system_id=system_id,
            scenario=scenario,
            policy=policy,
            overrides=overrides,
            simulated=simulated,
            set_parameters=set_parameters,
        ),
        as_json,
    )
