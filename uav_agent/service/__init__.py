"""What the drone does for the devices, once it is in place."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from uav_agent.flight.state import Guidance
from uav_agent.flight.vehicle import Vehicle
from uav_agent.records import Record
from uav_agent.service.roster import Roster

Publish = Callable[[Record], None]


class Allocation(NamedTuple):
    """The part of a grant that the service decides."""

    user: str | None = None
    rate_mbit_s: float = 0.0
    matching: dict[str, str] | None = None
    hops_mbit_s: dict[str, tuple[float, float]] | None = None


class Service(Protocol):
    """Both are called in every tick. `slot` is None before and after the service."""

    def guide(self, roster: Roster, vehicle: Vehicle, slot: int | None) -> Guidance:
        """Where to fly. The setpoint waits for this, so nothing else belongs here."""

    def allocate(
        self, roster: Roster, vehicle: Vehicle, slot: int | None, publish: Publish
    ) -> Allocation:
        """Whom to serve, once the setpoint is away."""
