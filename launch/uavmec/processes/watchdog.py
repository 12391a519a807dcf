"""Tells systemd, if it started us, that the agent is up and ticking (see sd_notify(3))."""

import contextlib
import os
import socket
import threading


class Watchdog:
    """Until the first `tick`, a thread vouches for the agent: its start-up waits are bounded."""

    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        self._ticking = threading.Event()
        if self._address:
            self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            self._socket.setblocking(False)
            self._send(b"READY=1")
            threading.Thread(target=self._vouch, name="watchdog", daemon=True).start()

    def tick(self) -> None:
        if self._address:
            self._ticking.set()
            self._send(b"WATCHDOG=1")

    def _vouch(self) -> None:
        while not self._ticking.wait(0.5):
            self._send(b"WATCHDOG=1")

    def _send(self, message: bytes) -> None:
        abstract = self._address.startswith("@")
        with contextlib.suppress(OSError):
            self._socket.sendto(message, "\0" + self._address[1:] if abstract else self._address)
