import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from uav_agent.errors import InputError, RunError
from uav_agent.sockets import DEVICES_ENDPOINT, FEED_ENDPOINT
from uavmec import flight_options as flight
from uavmec.options import Force, Json, Keys, Overrides, PolicyName, ScenarioName, claim_output
from uavmec.terminal import finish, say
from uavmec.watchdog import Watchdog

_LOG_FOLDER_BYTES = 2_000_000_000


def agent(
    scenario: ScenarioName,
    autopilot: Annotated[
        str, Option(metavar="URL", help="The autopilot's link.")
    ] = flight.AUTOPILOT_URL,
    policy: PolicyName = None,
    seconds: flight.Seconds = None,
    overrides: Overrides = None,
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
    watchdog = Watchdog()
    from sim_bridge.policies import LoadedPolicy, load_policy
    from sim_bridge.scenario import scenario_to_dict
    from uav_agent.agent import Setup, run
    from uav_agent.flight.state import COMPLETED
    from uav_agent.log_folder import next_log_path, prune_logs
    from uav_agent.preflight import Permissions
    from uav_agent.service.pattern import Pattern
    from uavmec import flying

    if log and log_dir:
        raise InputError("give --log or --log-dir, not both")
    world, remarks = flying.load_for_flight(scenario, overrides)
    slots = flying.planned_slots(world, seconds)
    loaded = LoadedPolicy("pattern", None, None) if pattern else load_policy(policy, world)
    if log_dir:
        prune_logs(log_dir, _LOG_FOLDER_BYTES)
    log = claim_output(log, force) if log else next_log_path(log_dir or Path())
    for remark in remarks:
        say(f"note: {remark}; the site's limits win")
    setup = Setup(
        url=autopilot,
        via=via,
        devices_endpoint=devices,
        feed_endpoint=feed,
        keys=keys,
        log_path=log,
        site=world.site,
        slot_s=world.slot_s,
        slots=slots,
        service=Pattern(world.site) if pattern else flying.service_for(world, loaded),
        needs_devices=not pattern,
        power_w=partial(flying.modelled_power_w, world),
        start="shadow" if shadow else "handover" if handover else "takeoff",  # the most careful
        may=Permissions(simulated, set_parameters),
        current_sensor=current_sensor,
        confirm=None if simulated or yes else _ask,
        say=say,
        alive=watchdog.tick,
        mission=world.mission,
        scenario=scenario_to_dict(world),
        policy=loaded.name,
        model_sha256=loaded.sha256,
        autopilot=label or ("a simulator" if simulated else "an attached autopilot"),
    )
    try:
        ending = run(setup)
    except KeyboardInterrupt:
        raise RunError("interrupted before arming") from None
    finally:
        if log.is_file() and not log.stat().st_size:  # only its name was claimed
            log.unlink()
    result = {"outcome": ending.outcome, "tick_p99_ms": ending.tick_p99_ms, "log": log}
    finish(result, *[] if as_json else [f"{ending.outcome}; the log is {log}"], as_json=as_json)
    raise Exit(0 if ending.outcome == COMPLETED else 1)


def _ask(question: str) -> bool:
    say(f"{question} Type yes to arm.")
    if not (answer := sys.stdin.readline()):
        raise InputError("nobody confirmed arming: run this in a terminal, or pass --yes")
    return answer.strip().lower() == "yes"
