from pathlib import Path
from typing import Annotated

from typer import Option

import uavmec
from uavmec.cli import flight_options as flight
from uavmec.cli.options import Force, Json, Overrides, PolicyName, ScenarioName, Seed
from uavmec.cli.terminal import show

_AUTOPILOT, _DEVICES = "Autopilot", "Real devices"


def fly(
    scenario: ScenarioName,
    log: Annotated[
        Path | None,
        Option(metavar="F.mcap", help="The log to write.", show_default="flight-NNNNNN.mcap"),
    ] = None,
    policy: PolicyName = None,
    seconds: flight.Seconds = None,
    seed: Seed = 0,
    overrides: Overrides = None,
    autopilot: Annotated[
        str,
        Option(
            metavar="embedded|px4|hil|URL",
            help="The stand-in, PX4 SITL, PX4 SITL on the HIL bridge, or one that is running.",
            rich_help_panel=_AUTOPILOT,
        ),
    ] = "embedded",
    system_id: flight.SystemId = None,
    speed: Annotated[
        float, Option(help="Times real time, if it is launched here.", rich_help_panel=_AUTOPILOT)
    ] = 1.0,
    px4: Annotated[
        Path | None,
        Option(help="PX4's binary, build folder or checkout.", rich_help_panel=_AUTOPILOT),
    ] = None,
    ulog: Annotated[
        Path | None, Option(help="Keep PX4's own log here.", rich_help_panel=_AUTOPILOT)
    ] = None,
    hil: Annotated[
        bool,
        Option("--hil", help="The URL is a board for the bridge.", rich_help_panel=_AUTOPILOT),
    ] = False,
    qgc: Annotated[
        bool,
        Option("--qgc", help="Let QGroundControl watch on 14550.", rich_help_panel=_AUTOPILOT),
    ] = False,
    shadow: flight.Shadow = False,
    handover: flight.Handover = False,
    pattern: flight.Pattern = False,
    simulated: flight.Simulated = False,
    yes: flight.Yes = False,
    set_parameters: flight.SetParameters = False,
    current_sensor: flight.CurrentSensor = False,
    fleet: Annotated[
        bool, Option(help="Simulate the scenario's devices.", rich_help_panel=_DEVICES)
    ] = True,
    devices: Annotated[
        str | None, Option(metavar="ENDPOINT", help="Where they report.", rich_help_panel=_DEVICES)
    ] = None,
    worker: Annotated[
        str | None,
        Option(metavar="FILE.py:NAME", help="Runs their tasks on board.", rich_help_panel=_DEVICES),
    ] = None,
    tasks: Annotated[
        str | None,
        Option(metavar="ENDPOINT", help="Where they send tasks.", rich_help_panel=_DEVICES),
    ] = None,
    keys: Annotated[
        Path | None, Option(help="The whole folder from `uavmec keys`.", rich_help_panel=_DEVICES)
    ] = None,
    port: Annotated[int, Option(help="The live page's port; 0 for any.")] = 0,
    page: Annotated[bool, Option(help="Serve the live page.")] = True,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fly a whole mission: start the autopilot, devices, station and agent, and keep the log."""
    show(
        uavmec.fly(
            scenario,
            log=log,
            policy=policy,
            seconds=seconds,
            seed=seed,
            overrides=overrides,
            autopilot=autopilot,
            system_id=system_id,
            speed=speed,
            px4=px4,
            ulog=ulog,
            hil=hil,
            qgc=qgc,
            shadow=shadow,
            handover=handover,
            pattern=pattern,
            simulated=simulated,
            yes=yes,
            set_parameters=set_parameters,
            current_sensor=current_sensor,
            fleet=fleet,
            devices=devices,
            worker=worker,
            tasks=tasks,
            keys=keys,
            port=port,
            page=page,
            force=force,
        ),
        as_json,
    )
