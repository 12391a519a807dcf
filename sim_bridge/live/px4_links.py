"""PX4 SITL's MAVLink links, arranged so that nobody but their own peers can reach it.

PX4 binds every UDP link to all network interfaces, and has no option against that. So it gets a
pseudo-terminal for each, which we join to a socket that hears only the link's peer.
"""

import contextlib
import os
import select
import shlex
import time
import tty
from collections.abc import Sequence
from pathlib import Path

from sim_bridge.live.link_thread import STALL_S, LinkThread
from sim_bridge.live.mavlink import MavLink, Serial, Tcp, parse_url
from uav_agent.errors import InputError

GROUND_PORT = 14550

# Most of the onboard profile's bytes, which every peer would have to parse. Command 511 brings
# any of them back.
_UNUSED_STREAMS = ["HIGHRES_IMU", "ATTITUDE", "ATTITUDE_QUATERNION", "ATTITUDE_TARGET", "ODOMETRY"]
_DATAGRAM_BYTES = 1200  # under one Ethernet frame


def whole_frames_bytes(data: bytes) -> int:
    """The length of the whole MAVLink frames at the start. Parsing them would take a core."""
    end = 0
    while end + 3 <= len(data):
        magic, payload, flags = data[end : end + 3]
        size = {0xFE: 8 + payload, 0xFD: 12 + payload + 13 * (flags & 1)}.get(magic, 1)
        if end + size > len(data):
            break
        end += size
    return end


class _Terminal:
    """One UDP link of PX4's: its pseudo-terminal, and the socket to its peer."""

    def __init__(self, url: str, resources: contextlib.ExitStack) -> None:
        self.peer = resources.enter_context(MavLink(url))
        self._ours, theirs = os.openpty()
        for descriptor in self._ours, theirs:
            resources.callback(os.close, descriptor)
        tty.setraw(theirs)
        os.set_blocking(self._ours, False)
        self.device = os.ttyname(theirs)
        self._unsent = b""

    def fileno(self) -> int:
        return self._ours

    def to_peer(self) -> None:
        data = self._unsent + os.read(self._ours, _DATAGRAM_BYTES)
        if end := whole_frames_bytes(data):
            self.peer.write(data[:end])
        self._unsent = data[end:]

    def to_px4(self, data: bytes) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._ours, data)


class Px4Links(LinkThread):
    """`commands` start the links in PX4's shell. They carry traffic while this is entered."""

    def __init__(self, urls: Sequence[str]) -> None:
        self._terminals: list[_Terminal] = []
        with contextlib.ExitStack() as resources:
            self.commands = [line for url in urls for line in self._open(url, resources)]
            super().__init__("px4 links", resources.pop_all())

    def _open(self, url: str, resources: contextlib.ExitStack) -> list[str]:
        address = parse_url(url)
        if isinstance(address, Serial):
            device = shlex.quote(str(Path(address.device).absolute()))
            rate = address.usable_bytes_s
            return [f"mavlink start -x -d {device} -b {address.baud} -r {rate} -m minimal -Z"]
        if isinstance(address, Tcp) or address.listens:
            raise InputError(f"{url}: PX4 sends, and its peer listens; write udpout://")
        self._terminals.append(terminal := _Terminal(url, resources))
        start = f"mavlink start -x -d {terminal.device} -b 921600 -r 4000000 -Z"
        if address.port == GROUND_PORT:
            return [start]
        quiet = [f"mavlink stream -d {terminal.device} -s {name} -r 0" for name in _UNUSED_STREAMS]
        return [f"{start} -m onboard", *quiet]

    def _run(self) -> None:
        sources: list[_Terminal | MavLink] = [*self._terminals, *(t.peer for t in self._terminals)]
        awake_s = time.monotonic()
        while not self._stop.is_set():
            ready = select.select(sources, [], [], 0.1)[0]
            for terminal in self._terminals:
                if terminal in ready:
                    terminal.to_peer()
            stalled, awake_s = time.monotonic() - awake_s > STALL_S, time.monotonic()
            for terminal in self._terminals:
                for data in terminal.peer.read() if stalled or terminal.peer in ready else ():
                    if not stalled and time.monotonic() - awake_s <= STALL_S:
                        terminal.to_px4(data)
