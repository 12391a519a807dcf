"""The messages between the agent and the devices: one MessagePack map in each ZeroMQ frame.

Every map has a `type` that ends in the protocol's version. Unknown keys are ignored.
"""

from collections.abc import Callable
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.msgpack import Decoder

from uav_agent.site import Anchor, Latitude, Longitude

MAX_DEVICES = 500
MAX_MESSAGE_BYTES = 16_384
NAME_KEPT_S = 1.0  # a name is its holder's until that has been silent for so long
MAX_DELAYS = 1024  # in one snapshot

Name = Annotated[str, Meta(min_length=1, max_length=64, pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Slots = Annotated[int, Meta(ge=0, le=2**32)]
Metres = Annotated[float, Meta(ge=-1e5, le=1e5)]
Backlog = Annotated[float, Meta(ge=0, le=1e5)]
Rate = Annotated[float, Meta(ge=0, le=1e9)]
Total = Annotated[float, Meta(ge=0, le=1e12)]


class Report(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A full snapshot of its sender, so that losing one loses nothing (rule 8)."""

    name: Name
    session: Name  # new whenever the sender starts, which is when its counters were zero
    sequence: Count  # rises with each report of a session
    # The position, in the site's frame or on the Earth.
    x_m: Metres | None = None
    y_m: Metres | None = None
    latitude_deg: Latitude | None = None
    longitude_deg: Longitude | None = None
    backlog_mbit: Backlog = 0.0  # in a relay mission, a user's backlog is its task
    simulated: bool = False
    takes_refusals: bool = False  # a sender that does not say so is sent nothing but grants


class Snapshot(Report, frozen=True, kw_only=True, tag="snapshot/1"):
    """A user's report. It sends one for each slot, shortly before the slot begins."""

    slot: Count = 0  # the grants of all earlier slots have been used
    offered_mbit: Total = 0.0  # all that its application gave it, dropped or not
    dropped_mbit: Total = 0.0
    sent_mbit: Total = 0.0
    held_mbit_s: Total = 0.0  # the time integral of its backlog
    tasks_done: Count = 0
    # The delays of the last of those tasks, oldest first, on the device's own clock.
    delays_s: Annotated[tuple[Total, ...], Meta(max_length=MAX_DELAYS)] = ()
    tasks_failed: Count = 0  # taken into its buffer, and ended with no result
    leaving: bool = False  # this is the session's last report

    @property
    def was_served(self) -> bool:
        """In a session's first report to an agent: whether another agent has served it."""
        return self.sent_mbit > 0


class ServerSnapshot(Report, frozen=True, kw_only=True, tag="server/1"):
    """A task server's report. The onboard one has no position and no capacity."""

    onboard: bool = False
    capacity_mbit_s: Annotated[float, Meta(ge=1e-6, le=1e6)] | None = None


class Grant(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag="grant/1"):
    """The agent's decision for one slot, sent to every peer that has reported lately."""

    slot: Slots
    user: str | None = None  # who may upload; None serves nobody
    rate_mbit_s: Rate = 0.0  # that user's link, by the channel model
    slot_s: Annotated[float, Meta(ge=1e-3, le=60)]  # a slot's length on the vehicle's clock
    time_s: Total  # the vehicle's clock at the slot's start
    slots_left: Slots  # with this one; 0 says that the service is over
    anchor: Anchor
    # Relay mission: each user's server. Sent when it changes, and once a second.
    matching: dict[str, str] | None = None
    # With it: each user's rates to the drone and from there to its server, by the channel model.
    hops_mbit_s: dict[str, tuple[Rate, Rate]] | None = None


class Refusal(msgspec.Struct, frozen=True, tag="refusal/1"):
    """The answer to each report of a peer that will get no grants."""

    cause: Annotated[str, Meta(max_length=500)]


def lenient[T](decoder: Decoder[T]) -> Callable[[bytes], T | None]:
    """Its `decode`, with None for whatever malformed bytes a peer sends."""

    def decode(payload: bytes) -> T | None:
        try:
            return decoder.decode(payload)
        except ValueError, RecursionError:
            return None

    return decode


encode = msgspec.msgpack.Encoder().encode
decode_report = lenient(Decoder[Snapshot | ServerSnapshot](Snapshot | ServerSnapshot))
decode_grant = lenient(Decoder(Grant))
decode_refusal = lenient(Decoder(Refusal))
