"""What a flight needs of a mission's simulated devices."""

from typing import Any, NamedTuple, Protocol

from uav_agent.net.wire import Report
from uav_agent.site import Vector

Draft = tuple[type[Report], dict[str, Any]]  # a report, without its session and sequence


class Motion(NamedTuple):
    """The drone at the start of a slot."""

    position_m: Vector
    velocity_m_s: Vector


class SimulatedDevices(Protocol):
    names: list[str]

    def drafts(self, slot: int) -> list[Draft]:
        """What the devices report, when `slot` is next."""

    def play(self, user: str | None, start: Motion, end: Motion) -> None: ...

    def account(self) -> tuple[list[float], dict[str, float]]:
        """Each user's backlog, and the metrics so far."""


def device_names(kind: str, count: int) -> list[str]:
    return [f"{kind}-{number:03}" for number in range(1, count + 1)]
