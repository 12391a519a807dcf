"""`uavmec autopilot`: the embedded autopilot, or real PX4 SITL, as a process of its own."""

from contextlib import ExitStack
from typing import Annotated

from typer import Option

from uav_agent.system.signals import stop_on_signals
from uavmec.cli.options import Force, Json, Overrides, ScenarioName
from uavmec.cli.simulator_options import Links, Px4Path, Speed, Ulog, asked_px4, link_urls
from uavmec.cli.terminal import finish
from uavmec.console import say


def autopilot(
    scenario: ScenarioName = "field",
    overrides: Overrides = None,
    links: Links = None,
    speed: Speed = 1.0,
    px4: Px4Path = None,
    ulog: Ulog = None,
    radio: Annotated[
        bool, Option(help="The embedded autopilot has a radio, with its sticks centred.")
    ] = True,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run a simulated autopilot until Ctrl-C: the embedded stand-in, or real PX4 SITL."""
    stop = stop_on_signals()

    from sim_bridge.live.embedded.battery import battery_parameters
    from sim_bridge.live.embedded.loop import run
    from sim_bridge.live.embedded.protocol import COMPONENT, SYSTEM
    from sim_bridge.live.embedded.vehicle import EmbeddedVehicle
    from sim_bridge.live.mavlink import MavLink
    from sim_bridge.live.px4 import home_at
    from sim_bridge.scenario import load_scenario

    world, urls = load_scenario(scenario, overrides), link_urls(links)
    with ExitStack() as stack:
        if sitl := asked_px4(px4, ulog, force):
            stack.enter_context(sitl).start(
                urls, speed=speed, home=home_at(world.site), parameters=battery_parameters(world)
            )
            say(f"PX4 SITL is on {', '.join(urls)}")
            while not stop.wait(0.1):
                sitl.check()
        else:
            opened = [stack.enter_context(MavLink(url, SYSTEM, COMPONENT)) for url in urls]
            say(f"The embedded autopilot is on {', '.join(urls)}")
            run(EmbeddedVehicle(world, speed, radio), opened, speed, world.slot_s, stop)
    result = {"autopilot": "px4" if px4 else "embedded", "links": urls, "ulog": ulog}
    finish(result, as_json=as_json)
