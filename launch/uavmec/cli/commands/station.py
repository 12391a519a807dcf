from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from uav_agent.errors import InputError, RunError
from uav_agent.net.sockets import FEED_ENDPOINT, PAGE_PORT
from uav_agent.system.signals import stop_on_signals
from uavmec.cli.options import Force, Json, Keys
from uavmec.cli.terminal import finish
from uavmec.console import say


def station(
    log: Annotated[Path | None, Option(metavar="F.mcap", help="The log to write.")] = None,
    agent: Annotated[str, Option(metavar="ENDPOINT", help="The agent's feed.")] = FEED_ENDPOINT,
    fleet: Annotated[
        str | None, Option(metavar="ENDPOINT", help="The simulated devices' feed.")
    ] = None,
    replay: Annotated[
        Path | None, Option(metavar="F.mcap", help="Show this log instead of a flight.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The page's port; 0 for any.")] = PAGE_PORT,
    host: Annotated[
        str, Option(help="The page's IPv4 address. Off loopback, its URL holds a secret.")
    ] = "127.0.0.1",
    page: Annotated[bool, Option(help="Serve the live page.")] = True,
    keys: Keys = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Record a flight, and serve the page to watch and command it from.

    Started again with the log of an unfinished flight, it waits for the agent and carries on.
    """
    from ground_station.live.resuming import ExistingLog
    from ground_station.live.station import Station

    if replay and not log:
        return _replay(replay, host, port, as_json)
    if replay or not log:
        raise InputError("give either --log F.mcap to record a flight, or --replay F.mcap")
    stop = stop_on_signals()
    existing = ExistingLog(log, force)
    ground = Station(agent, fleet, keys, say)
    with ExitStack() as stack:
        server = stack.enter_context(ground.page_server(host, port)) if page else None
        if server:
            say(f"Live page: {server.url}")
        match existing.decide(agent, keys, stop, say):
            case "carry on":
                ground.recorder.carry_on_in(log)
                say(f"Carrying on in {log}, which holds the start of this flight")
            case "begin":
                ground.recorder.open_log(log)
            case "stopped":
                say(f"{log} is left as it was")
        if not (server or stop.is_set()):
            say(f"Recording the agent at {agent} to {log}")
        ground.run(stop)
    if ground.recorder.log_error:
        raise RunError(ground.recorder.log_error)
    return finish({"log": log, "records": ground.recorder.entries}, as_json=as_json)


def _replay(log: Path, host: str, port: int, as_json: bool) -> None:
    from ground_station.analysis.report import read_flights, report_page
    from ground_station.live.server import PageServer

    page = report_page(read_flights([log]))
    stop = stop_on_signals()
    with PageServer(host, port, lambda _: page, {}) as server:
        say(f"Replay: {server.url} (Ctrl-C ends it)")
        stop.wait()
    finish({"log": log}, as_json=as_json)
