"""The options that the commands which talk to an autopilot share."""

from typing import Annotated

from typer import Option

_TRUST = "What the agent may assume"

Seconds = Annotated[
    float | None,
    Option(help="Time in service, on the vehicle's clock.", show_default="the scenario's episode"),
]
SystemId = Annotated[
    int | None,
    Option(min=1, max=255, metavar="ID", help="Which vehicle, if the link has several."),
]
Simulated = Annotated[
    bool,
    Option(
        "--simulated",
        help="The autopilot is simulated, as it must confirm: anchor the site at its home, set its "
        "parameters, and arm it.",
        rich_help_panel=_TRUST,
    ),
]
Yes = Annotated[
    bool, Option("--yes", help="The operator's confirmation to arm.", rich_help_panel=_TRUST)
]
SetParameters = Annotated[
    bool,
    Option(
        "--set-parameters",
        help="Mend unsafe PX4 parameters, and set a smaller inclusion fence aside for the flight.",
        rich_help_panel=_TRUST,
    ),
]
CurrentSensor = Annotated[
    bool,
    Option(
        "--current-sensor",
        help="The aircraft has a calibrated current sensor, so energy is measured.",
        rich_help_panel=_TRUST,
    ),
]
Shadow = Annotated[
    bool, Option("--shadow", help="Decide and log, but leave all flying to the pilot.")
]
Handover = Annotated[
    bool, Option("--handover", help="Never arm: the pilot takes off, and hands the drone over.")
]
Pattern = Annotated[
    bool, Option("--pattern", help="Fly the manoeuvres that `calibrate` needs, and serve nobody.")
]
