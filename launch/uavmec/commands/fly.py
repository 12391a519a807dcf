from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from uavmec import flight_options as flight
from uavmec.options import Force, Json, Overrides, PolicyName, ScenarioName, Seed, claim_output
from uavmec.terminal import finish, table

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
    port: Annotated[int, Option(min=0, max=65535, help="The live page's port; 0 for any.")] = 0,
    page: Annotated[bool, Option(help="Serve the live page.")] = True,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fly a whole mission: start the autopilot, devices, station and agent, and keep the log."""
    from ground_station import figures
    from ground_station.prediction import predict
    from sim_bridge.policies import load_policy
    from uav_agent.flight.state import COMPLETED
    from uavmec import flying
    from uavmec.crew import Crew, Request
    from uavmec.flight_log import FlightLog
    from uavmec.supervisor import options

    world, _ = flying.load_for_flight(scenario, overrides)
    flying.planned_slots(world, seconds)
    chosen = None if pattern else load_policy(policy, world).policy
    if fleet:
        flying.check_layout(world, chosen, seed)
    request = Request(
        world=[*options(set=overrides), "--", scenario],
        agent=options(
            policy=policy,
            seconds=seconds or (flying.PATTERN_S if pattern else None),
            shadow=shadow,
            handover=handover,
            pattern=pattern,
            simulated=simulated,
            yes=yes,
            set_parameters=set_parameters,
            current_sensor=current_sensor,
        ),
        autopilot=autopilot,
        hil=hil,
        px4=px4,
        ulog=ulog and claim_output(ulog, force),
        speed=speed,
        seed=seed,
        qgc=qgc,
        fleet=fleet and not pattern,
        devices=devices,
        worker=worker,
        tasks=tasks,
        task_server=bool(worker or tasks or (world.mission == "relay" and (devices or not fleet))),
        keys=keys,
        page_port=port if page else None,
    )
    logs = FlightLog(log, force)
    try:
        status, error = Crew(request, logs.path, logs.onboard).fly()
    finally:
        flown = logs.finish(lambda flight: predict(flight, world, chosen))
    if flown is None:
        finish({"error": error}, as_json=as_json)
        raise Exit(max(status, 1))
    summary = flown.summary()
    grids = figures.flown_against_predicted(summary), figures.running(summary)
    shown = [table(grid.headings, grid.rows) for grid in grids if grid.rows]
    closing = f"{summary['outcome']}. To see the flight: uavmec report {flown.path}"
    finish(summary, *shown, closing, as_json=as_json)
    raise Exit(0 if summary["outcome"] == COMPLETED else 1)
