from contextlib import ExitStack, closing
from typing import Annotated

from typer import Option

from uav_agent.errors import InputError
from uav_agent.net.sockets import DEVICES_ENDPOINT, tasks_beside
from uav_agent.system.signals import stop_on_signals
from uavmec.cli import peer_options as peers
from uavmec.cli.options import Json, Keys
from uavmec.cli.terminal import finish
from uavmec.console import say
from uavmec.library.result import TextTable


def server(
    worker: Annotated[
        str | None,
        Option(
            metavar="FILE.py:NAME",
            help="The function to run on each payload, such as uav_agent.offload.example:tones.",
        ),
    ] = None,
    onboard: Annotated[
        bool, Option("--onboard", help="Be the drone's own server, which listens on --tasks.")
    ] = False,
    name: peers.PeerName = None,
    agent: peers.Agent = DEVICES_ENDPOINT,
    tasks: peers.Tasks = None,
    keys: Keys = None,
    capacity_mbit_s: Annotated[
        float | None, Option(min=1e-6, max=1e6, help="A ground server's speed, for the planner.")
    ] = None,
    at: peers.At = None,
    lat_lon: peers.LatLon = None,
    gpsd: peers.Gpsd = None,
    nmea: peers.Nmea = None,
    workers: Annotated[int, Option(min=1, max=256, help="Tasks to run at once.")] = 1,
    timeout_s: Annotated[
        float, Option(min=0.01, max=86_400, help="A worker that takes longer is replaced.")
    ] = 30,
    as_json: Json = False,
) -> None:
    """Run real tasks: on the drone (--onboard), or on the ground for a relay mission."""
    from uav_agent.net.keys import DRONE, own_name
    from uav_agent.offload.ledger import Job
    from uav_agent.offload.pool import Pool
    from uav_agent.offload.server import GroundServer, OnboardServer, Server

    tasks, stop = tasks or tasks_beside(agent), stop_on_signals()
    if onboard and any([name, capacity_mbit_s, at, lat_lon, gpsd, nmea]):
        raise InputError("a name, a capacity and a position are for ground servers, not --onboard")
    name = DRONE.name if onboard else own_name(name, keys, "server")
    with ExitStack() as stack:

        def start_pool(spec: str) -> Pool[Job]:
            return stack.enter_context(closing(Pool[Job](name, spec, workers, timeout_s)))

        running: Server
        if onboard:
            running = OnboardServer(agent, tasks, keys, start_pool(worker) if worker else None)
            say(f"Taking tasks on {running.endpoint}")
        elif worker and capacity_mbit_s:
            position = peers.locator(at, lat_lon, gpsd, nmea)
            pool = start_pool(worker)
            running = GroundServer(name, agent, tasks, keys, pool, position, capacity_mbit_s)
            say(f"{name} is offering to take tasks from {tasks}")
        else:
            raise InputError(
                "a ground server needs --worker and --capacity-mbit-s; on the drone, give --onboard"
            )
        running.serve(stop.is_set)
    counts = running.counts
    finish(counts, TextTable(list(counts), [[f"{n:,}" for n in counts.values()]]), as_json=as_json)
