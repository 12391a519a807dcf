"""The agent's process: from a scenario to the flight's limits, its service and its log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sim_bridge.missions import find_mission
from sim_bridge.missions.power_meter import PowerMeter
from sim_bridge.missions.scenario import Scenario
from sim_bridge.physics.battery import expected_drain_per_s
from sim_bridge.policies import LoadedPolicy, load_policy, training_warning
from sim_bridge.scenario import scenario_to_dict
from uav_agent.autopilot.check import Permissions
from uav_agent.errors import InputError, RunError, option
from uav_agent.flight.state import Start
from uav_agent.log.folder import next_log_path, prune_logs
from uav_agent.records import Ending
from uav_agent.runtime.agent import Setup, run
from uav_agent.service.pattern import Pattern
from uav_agent.system.files import claim_output
from uavmec.console import say
from uavmec.processes.limits import for_flight, planned_slots

_LOG_FOLDER_BYTES = 2_000_000_000


def run_agent(
    scenario: Scenario,
    *,
    url: str,
    via: str | None,
    system_id: int | None,
    label: str | None,
    policy: str | None,
    pattern: bool,
    seconds: float | None,
    seed: int,
    start: Start,
    may: Permissions,
    confirmed: bool,
    current_sensor: bool,
    devices: str,
    feed: str,
    keys: Path | None,
    log: Path,
    alive: Callable[[], None],
) -> Ending:
    """Fly one mission. It takes over the process's signals, so call it on the main thread."""
    world, remarks = for_flight(scenario)
    slots, mission = planned_slots(world, seconds), find_mission(world.mission)
    loaded = LoadedPolicy("pattern", None, None) if pattern else load_policy(policy, world)
    for remark in remarks:
        say(f"note: {remark}; the site's limits win")
    setup = Setup(
        url=url,
        via=via,
        system_id=system_id,
        devices_endpoint=devices,
        feed_endpoint=feed,
        keys=keys,
        log_path=log,
        site=world.site,
        slot_s=world.slot_s,
        slots=slots,
        service=Pattern(world.site) if pattern else mission.service(world, loaded.policy, seed),
        needs_devices=not pattern,
        power_w=PowerMeter(world).power_w,
        drain_per_s=expected_drain_per_s(world),
        warning=training_warning(loaded.name, loaded.policy, world),
        start=start,
        may=may,
        current_sensor=current_sensor,
        confirm=None if confirmed else _ask,
        say=say,
        alive=alive,
        mission=world.mission,
        scenario=scenario_to_dict(world),
        policy=loaded.name,
        model_sha256=loaded.sha256,
        autopilot=label or ("a simulator" if may.simulated else "an attached autopilot"),
    )
    try:
        return run(setup)
    except KeyboardInterrupt:
        raise RunError("interrupted before arming") from None


@contextmanager
def claim_log(log: Path | None, folder: Path | None, force: bool) -> Iterator[Path]:
    """The log as named, or the next numbered one. If nothing is written, no file is left."""
    if log and folder:
        raise InputError(f"give {option('log')} or {option('log_dir')}, not both")
    if folder:
        prune_logs(folder, _LOG_FOLDER_BYTES)
    path = claim_output(log, force) if log else next_log_path(folder or Path())
    try:
        yield path
    finally:
        if path.is_file() and not path.stat().st_size:
            path.unlink()


def _ask(question: str) -> bool:
    say(f"{question} Type yes to arm.")
    if not (answer := sys.stdin.readline()):
        raise InputError(
            f"nobody confirmed arming: run this in a terminal, or pass {option('yes', True)}"
        )
    return answer.strip().lower() == "yes"
