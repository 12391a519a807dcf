"""The messages between a feed and its stations: one MessagePack map in each ZeroMQ frame."""

import msgspec

from uav_agent.log.entries import Entry, Sequence, Session
from uav_agent.net.wire import lenient
from uav_agent.records import Action

MAX_REQUEST_BYTES = 1024
ORDER_LIFETIME_S = 2.0


class Pull(msgspec.Struct, frozen=True, tag="pull/1"):
    """Ask for the entries from `sequence` on, or from the start if the session is another."""

    session: Session
    sequence: Sequence


class EntryBatch(msgspec.Struct, frozen=True, tag="batch/1"):
    entries: list[Entry]
    more: bool


class TicketRequest(msgspec.Struct, frozen=True, tag="hello/1"):
    """Ask for a ticket."""


class Ticket(msgspec.Struct, frozen=True, tag="ticket/1"):
    """The feed's own time. An order quotes it, so one that a bad link held back is refused."""

    session: Session
    clock_s: float


class Order(msgspec.Struct, frozen=True, tag="order/1"):
    action: Action
    ticket: Ticket


class Answer(msgspec.Struct, frozen=True, tag="answer/1"):
    refusal: str | None


Request = Pull | TicketRequest | Order
Reply = EntryBatch | Ticket | Answer

encode = msgspec.msgpack.Encoder().encode
decode_request = lenient(msgspec.msgpack.Decoder[Request](Request))
decode_reply = lenient(msgspec.msgpack.Decoder[Reply](Reply))
