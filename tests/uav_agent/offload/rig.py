"""A scripted agent, and task servers on threads, all on real sockets."""

import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests.support import wait_for
from uav_agent.net import sockets
from uav_agent.net.wire import MAX_MESSAGE_BYTES, Grant, decode_report, encode
from uav_agent.offload import Device, SitePosition
from uav_agent.offload.pool import Pool
from uav_agent.offload.server import GroundServer, OnboardServer
from uav_agent.site import Anchor

ANY_PORT = "tcp://127.0.0.1:*"
WORKERS = Path(__file__).with_name("workers.py")
HERE = SitePosition(10, 20)


def grant(slot=0, **fields):
    usual = {"slot_s": 0.1, "time_s": slot / 10, "slots_left": 9999, "anchor": Anchor(47, 8, 400)}
    return Grant(slot=slot, **usual | fields)


class Running:
    def __init__(self, loop):
        self._stop = threading.Event()
        self._thread = threading.Thread(target=loop, args=[self._stop.is_set])
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()


class ScriptedAgent(Running):
    """Sends `fields` in a grant every 0.1 s, or nothing while they are None."""

    def __init__(self, endpoint=ANY_PORT, keys=None, **fields):
        self.listener = sockets.Listener(endpoint, keys, ["device", "server"], MAX_MESSAGE_BYTES)
        self.endpoint, self.fields = self.listener.endpoint, fields
        self.slot, self.reports, self.latest, self.peers = 0, [], {}, {}
        super().__init__(self._loop)

    def wait_slots(self, count):
        until = self.slot + count
        wait_for(lambda: self.slot >= until)

    def _loop(self, stop):
        due_s = time.monotonic()
        with self.listener:
            while not stop():
                sockets.wait([self.listener.socket], due_s - time.monotonic())
                while received := self.listener.receive():
                    report = decode_report(received.payload)
                    self.reports.append(report)
                    self.latest[report.name], self.peers[report.name] = report, received.peer
                if time.monotonic() >= due_s:
                    due_s = time.monotonic() + 0.1
                    if (fields := self.fields) is not None:
                        for peer in self.peers.values():
                            self.listener.send(peer, encode(grant(self.slot, **fields)))
                        self.slot += 1


class Rig(ExitStack):
    def keep(self, thing):
        return self.enter_context(closing(thing))

    def start_agent(self, *args, **fields):
        self.agent = self.keep(ScriptedAgent(*args, **fields))
        return self.agent

    def pool(self, name, function, **options):
        return self.keep(Pool(name, f"{WORKERS}:{function}", **options)) if function else None

    def start_onboard(self, function="digest", endpoint=ANY_PORT, keys=None, **options):
        pool = self.pool("onboard", function, **options)
        self.onboard = OnboardServer(self.agent.endpoint, endpoint, keys, pool)
        return self.keep(Running(self.onboard.serve))

    def start_ground(self, name, function="digest", keys=None):
        links = self.agent.endpoint, self.onboard.endpoint
        server = GroundServer(name, *links, keys, self.pool(name, function), HERE, 5.0)
        running = self.keep(Running(server.serve))
        wait_for(lambda: name in self.agent.latest)
        return running

    def device(self, name="a", position=HERE, **options):
        links = {"agent": self.agent.endpoint, "tasks": self.onboard.endpoint}
        return self.keep(Device(name, position=position, **links | options))
