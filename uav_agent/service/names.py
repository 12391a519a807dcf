"""Telling a peer that has restarted from a second peer with the same name."""

from dataclasses import dataclass
from typing import Any

from uav_agent.net import wire
from uav_agent.service.peers import SILENT_S, Peer

_PROOF_S = 0.5  # a holder that still reports this long after its rival began has not restarted


@dataclass
class _Rival:
    first_s: float
    last_s: float
    refused: bool = False


class Rivals:
    """A name stays with its holder for as long as that reports."""

    def __init__(self, news: list[str]) -> None:
        self.refused_reports = 0
        self.refusals: dict[bytes, wire.Refusal] = {}  # by address; whoever sends them empties it
        self._news = news
        self._rivals: dict[bytes, _Rival] = {}

    def holds_off(
        self, holder: Peer[Any], report: wire.Report, address: bytes, now_s: float
    ) -> bool:
        """Whether the report comes from another sender, while the name's holder is still there."""
        same = report.session == holder.report.session or address == holder.address
        if same or not holder.alive or now_s - holder.heard_s > wire.NAME_KEPT_S:
            return False
        if address not in self._rivals and len(self._rivals) >= wire.MAX_DEVICES:
            self.refused_reports += 1
            return True
        rival = self._rivals.setdefault(address, _Rival(now_s, now_s))
        rival.last_s = now_s
        if holder.heard_s - rival.first_s >= _PROOF_S:
            self._refuse(rival, report, address)
        return True

    def _refuse(self, rival: _Rival, report: wire.Report, address: bytes) -> None:
        kind = "device" if isinstance(report, wire.Snapshot) else "server"
        self.refused_reports += 1
        if not rival.refused:
            rival.refused = True
            self._news.append(f"a second {kind} named {report.name} is refused")
        if report.takes_refusals:
            cause = f"another {kind} is already named {report.name!r}; each needs its own name"
            self.refusals[address] = wire.Refusal(cause)

    def forget_silent(self, now_s: float) -> None:
        self._rivals = {k: r for k, r in self._rivals.items() if now_s - r.last_s <= SILENT_S}
