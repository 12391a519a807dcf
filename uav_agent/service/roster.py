"""Who is out there: the devices' reports, checked and kept (rule 8)."""

from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import replace

from uav_agent.net import wire
from uav_agent.net.keys import DRONE, may_speak_as
from uav_agent.net.sockets import Received
from uav_agent.policy.observation import users_input
from uav_agent.records import TaskDelays, Totals
from uav_agent.service.names import Rivals
from uav_agent.service.peers import SILENT_S, Peer, ServerPeer, UserPeer
from uav_agent.service.tasks import EndedTasks
from uav_agent.site import Anchor, Site

_FARTHEST_M = 2000.0  # outside the site; a position beyond is absurd
_FAR_NAMED = 10  # of the peers beyond it, so many are named to the operator
_DEPARTED = "(others, departed)"
_ONBOARD = ""  # no ground server can have this name


class Roster:
    """`users` and `servers` are the live ones, ordered by name."""

    def __init__(self, site: Site, anchor: Anchor) -> None:
        self.users: list[UserPeer] = []
        self.servers: list[ServerPeer] = []
        self.addresses: set[bytes] = set()  # where grants go
        self.server_held_mbit_s = 0.0
        self.news: list[str] = []  # for the operator; whoever tells it empties the list
        # Since the policy last saw a slot: who joined or restarted, and what was uploaded that
        # reaches no real task server.
        self.fresh: set[str] = set()
        self.modelled_mbit = 0.0
        self.rivals = Rivals(self.news)
        self._site, self._anchor = site, anchor
        self._users: dict[str, UserPeer] = {}
        self._servers: dict[str, ServerPeer] = {}
        self._departed: UserPeer | None = None
        self._far: set[str] = set()
        self._tasks = EndedTasks()
        self._changed = False
        self._rejected = 0
        self._tick_s = self._counting_since_s = 0.0

    @property
    def rejected(self) -> int:
        return self._rejected + self.rivals.refused_reports

    def user(self, name: str) -> UserPeer:
        return self._users[name]

    def take(self, received: Received, now_s: float) -> None:
        """Keep a message, or count it as rejected."""
        report = wire.decode_report(received.payload)
        if report is None:
            self._rejected += 1
        elif isinstance(report, wire.Snapshot):
            self._rejected += not self._take_user(report, received, now_s)
        else:
            self._rejected += not self._take_server(report, received, now_s)

    def _take_user(self, report: wire.Snapshot, received: Received, now_s: float) -> bool:
        position = self._position(report)
        if position is None or not may_speak_as(received.identity, "device", report.name):
            return False
        user = self._users.get(report.name) or UserPeer(report)
        if self.rivals.holds_off(user, report, received.peer, now_s):
            return True
        counted_s = max(0.0, now_s - self._counting_since_s)
        gained = user.growth(report, now_s, counted_s) if user.is_news(report) else None
        if gained is None or not self._has_room(self._users, report.name):
            return False
        self._users[report.name] = user
        user.add(gained)
        user.measure_rate(report)
        if report.simulated or not self._onboard():
            self.modelled_mbit += gained.sent_mbit
        if not (user.alive and report.session == user.report.session):
            self.fresh.add(user.name)
        self._tasks.note(report, user.last_of(report.session), len(self.users))
        self._keep(user, report, position, received.peer, now_s)
        if report.leaving:
            user.alive, self._changed = False, True
        return True

    def _take_server(self, report: wire.ServerSnapshot, received: Received, now_s: float) -> bool:
        if report.onboard:
            key, position = _ONBOARD, (0.0, 0.0)
            allowed = received.identity in (None, DRONE)
        else:
            key, found = report.name, self._position(report)
            position = found or (0.0, 0.0)
            whole = found is not None and report.capacity_mbit_s is not None
            allowed = whole and may_speak_as(received.identity, "server", report.name)
        server = self._servers.get(key) or ServerPeer(report)
        if allowed and self.rivals.holds_off(server, report, received.peer, now_s):
            return True
        if not (allowed and server.is_news(report) and self._has_room(self._servers, key)):
            return False
        self._servers[key] = server
        self._keep(server, report, position, received.peer, now_s)
        return True

    def _position(self, report: wire.Report) -> tuple[float, float] | None:
        if report.x_m is not None and report.y_m is not None:
            x, y = report.x_m, report.y_m
        elif report.latitude_deg is not None and report.longitude_deg is not None:
            x, y, _ = self._anchor.to_site(report.latitude_deg, report.longitude_deg)
        else:
            return None
        if min(x, y) < -_FARTHEST_M or max(x, y) > self._site.size_m + _FARTHEST_M:
            if report.name not in self._far and len(self._far) < _FAR_NAMED:
                self._far.add(report.name)
                self.news.append(
                    f"{report.name} is ignored: it is {x / 1000:,.1f} km east and "
                    f"{y / 1000:,.1f} km north of the site's corner"
                )
            return None
        return round(x, 3), round(y, 3)

    @staticmethod
    def _has_room(peers: dict[str, Any], key: str) -> bool:
        return key in peers or len(peers) < wire.MAX_DEVICES

    def _keep(
        self,
        peer: Peer[Any],
        report: wire.Report,
        position: tuple[float, float],
        address: bytes,
        now_s: float,
    ) -> None:
        if report.session != peer.report.session:
            peer.old_sessions.appendleft(peer.report)
        self._changed |= not peer.alive or address != peer.address
        peer.report, peer.position, peer.address = report, position, address
        peer.heard_s, peer.alive = now_s, True

    def refresh(self, now_s: float) -> None:
        """Drop the silent and take in the new. Call it at the start of each tick."""
        self._tick_s = now_s
        self.rivals.forget_silent(now_s)
        peers: list[Peer[Any]] = [*self._users.values(), *self._servers.values()]
        for peer in peers:
            if peer.alive and now_s - peer.heard_s > SILENT_S:
                peer.alive, self._changed = False, True
        if not self._changed:
            return
        before = self._live_names()
        left = {user.name for user in self.users if user.report.leaving}
        # A silent user stays on the books only while it has something in the flight's totals.
        self._users = {k: u for k, u in self._users.items() if u.alive or any(u.totals)}
        if len(self._users) >= wire.MAX_DEVICES:
            self._fold_departed()
        self._servers = {k: server for k, server in self._servers.items() if server.alive}
        self.fresh &= self._users.keys()
        self.users = sorted((u for u in self._users.values() if u.alive), key=attrgetter("name"))
        self.servers = [self._servers[key] for key in sorted(self._servers) if key != _ONBOARD]
        self.addresses = {peer.address for peer in peers if peer.alive}
        self._changed = False
        after = self._live_names()
        changes = {"joined": after - before, "left": left, "fell silent": before - after - left}
        for what, names in changes.items():
            if names:
                who = ", ".join(sorted(names)) if len(names) <= 3 else f"{len(names)} devices"
                self.news.append(f"{who} {what}")

    def _fold_departed(self) -> None:
        """Make room for new users: the silent ones go on as one row of the totals."""
        for user in [user for user in self._users.values() if not user.alive]:
            self._departed = self._departed or UserPeer(replace(user.report, name=_DEPARTED))
            self._departed.add(self._users.pop(user.name).totals)

    def _live_names(self) -> set[str]:
        return {user.name for user in self.users} | {server.name for server in self.servers}

    def has_reported(self, slot: int) -> bool:
        """Whether every live user's snapshot for this slot is in."""
        return all(user.report.slot >= slot for user in reversed(self.users))

    def _onboard(self) -> ServerPeer | None:
        return self._servers.get(_ONBOARD)

    @property
    def onboard_backlog_mbit(self) -> float:
        onboard = self._onboard()
        return onboard.report.backlog_mbit if onboard else 0.0

    def observe(self, slot: int) -> list[list[float]]:
        """The policy's input `users`, rounded so that the log holds it exactly."""
        position_m = np.array([user.position for user in self.users]).reshape(-1, 2)
        backlog_mbit = np.array([user.backlog_mbit(slot) for user in self.users])
        offered_mbit = np.array([user.offered_mbit(slot) for user in self.users])
        return list(users_input(position_m, backlog_mbit, offered_mbit).round(6).tolist())

    def mark_seen(self, slot: int) -> None:
        """The policy has been shown this slot."""
        self.modelled_mbit = 0.0
        for user in self.users:
            user.mark_seen(slot)
        if self.users:
            self.fresh.clear()

    def take_delays(self, time_s: float) -> list[TaskDelays]:
        return self._tasks.take(time_s)

    def start_counting(self) -> None:
        self.modelled_mbit, self._departed, self._counting_since_s = 0.0, None, self._tick_s
        self._users = {name: user for name, user in self._users.items() if user.alive}
        for user in self._users.values():
            user.start_counting()

    def totals(self, time_s: float, slots: int, energy_j: float) -> Totals:
        users = [*self._users.values(), *filter(None, [self._departed])]
        return Totals(
            time_s=time_s,
            slots=slots,
            names=[user.name for user in users],
            offered_mbit=[user.totals.offered_mbit for user in users],
            dropped_mbit=[user.totals.dropped_mbit for user in users],
            sent_mbit=[user.totals.sent_mbit for user in users],
            held_mbit_s=[user.totals.held_mbit_s for user in users],
            server_held_mbit_s=self.server_held_mbit_s,
            energy_j=energy_j,
            simulated=all(user.report.simulated for user in users),
        )
