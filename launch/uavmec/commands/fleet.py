from contextlib import closing
from typing import Annotated

from typer import Option

from uav_agent.signals import stop_on_signals
from uav_agent.sockets import DEVICES_ENDPOINT, FLEET_FEED_ENDPOINT
from uavmec import peer_options as peers
from uavmec.options import Json, Keys, Overrides, ScenarioName, Seed
from uavmec.terminal import finish, say


def fleet(
    scenario: ScenarioName,
    autopilot: Annotated[
        str, Option(metavar="URL", help="A MAVLink link of its own; it only listens.")
    ] = "udpin://127.0.0.1:14550",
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
    from sim_bridge.live.fleet.crowds import RelayCrowd, ServeCrowd
    from sim_bridge.live.fleet.loop import Fleet
    from sim_bridge.live.mavlink import MavLink
    from sim_bridge.scenario import ServeScenario
    from uav_agent.feed import Feed
    from uav_agent.sockets import connect
    from uav_agent.wire import MAX_DEVICES
    from uavmec.flying import load_for_flight

    world, _ = load_for_flight(scenario, overrides)
    crowd = ServeCrowd(world, seed) if isinstance(world, ServeScenario) else RelayCrowd(world, seed)
    with (
        MavLink(autopilot) as link,
        closing(connect(agent, keys, queue=4 * MAX_DEVICES)) as socket,
        Feed(feed, keys) as records,
    ):
        say(f"simulating {len(crowd.names)} users, seed {seed}")
        devices = Fleet(crowd, seed, link, socket, records.publish)
        devices.run(stop)
    finish({"slots": devices.slots, "flown": crowd.account()[1]}, as_json=as_json)
