"""The processes of one flight, in one table: when each runs, and how it is wired to the others."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sim_bridge.live.px4 import find_px4
from uav_agent.errors import InputError, option, unknown
from uav_agent.net.sockets import DEVICES_ENDPOINT, tasks_beside
from uavmec.processes.supervisor import free_ports, options

Options = dict[str, object]

# The autopilots that a flight launches itself, and what its log calls them.
LAUNCHED = {
    "embedded": "the embedded autopilot",
    "px4": "PX4 SITL",
    "hil": "PX4 SITL on the HIL bridge",
}
_QGROUNDCONTROL = "udpout://127.0.0.1:14550"


@dataclass(frozen=True, kw_only=True)
class FlightRequest:
    """What `fly` was asked for."""

    scenario: str
    overrides: list[str]
    agent_options: Options  # those that only the agent takes
    autopilot: str
    system_id: int | None
    hil: bool
    px4: Path | None
    ulog: Path | None
    speed: float
    seed: int
    qgc: bool
    fleet: bool
    devices: str | None
    worker: str | None
    tasks: str | None
    task_server: bool
    keys: Path | None  # the folder that holds each party's own
    page_port: int | None

    def __post_init__(self) -> None:
        if self.autopilot not in LAUNCHED and "://" not in self.autopilot:
            raise unknown("autopilot", self.autopilot, [*LAUNCHED, "udpin://HOST:PORT"])
        if self.hil and not self.autopilot.startswith("serial://"):
            board = option("autopilot", "serial://DEVICE:BAUD")
            raise InputError(f"{option('hil', True)} feeds a board: give {board}")
        if self.autopilot in ("px4", "hil"):
            find_px4(self.px4)
        elif self.px4 or self.ulog:
            raise InputError(
                f"{option('px4')} and {option('ulog')} go with {option('autopilot', 'px4')} or hil"
            )
        if self.autopilot in LAUNCHED and self.system_id not in (None, 1):
            raise InputError(
                f"{option('system_id')} chooses among the vehicles at a URL; one that is launched "
                "here is system 1"
            )
        if self.speed < 1:
            raise InputError(f"{option('speed')} must be from 1 to 100, not {self.speed:g}")


class Wiring:
    """A request, with the endpoints and files that join its processes."""

    def __init__(self, request: FlightRequest, log: Path, onboard_log: Path) -> None:
        self.request, self.log, self.onboard_log = request, log, onboard_log
        *tcp, page_port = free_ports(socket.SOCK_STREAM, 4)
        devices, self.feed, self.fleet_feed = (f"tcp://127.0.0.1:{port}" for port in tcp)
        # With only simulated devices the ports are free ones, so that flights can run side by side.
        self.takes_real_devices = bool(request.devices) or request.task_server
        self.devices = request.devices or (DEVICES_ENDPOINT if self.takes_real_devices else devices)
        self.page_port = request.page_port if request.page_port != 0 else page_port
        self.agent_port, self.fleet_port = free_ports(socket.SOCK_DGRAM, 2)

    @property
    def links(self) -> list[str]:
        """Where the autopilot's traffic must go: to the agent first."""
        ports = [self.agent_port, *[self.fleet_port] * self.request.fleet]
        return [f"udpout://127.0.0.1:{port}" for port in ports]

    @property
    def agents_url(self) -> str:
        """The link that the agent opens."""
        request = self.request
        is_local = request.autopilot in LAUNCHED or self.shares_a_link or request.hil
        return f"udpin://127.0.0.1:{self.agent_port}" if is_local else request.autopilot

    @property
    def system_id(self) -> int | None:
        return 1 if self.request.autopilot in LAUNCHED else self.request.system_id

    @property
    def shares_a_link(self) -> bool:
        """An attached autopilot has one link, which `fly` forwards to the agent and the fleet."""
        request = self.request
        return request.autopilot not in LAUNCHED and request.fleet and not request.hil

    @property
    def local_devices(self) -> str:
        return self.devices.replace("*:", "127.0.0.1:").replace("0.0.0.0:", "127.0.0.1:")

    def keys(self, party: str) -> Path | None:
        return self.request.keys / party if self.request.keys else None


class Process(NamedTuple):
    command: str
    runs: Callable[[FlightRequest], bool]
    options: Callable[[Wiring], Options]
    takes_scenario: bool = True
    attended: bool = False  # it may ask the operator
    restarts: int = 0  # if it fails in flight

    def words(self, wiring: Wiring) -> list[str]:
        words, request = [self.command, *options(**self.options(wiring))], wiring.request
        if self.takes_scenario:
            words += [*options(set=request.overrides), "--", request.scenario]
        return words


def _agent(wiring: Wiring) -> Options:
    request, local = wiring.request, wiring.agents_url
    launched = request.autopilot in LAUNCHED
    return request.agent_options | {
        "autopilot": local if launched else request.autopilot,
        "via": local if wiring.shares_a_link or request.hil else None,
        "system_id": wiring.system_id,
        "label": "a board on the HIL bridge" if request.hil else LAUNCHED.get(request.autopilot),
        "simulated": launched or request.agent_options["simulated"],
        "seed": request.seed,
        "devices": wiring.devices,
        "feed": wiring.feed,
        "keys": wiring.keys("drone"),
        "log": wiring.onboard_log,
        "force": True,
    }


def _fleet(wiring: Wiring) -> Options:
    return {
        "autopilot": f"udpin://127.0.0.1:{wiring.fleet_port}",
        "system_id": wiring.system_id,
        "agent": wiring.local_devices,
        "feed": wiring.fleet_feed,
        "seed": wiring.request.seed,
        "keys": wiring.keys("drone"),
    }


def _station(wiring: Wiring) -> Options:
    return {
        "agent": wiring.feed,
        "fleet": wiring.fleet_feed if wiring.request.fleet else None,
        "log": wiring.log,
        "force": True,
        "port": wiring.page_port,
        "no_page": wiring.page_port is None,
        "keys": wiring.keys("operator"),
    }


def _autopilot(wiring: Wiring) -> Options:
    request = wiring.request
    links: Options = {"link": wiring.links + [_QGROUNDCONTROL] * request.qgc}
    if request.hil:
        return links | {"board": request.autopilot}
    px4 = None if request.autopilot == "embedded" else request.px4 or "auto"
    return links | {"speed": request.speed, "px4": px4, "ulog": request.ulog, "force": True}


def _bridge(wiring: Wiring) -> Options:
    return _autopilot(wiring) | {"seed": wiring.request.seed}


def _task_server(wiring: Wiring) -> Options:
    return {
        "onboard": True,
        "worker": wiring.request.worker,
        "agent": wiring.local_devices,
        "tasks": wiring.request.tasks or tasks_beside(wiring.devices),
        "keys": wiring.keys("drone"),
    }


# They start in this order, and are stopped in it: the agent while its autopilot still runs.
PROCESSES = (
    Process("agent", lambda _: True, _agent, attended=True),
    Process("fleet", lambda request: request.fleet, _fleet),
    Process("station", lambda _: True, _station, takes_scenario=False, restarts=3),
    Process("autopilot", lambda request: request.autopilot in ("embedded", "px4"), _autopilot),
    Process("hil", lambda request: request.hil or request.autopilot == "hil", _bridge),
    Process("server", lambda request: request.task_server, _task_server, takes_scenario=False),
)
