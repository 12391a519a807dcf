from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from uav_agent.net.sockets import DEVICES_ENDPOINT, FEED_ENDPOINT
from uavmec.cli import flight_options as flight
from uavmec.cli.options import Force, Json, Keys, Overrides, PolicyName, ScenarioName
from uavmec.cli.terminal import finish
from uavmec.library.arguments import AUTOPILOT_URL
from uavmec.processes.watchdog import Watchdog


def agent(
    scenario: ScenarioName,
    autopilot: Annotated[str, Option(metavar="URL", help="The autopilot's link.")] = AUTOPILOT_URL,
    system_id: flight.SystemId = None,
    policy: PolicyName = None,
    seconds: flight.Seconds = None,
    overrides: Overrides = None,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, help="The episode whose generated town it flies in.")
    ] = 0,
    devices: Annotated[
        str, Option(metavar="ENDPOINT", help="Where devices report.")
    ] = DEVICES_ENDPOINT,
    feed: Annotated[str, Option(metavar="ENDPOINT", help="Where stations ask.")] = FEED_ENDPOINT,
    keys: Keys = None,
    log: Annotated[Path | None, Option(metavar="F.mcap", help="The onboard log.")] = None,
    log_dir: Annotated[
        Path | None, Option(help="Keep numbered logs here; past 2 GB, the oldest are deleted.")
    ] = None,
    shadow: flight.Shadow = False,
    handover: flight.Handover = False,
    pattern: flight.Pattern = False,
    simulated: flight.Simulated = False,
    yes: flight.Yes = False,
    set_parameters: flight.SetParameters = False,
    current_sensor: flight.CurrentSensor = False,
    via: Annotated[
        str | None, Option(metavar="URL", help="Reach the autopilot through this forwarded link.")
    ] = None,
    label: Annotated[str | None, Option(help="What the autopilot is, for the log.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run the onboard agent: check, arm, take off, serve, return and land."""
    watchdog = Watchdog()  # before the slow imports
    from sim_bridge.scenario import load_scenario
    from uav_agent.autopilot.check import Permissions
    from uav_agent.flight.state import COMPLETED
    from uavmec.processes.agent import claim_log, run_agent

    world = load_scenario(scenario, overrides)
    with claim_log(log, log_dir, force) as path:
        ending = run_agent(
            world,
            url=autopilot,
            via=via,
            system_id=system_id,
            label=label,
            policy=policy,
            pattern=pattern,
            seconds=seconds,
            seed=seed,
            start="shadow" if shadow else "handover" if handover else "takeoff",  # the most careful
            may=Permissions(simulated, set_parameters),
            confirmed=simulated or yes,
            current_sensor=current_sensor,
            devices=devices,
            feed=feed,
            keys=keys,
            log=path,
            alive=watchdog.tick,
        )
    result = {"outcome": ending.outcome, "tick_p99_ms": ending.tick_p99_ms, "log": path}
    finish(result, *[] if as_json else [f"{ending.outcome}; the log is {path}"], as_json=as_json)
    raise Exit(0 if ending.outcome == COMPLETED else 1)
