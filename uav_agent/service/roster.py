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
from uav_agent.service.peers import Peer, ServerPeer, UserPeer
from uav_agent.site import Anchor, Site

SILENT_S = 2.0  # on the monotonic clock; after this a peer is dropped
_FARTHEST_M = 2000.0  # outside the site; a position beyond is absurd
_FAR_NAMED = 10  # of the peers beyond it, so many are named to the operator
_DELAYS_KEPT = 20_000  # between two status reports, shared out among the users
_DEPARTED = "(others, departed)"
_ONBOARD = ""  # no ground server can have this name


class Roster:
    """`users` and `servers` are the live ones, ordered by name."""

    def __init__(self, site: Site, anchor: Anchor) -> None:
        self.users: list[UserPeer] = []
        self.servers: list[ServerPeer] = []
        self.addresses: set[bytes] = set()  # where grants go
        self.rejected = 0
        self.server_held_mbit_s = 0.0
        self.news: list[str] = []  # for the operator; whoever tells it empties the list
        # Since the policy last saw a slot: who joined or restarted, and what was uploaded that
        # reaches no real task server.
        self.fresh: set[str] = set()
        self.modelled_mbit = 0.0
        self._site, self._anchor = site, anchor
        self._users: dict[str, UserPeer] = {}
        self._servers: dict[str, ServerPeer] = {}
        self._departed: UserPeer | None = None
        self._far: set[str] = set()
        self._delays_s: dict[str, list[float]] = {}
        self._changed = False

    def user(self, name: str) -> UserPeer:
        return self._users[name]

    def take(self, received: Received, now_s: float) -> None:
        """Keep a message, or count it as rejected."""
        report = wire.decode_report(received.payload)
        if report is None:
            self.rejected += 1
        elif isinstance(report, wire.Snapshot):
            self.rejected += not self._take_user(report, received, now_s)
        else:
            self.rejected += not self._take_server(report, received, now_s)

    def _take_user(self, report: wire.Snapshot, received: Received, now_s: float) -> bool:
        position = self._position(report)
        if position is None or not may_speak_as(received.identity, "device", report.name):
            return False
        user = self._users.get(report.name) or UserPeer(report)
        gained = user.growth(report, now_s) if user.is_news(report) else None
        if gained is None or not self._has_room(self._users, report.name):
            return False
        self._users[report.name] = user
        user.add(gained)
        if report.simulated or not self._onboard():
            self.modelled_mbit += gained.sent_mbit
        same_session = report.session == user.report.session
        if not (user.alive and same_session):
            self.fresh.add(user.name)
        known = user.report.tasks_done if same_session else 0
        if report.tasks_done > known and report.delays_s:
            self._note_delays(user.name, report.delays_s[known - report.tasks_done :])
        self._keep(user, report, position, received.peer, now_s)
        return True

    def _note_delays(self, name: str, delays_s: tuple[float, ...]) -> None:
        kept_s = self._delays_s.setdefault(name, [])
        if len(kept_s) < _DELAYS_KEPT // max(1, len(self.users)):
            kept_s += delays_s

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
            peer.old_sessions.append(peer.report.session)
        self._changed |= not peer.alive or address != peer.address
        peer.report, peer.position, peer.address = report, position, address
        peer.heard_s, peer.alive = now_s, True

    def refresh(self, now_s: float) -> None:
        """Drop the silent and take in the new. Call it at the start of each tick."""
        peers: list[Peer[Any]] = [*self._users.values(), *self._servers.values()]
        for peer in peers:
            if peer.alive and now_s - peer.heard_s > SILENT_S:
                peer.alive, self._changed = False, True
        if not self._changed:
            return
        before = self._live_names()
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
        for names, what in ((after - before, "joined"), (before - after, "fell silent")):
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
        taken, self._delays_s = self._delays_s, {}
        return [TaskDelays(time_s=time_s, name=k, delays_s=v) for k, v in taken.items()]

    def start_counting(self) -> None:
        self.modelled_mbit, self._departed = 0.0, None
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
