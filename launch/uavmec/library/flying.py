"""`fly` and `order`."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from uav_agent.errors import RunError, unknown
from uav_agent.net.sockets import FEED_ENDPOINT
from uav_agent.records import Action
from uav_agent.system.files import claim_output
from uavmec.console import say
from uavmec.library import arguments
from uavmec.library.arguments import MAX_SEED, Pairs, PathLike, ScenarioLike
from uavmec.library.flights import FlightResult
from uavmec.library.result import Block, Result


@dataclass(frozen=True, repr=False)
class TakenOrder(Result):
    action: Action

    def blocks(self) -> list[Block]:
        return [f"The agent took the order: {self.action}"]

    def _figures(self) -> Mapping[str, object]:
        return {"order": self.action, "taken": True}


def fly(
    scenario: ScenarioLike,
    *,
    log: PathLike | None = None,
    policy: PathLike | None = None,
    seconds: float | None = None,
    seed: int = 0,
    overrides: Pairs = None,
    autopilot: str = "embedded",
    system_id: int | None = None,
    speed: float = 1.0,
    px4: PathLike | None = None,
    ulog: PathLike | None = None,
    hil: bool = False,
    qgc: bool = False,
    shadow: bool = False,
    handover: bool = False,
    pattern: bool = False,
    simulated: bool = False,
    yes: bool = False,
    set_parameters: bool = False,
    current_sensor: bool = False,
    fleet: bool = True,
    devices: str | None = None,
    worker: str | None = None,
    tasks: str | None = None,
    keys: PathLike | None = None,
    port: int = 0,
    page: bool = True,
    force: bool = False,
) -> FlightResult:
    """Fly a whole mission: start the autopilot, devices, station and agent, and keep the log.

    An interrupt brings the drone home. A flight that began is returned however it ended: see its
    `succeeded`, and `outcome` among its figures.
    """
    from ground_station.flight.prediction import predict
    from sim_bridge.missions import find_mission
    from uavmec.processes import limits
    from uavmec.processes.flight_log import FlightLog
    from uavmec.processes.manager import ProcessManager
    from uavmec.processes.table import LAUNCHED, FlightRequest, Wiring

    overrides, name = arguments.pairs("overrides", overrides), arguments.policy_name(policy)
    seed = arguments.whole("seed", seed, 0, MAX_SEED)
    loaded = arguments.load_scenario(scenario, overrides)
    world, _ = limits.for_flight(loaded)
    arguments.note_unused_keys(
        [loaded],
        flies=True,
        simulates_devices=bool(fleet),
        simulates_battery=autopilot in LAUNCHED,
        on_hil_bridge=bool(hil) or autopilot == "hil",
    )
    mission = find_mission(world.mission)
    limits.planned_slots(world, seconds)
    chosen = None if pattern else arguments.load_policy(name, world)[1]
    if fleet:
        mission.check_devices(world, chosen, seed)
    px4_log = arguments.optional_path("ulog", ulog)
    has_files = loaded.site.area or loaded.site.buildings or loaded.users.table  # read only once
    with _for_other_processes(loaded if has_files else scenario) as source:
        request = FlightRequest(
            scenario=source,
            overrides=[] if has_files else overrides,
            agent_options={
                "policy": name,
                "seconds": seconds or (limits.PATTERN_S if pattern else None),
                "shadow": bool(shadow),
                "handover": bool(handover),
                "pattern": bool(pattern),
                # Not by truth: the text "no" must never arm an aircraft.
                "simulated": simulated is True,
                "yes": yes is True,
                "set_parameters": set_parameters is True,
                "current_sensor": bool(current_sensor),
            },
            autopilot=autopilot,
            system_id=arguments.optional_whole("system_id", system_id, 1, 255),
            hil=bool(hil),
            px4=arguments.optional_path("px4", px4),
            ulog=px4_log and claim_output(px4_log, force),
            speed=arguments.positive("speed", speed, 100),
            seed=seed,
            qgc=bool(qgc),
            fleet=bool(fleet) and not pattern,
            devices=devices,
            worker=worker,
            tasks=tasks,
            task_server=bool(
                worker or tasks or (mission.forwards_tasks and (devices or not fleet))
            ),
            keys=arguments.optional_path("keys", keys),
            page_port=arguments.whole("port", port, 0, 65535) if page else None,
        )
        logs = FlightLog(arguments.optional_path("log", log), force)
        try:
            failure = ProcessManager(Wiring(request, logs.path, logs.onboard)).fly()
        finally:
            flown = logs.finish(lambda flight: predict(flight, world, chosen))
    if flown is None:
        raise failure or RunError("the agent ended without a log")
    if failure:
        say(f"error: {failure}")
    return FlightResult(flown)


def order(
    action: Action, *, agent: str = FEED_ENDPOINT, keys: PathLike | None = None
) -> TakenOrder:
    """Tell the running agent to hold, resume, return, land or offer a handover."""
    from ground_station.live.orders import give_order

    if action not in get_args(Action):
        raise unknown("action", str(action), get_args(Action))
    if refusal := give_order(agent, arguments.optional_path("keys", keys), action):
        raise RunError(f"the agent refuses to {action}: {refusal}")
    return TakenOrder(action)


@contextmanager
def _for_other_processes(scenario: ScenarioLike) -> Iterator[str]:
    """A preset's or a file's name. A loaded scenario gets a file for as long as the block lasts."""
    from sim_bridge.missions.scenario import Scenario
    from sim_bridge.scenario.writing import write_scenario

    if not isinstance(scenario, Scenario):
        yield arguments.text("scenario", scenario)
        return
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "scenario.toml")
        write_scenario(scenario, file, lambda path: str(Path(path).absolute()))
        yield str(file)
