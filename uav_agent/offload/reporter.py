"""A peer's link to the agent: reports go out in time for each slot, and grants come back."""

import math
import secrets
from pathlib import Path
from typing import TypedDict

import zmq

from uav_agent.net import sockets
from uav_agent.net.wire import Report, decode_grant, decode_refusal, encode
from uav_agent.offload.grants import FREE_PERIOD_S, Grants

_REPORT_AT = 0.8  # of a slot
_REFUSAL_LASTS_S = 1.0
_LINGER_MS = 1000  # for the last reports to leave


class Stamp(TypedDict):
    name: str
    session: str
    sequence: int
    takes_refusals: bool


class Reporter:
    def __init__(self, name: str, endpoint: str, keys: Path | None) -> None:
        # Its own, since only the end of a context waits for what is still to be sent.
        self._context: zmq.Context[sockets.Socket] = zmq.Context()
        try:
            self.socket = sockets.connect(endpoint, keys, 2**20, 8, self._context)
        except BaseException:
            self._context.term()
            raise
        self.refusal: str | None = None  # why the agent gives this peer no grants
        self._refused_s = -math.inf
        self.grants = Grants()
        self.due_s = -math.inf
        self._stamp = Stamp(
            name=name, session=secrets.token_hex(8), sequence=0, takes_refusals=True
        )

    def read(self, now_s: float) -> bool:
        """Take in the grants that have come. True if a slot began."""
        began = False
        while (payload := sockets.receive(self.socket)) is not None:
            if grant := decode_grant(payload):
                self.grants.take(grant, now_s)
                self.due_s, began = now_s + _REPORT_AT * self.grants.period_s, True
            elif refusal := decode_refusal(payload):
                self.refusal, self._refused_s = refusal.cause, now_s
        if began or now_s - self._refused_s > _REFUSAL_LASTS_S:
            self.refusal = None
        return began

    def stamp(self) -> Stamp:
        """The first fields of the next report."""
        self._stamp["sequence"] += 1
        return self._stamp

    def send(self, report: Report | None, now_s: float) -> bool:
        """False if there is no report, or no link to take it."""
        self.due_s = now_s + FREE_PERIOD_S
        return report is not None and sockets.send(self.socket, encode(report))

    def close(self) -> None:
        self.socket.close(_LINGER_MS)
        self._context.term()
