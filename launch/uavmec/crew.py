"""The processes of one flight: how they are wired together, and what happens when one ends."""

import contextlib
import signal
import socket
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import msgspec

from sim_bridge.live.forward import Forwarder
from sim_bridge.live.px4 import find_px4
from uav_agent.errors import InputError, unknown
from uav_agent.signals import on_stop
from uav_agent.sockets import DEVICES_ENDPOINT, tasks_beside
from uavmec.supervisor import Child, Supervisor, free_ports, options
from uavmec.terminal import say

LAUNCHED = {
    "embedded": "the embedded autopilot",
    "px4": "PX4 SITL",
    "hil": "PX4 SITL on the HIL bridge",
}
_QGROUNDCONTROL = "udpout://127.0.0.1:14550"
_STATION_RESTARTS = 3
_LANDING_PATIENCE_S = 600


@dataclass(frozen=True, kw_only=True)
class Request:
    """What `fly` was asked for."""

    world: list[str]  # the scenario and its overrides, as words
    agent: list[str]  # the words that only the agent takes
    autopilot: str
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
            raise InputError("--hil feeds a board: give --autopilot serial://DEVICE:BAUD")
        if self.autopilot in ("px4", "hil"):
            find_px4(self.px4)
        elif self.px4 or self.ulog:
            raise InputError("--px4 and --ulog go with --autopilot px4 or hil")
        if not 1 <= self.speed <= 100:
            raise InputError(f"--speed must be from 1 to 100, not {self.speed:g}")


class Crew:
    def __init__(self, request: Request, log: Path, onboard_log: Path) -> None:
        self._request, self._log, self._onboard_log = request, log, onboard_log
        *tcp, page_port = free_ports(socket.SOCK_STREAM, 4)
        devices, self._feed, self._fleet_feed = (f"tcp://127.0.0.1:{port}" for port in tcp)
        # With only simulated devices the ports are free ones, so that flights can run side by side.
        self._open = bool(request.devices) or request.task_server
        self._devices = request.devices or (DEVICES_ENDPOINT if self._open else devices)
        self._tasks = request.tasks or tasks_beside(self._devices)
        self._page_port = request.page_port if request.page_port != 0 else page_port
        self._agent_port, self._fleet_port = free_ports(socket.SOCK_DGRAM, 2)
        self._signals: deque[int] = deque()
        self._supervisor = Supervisor()

    def fly(self) -> tuple[int, str | None]:
        """Run the flight. Gives the exit status, and the error that a child has already shown."""
        on_stop(lambda number, _: self._signals.append(number))
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # Ctrl-Z would cut a forwarded link
        request, supervisor = self._request, self._supervisor
        with contextlib.ExitStack() as stack:
            links = [f"udpout://127.0.0.1:{self._agent_port}"]
            links += [f"udpout://127.0.0.1:{self._fleet_port}"] * request.fleet
            if self._forwards:
                stack.enter_context(Forwarder(request.autopilot, links[:1], links[1:]))
            stack.enter_context(supervisor)
            agent = supervisor.start(self._agent_words(), attended=True)
            fleet = supervisor.start(self._fleet_words()) if request.fleet else None
            self._station = supervisor.start(self._station_words())
            others = [supervisor.start(words) for words in self._other_words(links)]
            failed = self._watch(agent, [*others, *filter(None, [fleet])])
            if agent.returncode < 0 and fleet and self._onboard_log.exists():
                say("the agent died; waiting for the autopilot's failsafe to land the drone")
                self._await_landing(fleet)
            output = agent.communicate()[0].splitlines()
        if failed:
            return max(failed.returncode, 1), "a process of the flight could not start"
        with contextlib.suppress(msgspec.DecodeError, IndexError):
            return agent.returncode, msgspec.json.decode(output[-1]).get("error")
        return 1, "the agent ended without a result"

    @property
    def _forwards(self) -> bool:
        request = self._request
        return request.autopilot not in LAUNCHED and request.fleet and not request.hil

    def _keys(self, party: str) -> Path | None:
        return self._request.keys / party if self._request.keys else None

    def _agent_words(self) -> list[str]:
        request, local = self._request, f"udpin://127.0.0.1:{self._agent_port}"
        launched = request.autopilot in LAUNCHED
        wiring = options(
            autopilot=local if launched else request.autopilot,
            via=local if self._forwards or request.hil else None,
            label=LAUNCHED.get(
                request.autopilot, "a board on the HIL bridge" if request.hil else None
            ),
            simulated=launched,
            devices=self._devices,
            feed=self._feed,
            keys=self._keys("drone"),
            log=self._onboard_log,
        )
        return ["agent", "--json", "--force", *wiring, *request.agent, *request.world]

    def _fleet_words(self) -> list[str]:
        wiring = options(
            autopilot=f"udpin://127.0.0.1:{self._fleet_port}",
            agent=_on_this_machine(self._devices),
            feed=self._fleet_feed,
            seed=self._request.seed,
            keys=self._keys("drone"),
        )
        return ["fleet", *wiring, *self._request.world]

    def _station_words(self) -> list[str]:
        wiring = options(
            agent=self._feed,
            fleet=self._fleet_feed if self._request.fleet else None,
            log=self._log,
            port=self._page_port,
            no_page=self._page_port is None,
            keys=self._keys("operator"),
        )
        return ["station", "--force", *wiring]

    def _other_words(self, links: list[str]) -> list[list[str]]:
        request, commands = self._request, []
        links = links + [_QGROUNDCONTROL] * request.qgc
        px4 = None if request.autopilot == "embedded" else request.px4 or "auto"
        simulator = options(link=links, speed=request.speed, px4=px4, ulog=request.ulog, force=True)
        if request.hil:
            board = options(link=links, board=request.autopilot, seed=request.seed)
            commands.append(["hil", *board, *request.world])
        elif request.autopilot == "hil":
            commands.append(["hil", *simulator, *options(seed=request.seed), *request.world])
        elif request.autopilot in LAUNCHED:
            commands.append(["autopilot", *simulator, *request.world])
        if request.task_server:
            agent, keys = _on_this_machine(self._devices), self._keys("drone")
            wiring = options(worker=request.worker, agent=agent, tasks=self._tasks, keys=keys)
            commands.append(["server", "--onboard", *wiring])
        if self._open:
            say(f"real devices report to {self._devices}")
        return commands

    def _watch(self, agent: Child, others: list[Child]) -> Child | None:
        """Until the agent ends. Gives the child, if any, whose failure stopped the start."""
        restarts = 0
        while agent.poll() is None:
            time.sleep(0.05)
            if self._signals:
                self._signals.clear()
                agent.send_signal(signal.SIGINT)
            failed = next((c for c in (*others, self._station) if c.poll()), None)
            if failed and not self._onboard_log.exists():  # the agent has not begun to fly
                agent.kill()
                agent.wait()
                return failed
            if self._station.poll() and restarts < _STATION_RESTARTS:
                restarts += 1
                say("the station ended; starting it again")
                self._station = self._supervisor.start(self._station_words())
        return None

    def _await_landing(self, fleet: Child) -> None:
        deadline_s = time.monotonic() + _LANDING_PATIENCE_S / self._request.speed
        while fleet.poll() is None and not self._signals and time.monotonic() < deadline_s:
            time.sleep(0.05)


def _on_this_machine(endpoint: str) -> str:
    return endpoint.replace("*:", "127.0.0.1:").replace("0.0.0.0:", "127.0.0.1:")
