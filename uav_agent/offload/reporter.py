"""A peer's link to the agent: reports go out in time for each slot, and grants come back."""

import math
import secrets
from pathlib import Path
from typing import TypedDict

from uav_agent.net import sockets
from uav_agent.net.wire import Report, decode_grant, encode
from uav_agent.offload.grants import FREE_PERIOD_S, Grants

_REPORT_AT = 0.8  # of a slot


class Stamp(TypedDict):
    name: str
    session: str
    sequence: int


class Reporter:
    def __init__(self, name: str, endpoint: str, keys: Path | None) -> None:
        self.socket = sockets.connect(endpoint, keys, max_bytes=2**20, queue=8)
        self.grants = Grants()
        self.due_s = -math.inf
        self._stamp = Stamp(name=name, session=secrets.token_hex(8), sequence=0)

    def read(self, now_s: float) -> bool:
        """Take in the grants that have come. True if a slot began."""
        began = False
        while (payload := sockets.receive(self.socket)) is not None:
            if grant := decode_grant(payload):
                self.grants.take(grant, now_s)
                self.due_s, began = now_s + _REPORT_AT * self.grants.period_s, True
        return began

    def stamp(self) -> Stamp:
        """The first fields of the next report."""
        self._stamp["sequence"] += 1
        return self._stamp

    def send(self, report: Report | None, now_s: float) -> None:
        if report:
            sockets.send(self.socket, encode(report))
        self.due_s = now_s + FREE_PERIOD_S
