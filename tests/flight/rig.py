"""Starts the processes of a flight, with a tap on the agent's link, and stages faults."""

import json
import math
import signal
import socket
import subprocess

import msgspec

from ground_station.live.orders import give_order
from sim_bridge.scenario import load_scenario
from tests.flight.breakdowns import breakdown
from tests.flight.observer import OFFBOARD, Observer, sender_url
from tests.support import UAVMEC, wait_for
from uav_agent.log import read_log
from uav_agent.log.entries import to_record
from uav_agent.log.mcap_file import read_entries
from uav_agent.records import TOPICS, Gap, Status
from uav_agent.site import Site

# It flies the velocity in the file `steer`, or misbehaves as that file says. SIGUSR1 hangs the
# agent's loop, and leaves its other threads running.
POLICY = """
import signal
import time
from pathlib import Path

import numpy as np

signal.signal(signal.SIGUSR1, lambda *_: time.sleep(600))


def steered(uav, users, memory):
    order = Path(__file__).with_name("steer").read_text()
    if order == "exception":
        raise ZeroDivisionError("staged")
    if order == "overrun":
        time.sleep(1)
    wrong = {"nan": "nan nan", "shape": "5 5 5", "overrun": "5 0"}
    velocity = np.array([wrong.get(order, order).split()], np.float32)
    return velocity, users[..., 2], memory + 1


def steered_in_3d(links, memory):
    velocity = [*Path(__file__).with_name("steer").read_text().split(), 0][:3]
    return np.array([[velocity]], np.float32), links[..., 0], memory


steered_in_3d.columns = {"links": ["rate_mbit_s"]}
"""
# They shorten the waits for take-off and landing, and change nothing that is judged.
QUICK = {"COM_SPOOLUP_TIME": 0.2, "MPC_TKO_RAMP_T": 1.0, "MPC_XY_CRUISE": 10.0}
# Only for the stand-in: PX4's estimator and landing detector expect a gentle touchdown.
QUICK_LANDING = {"MPC_LAND_SPEED": 1.5, "MPC_LAND_CRWL": 1.0}


class Rig:
    def __init__(self, folder, px4):
        self.folder = folder
        self.log, self.ground_log = folder / "onboard.mcap", folder / "ground.mcap"
        self.site = Site(size_m=60, altitude_m=5, floor_m=3, ceiling_m=30)
        self._source = None  # a scenario's file and overrides, in place of that site
        self.px4 = ["--px4", px4] if px4 else []
        self.drone = Observer()
        self.tap = self.drone.tap
        # The two ends of the agent's link. A test may put a cable in the tap's place.
        self.autopilot_url, self.agent_url = self.tap.autopilot_url, self.tap.agent_url
        self.processes = []
        self._reservation, port = _reserve_ports()
        self.devices, self.feed, self.fleet_feed = (
            f"tcp://127.0.0.1:{port + n}" for n in (1, 2, 3)
        )
        self._fleet_link = f"127.0.0.1:{port}"
        (folder / "policy.py").write_text(POLICY)
        self.policy = f"{folder / 'policy.py'}:steered"
        self.steer("0 0")

    def close(self):
        for process in reversed(self.processes):
            # Only the autopilot has anything to clear away.
            tidy = process.name in ("autopilot", "hil")
            process.send_signal(signal.SIGTERM if tidy else signal.SIGKILL)
            process.wait()
        self.drone.close()
        self._reservation.close()
        said = {path.stem: path.read_text() for path in sorted(self.folder.glob("*.err"))}
        for name, text in said.items():
            print(f"--- {name}\n{text}")
        assert not any("Traceback" in text for text in said.values())

    def breakdown(self):
        """The fault of the simulation itself for which the agent gave the drone up, if any."""
        agents = [p for p in self.processes if p.name in ("agent", "fly")]
        said = "".join(agent.said() for agent in agents) if agents else None
        last_s = max((setpoint.seen_s for setpoint in self.tap.setpoints()), default=None)
        return breakdown(self.drone.stalls, self.drone.gps_stopped, said, last_s)

    @property
    def scenario(self):
        if self._source:
            return self._source
        site = msgspec.structs.asdict(self.site) | {"map": None}  # that is read from the files
        keys = {f"site.{k}": str(v).replace("True", "true") for k, v in site.items() if v}
        return ["field", *(f"--set={k}={v}" for k, v in (keys | {"users.count": 3}).items())]

    def use_site(self, path, *overrides):
        self.site = load_scenario(str(path), list(overrides)).site
        self.policy = f"{self.folder / 'policy.py'}:steered_in_3d"
        self._source = [path, *(f"--set={override}" for override in overrides)]

    def change_site(self, **keys):
        self.site = msgspec.structs.replace(self.site, **keys)

    def steer(self, order):
        (self.folder / "draft").write_text(order)
        (self.folder / "draft").replace(self.folder / "steer")

    def spawn(self, name, *arguments, **options):
        stem = self.folder / f"{len(self.processes)}-{name}"
        with stem.with_suffix(".out").open("w") as out, stem.with_suffix(".err").open("w") as err:
            command = [*UAVMEC, name, *map(str, arguments), "--json"]
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, **options
            )
        process.name = name
        process.said = stem.with_suffix(".err").read_text
        process.result = lambda: json.loads(stem.with_suffix(".out").read_text())
        self.processes.append(process)
        return process

    def start_autopilot(self, speed=1, radio=True, command="autopilot"):
        urls = sender_url(self.drone.link), self.autopilot_url, f"udpout://{self._fleet_link}"
        links = [f"--link={url}" for url in urls]
        options = "--speed", speed, *self.px4, *["--no-radio"] * (not radio)
        self.spawn(command, *self.scenario, *links, *options)
        self.drone.connect()
        return self.drone

    def start_fleet(self):
        where = "--autopilot", f"udpin://{self._fleet_link}", "--agent", self.devices
        self.fleet = self.spawn("fleet", *self.scenario, *where, "--feed", self.fleet_feed)

    def start_agent(self, *arguments, simulated=True, **options):
        where = "--autopilot", self.agent_url, "--devices", self.devices, "--feed", self.feed
        what = "--policy", self.policy, "--log", self.log, "--yes", *["--simulated"] * simulated
        where += "--system-id", 1  # which spares the wait for other vehicles
        self.agent = self.spawn("agent", *self.scenario, *where, *what, *arguments, **options)
        return self.agent

    def refusal(self, *arguments, **options):
        """What an agent says that must end without a setpoint or a command."""
        agent = self.start_agent(*arguments, **options)
        assert agent.wait(120) in (1, 2)
        assert self.tap.silent_since(0)
        assert not self.drone.armed
        return agent.said()

    def preflight(self, *arguments):
        """The checks that fail, with what each found."""
        process = self.spawn("preflight", self.agent_url, "--scenario", *self.scenario, *arguments)
        assert process.wait(120) in (0, 1)
        return {c["name"]: c["found"] for c in process.result()["checks"] if not c["passed"]}

    def quicken(self):
        self.drone.set(**QUICK, **({} if self.px4 else QUICK_LANDING))

    def start_station(self, feed=None):
        arguments = "--agent", feed or self.feed, "--log", self.ground_log, "--no-page"
        return self.spawn("station", *arguments)

    def launch(self, *arguments, speed=1, fleet=True, **options):
        """Start the processes, and leave the rest to the agent."""
        if fleet:
            self.start_fleet()
        # Unlike the stand-in, PX4 does not wait for a busy machine.
        self.start_autopilot(min(speed, 2) if self.px4 else speed)
        self.quicken()
        self.start_agent(*arguments, **options)
        return self.drone

    def serve(self, *arguments, **options):
        """Launch, and wait for the service to begin."""
        self.launch(*arguments, **options)
        self.until_serving()
        return self.drone

    def until_serving(self):
        self.until_agent(lambda: self.drone.armed, "arming")
        self.drone.until(lambda: self.drone.height_m > self.site.altitude_m - 2, "climb")
        self.until_phase("serving")
        assert self.drone.mode == OFFBOARD

    def assert_lets_go(self, since_s):
        """The agent is awake, has understood, and has sent nothing since then."""
        self.until_phase("reporting", silent_since_s=since_s)
        self.drone.watch(1.5)
        assert self.tap.silent_since(since_s)

    def until_phase(self, phase, silent_since_s=math.inf):
        def reached():
            self.drone.watch(0.3)
            assert self.tap.silent_since(silent_since_s), "the agent is still sending"
            return phase in [s.phase for s in self.logged(Status)[-1:]]

        self.until_agent(reached, phase)

    def until_agent(self, condition, what):
        assert wait_for(lambda: self.agent.poll() is not None or condition(), what, 120)
        assert self.agent.poll() is None, f"the agent ended before {what}"

    def run_east(self, speed_m_s=4):
        """Get going, so that a Return has somewhere to come back from."""
        self.steer("10 0")
        self.drone.until(lambda: self.drone.speed_m_s > speed_m_s, "speed")

    def order(self, action):
        """The agent's reason for refusing, or None."""
        return give_order(self.feed, None, action)

    def logged(self, kind, path=None):
        path = path or self.log
        if not path.exists() or not path.stat().st_size:
            return []
        if kind is Gap:
            return [record for record in read_log(path) if isinstance(record, Gap)]
        return [to_record(entry) for entry in read_entries(path) if entry.topic == TOPICS[kind]]

    def outcome(self, status=1):
        """The agent's own account, once it has ended."""
        assert self.agent.wait(120) == status
        return self.agent.result()["outcome"]


def _reserve_ports():
    """A block of ports that the system never hands out, and the socket that keeps it ours."""
    for port in range(22_000, 30_000, 8):
        reservation = socket.socket()
        try:
            reservation.bind(("127.0.0.1", port))
            return reservation, port
        except OSError:
            reservation.close()
    raise OSError("no free ports")
