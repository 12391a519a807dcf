"""`uavmec hil`: the hardware-in-the-loop bridge, as a process of its own."""

from typing import Annotated

from typer import Option

from uav_agent.errors import InputError
from uav_agent.system.signals import stop_on_signals
from uavmec.cli.options import Force, Json, Overrides, ScenarioName, Seed
from uavmec.cli.simulator_options import Links, Px4Path, Speed, Ulog, asked_px4, link_urls
from uavmec.cli.terminal import finish
from uavmec.console import say


def hil(
    scenario: ScenarioName = "field",
    overrides: Overrides = None,
    board: Annotated[
        str | None,
        Option(metavar="URL", help="Feed the flight controller on serial://DEVICE:921600."),
    ] = None,
    px4: Px4Path = None,
    port: Annotated[
        int, Option(min=0, max=65535, help="With neither: the TCP port for your own PX4 SITL.")
    ] = 4560,
    links: Links = None,
    speed: Speed = 1.0,
    seed: Seed = 0,
    ulog: Ulog = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Give PX4, on a board or in SITL, a simulated quadrotor to fly, until Ctrl-C."""
    stop = stop_on_signals()

    from sim_bridge.live.hil.bridge import Bridge
    from sim_bridge.live.px4 import home_at
    from sim_bridge.physics.aircraft import bridge_curve
    from sim_bridge.scenario import load_scenario

    if board and (px4 or speed != 1):
        raise InputError("a board runs its own PX4, in real time; leave out --px4 and --speed")
    world, urls = load_scenario(scenario, overrides), link_urls(links)
    curve = bridge_curve(world.power, world.quadrotor)
    bridge = Bridge(
        world.quadrotor, home_at(world.site), seed, urls, lambda: not stop.is_set(), say, curve
    )
    if sitl := asked_px4(px4, ulog, force):
        with sitl:
            figures = bridge.launch(sitl, speed)
    else:
        figures = bridge.feed_board(board) if board else bridge.await_sitl(port, speed)
    summary = (
        "{simulated_s:.1f} s simulated, at {rate_hz:.0f} steps a second on {core_fraction:.0%} of "
        "a core; {energy_j:,.0f} J used (modelled)"
    )
    result = {**figures, "energy_source": "modelled"}
    finish(result, summary.format(**figures), as_json=as_json)
