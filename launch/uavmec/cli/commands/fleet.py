from contextlib import closing
from typing import Annotated

from typer import Option

from uav_agent.net.sockets import DEVICES_ENDPOINT, FLEET_FEED_ENDPOINT
from uav_agent.system.signals import stop_on_signals
from uavmec.cli import peer_options as peers
from uavmec.cli.flight_options import SystemId
from uavmec.cli.options import Json, Keys, Overrides, ScenarioName, Seed
from uavmec.cli.terminal import finish
from uavmec.console import say


def fleet(
    scenario: ScenarioName,
    autopilot: Annotated[
        str, Option(metavar="URL", help="A MAVLink link of its own; it only listens.")
    ] = "udpin://127.0.0.1:14550",
    system_id: SystemId = None,
    agent: peers.Agent = DEVICES_ENDPOINT,
    feed: Annotated[
        str, Option(metavar="ENDPOINT", help="Where stations ask for the devices' own account.")
    ] = FLEET_FEED_ENDPOINT,
    seed: Seed = 0,
    overrides: Overrides = None,
    keys: Keys = None,
    as_json: Json = False,
) -> None:
    """Simulate the scenario's devices, until the drone has landed or Ctrl-C."""
    stop = stop_on_signals()
    from sim_bridge.live.fleet.loop import Fleet
    from sim_bridge.live.mavlink import MavLink
    from sim_bridge.missions import find_mission
    from sim_bridge.scenario import load_scenario
    from uav_agent.log.feed import Feed
    from uav_agent.net.sockets import connect
    from uav_agent.net.wire import MAX_DEVICES
    from uavmec.processes.limits import for_flight

    world, _ = for_flight(load_scenario(scenario, overrides))
    devices = find_mission(world.mission).devices(world, seed)
    with (
        MavLink(autopilot) as link,
        closing(connect(agent, keys, queue=4 * MAX_DEVICES)) as socket,
        Feed(feed, keys) as records,
    ):
        say(f"simulating {len(devices.names)} users, seed {seed}")
        running = Fleet(devices, seed, link, socket, records.publish, system_id)
        running.run(stop)
    finish({"slots": running.slots, "flown": devices.account()[1]}, as_json=as_json)
