"""The ground station: a recorder, and a live page that shows its records and passes on orders."""

import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec

from ground_station.flight.history import History
from ground_station.live.audience import Audience
from ground_station.live.orders import give_order
from ground_station.live.recorder import Recorder
from ground_station.live.server import PageServer
from ground_station.web.pages import render
from ground_station.web.timeline import Timeline
from uav_agent.errors import RunError
from uav_agent.log.entries import Entry
from uav_agent.records import TOPICS, Action, Event, Status

_PRESS_LIFETIME_S = 3.0  # the page disables its buttons well before its clock is this old
_PACE_S = 0.2  # kept here, as a browser all but stops the timers of a hidden tab
_LAST_LOOK_S = 4.0  # within the time that `fly` gives a process to end


class _Look(msgspec.Struct):
    page: str  # a name that each open page draws for itself
    rows: dict[str, Annotated[int, msgspec.Meta(ge=0)]]


class _Press(msgspec.Struct):
    action: Action
    clock_s: float  # the station's, as the page last heard it


class Station:
    def __init__(
        self, agent: str, fleet: str | None, keys: Path | None, say: Callable[[str], None]
    ) -> None:
        self._agent, self._keys, self._say = agent, keys, say
        self._history: History | None = None  # kept only for a page
        self._lock = threading.Lock()
        self._status_at = -math.inf
        self._audience = Audience()
        self._over = threading.Event()  # the flight has ended, and its last record is in
        self.recorder = Recorder(agent, fleet, keys, self._add, self._warn)

    def page_server(self, host: str, port: int) -> PageServer:
        self._history = History()
        routes = {"state": self._state, "order": self._order}
        return PageServer(
            host, port, lambda token: render("live", token=token, agent=self._agent), routes
        )

    def run(self, stop: threading.Event) -> None:
        self.recorder.run(stop)
        if self.recorder.ended:
            self._over.set()
            self._audience.wait_until_told(_LAST_LOOK_S)

    def _add(self, entry: Entry) -> None:
        if self._history:
            with self._lock:
                self._history.add(entry)
                if entry.topic == TOPICS[Status]:
                    self._status_at = time.monotonic()

    def _warn(self, text: str) -> None:
        self._say(f"station: {text}")
        if history := self._history:
            with self._lock:
                time_s = history.vehicle[-1].time_s if history.vehicle else 0.0
                history.events.append(Event(time_s=time_s, level="warning", text=text))

    def _state(self, body: bytes) -> object:
        look = msgspec.json.decode(body, type=_Look)
        self._audience.asked(look.page)
        if over := self._over.wait(_PACE_S):
            self._audience.told(look.page)  # the server stays for an answer under way
        history = self._history
        assert history
        with self._lock:
            now = time.monotonic()
            # Times count from the vehicle's first state, so nothing is drawn before it.
            header = history.header if history.vehicle else None
            timeline = Timeline(history, header, look.rows) if header else None
            return {
                "clock_s": now,
                "link_age_s": now - self.recorder.agent.current_at,  # null if it is infinite
                "status_age_s": now - self._status_at,
                "refusals": history.statuses[-1].refusals if history.statuses else {},
                "outcome": history.outcome if over else None,
                "rows": timeline.rows if timeline else {},
                "flight": timeline and timeline.to_page(),
            }

    def _order(self, body: bytes) -> object:
        press = msgspec.json.decode(body, type=_Press)
        if not 0 <= time.monotonic() - press.clock_s <= _PRESS_LIFETIME_S:
            return {"refusal": "it reached the station too late; press again if it still stands"}
        try:
            return {"refusal": give_order(self._agent, self._keys, press.action)}
        except RunError as error:
            return {"refusal": str(error)}
