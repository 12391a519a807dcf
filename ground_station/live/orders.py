"""Asking the agent to hold, resume, return, land or hand over."""

import time
from pathlib import Path

import zmq

from uav_agent.errors import RunError, option
from uav_agent.log import feed_wire as wire
from uav_agent.net.sockets import Socket, connect, send
from uav_agent.records import Action

_PATIENCE_S = wire.ORDER_LIFETIME_S + 1  # so an order given up on can no longer take effect


def _ask[Wanted: wire.Reply](
    socket: Socket, request: wire.Request, kind: type[Wanted]
) -> Wanted | None:
    socket.poll(round(_PATIENCE_S * 1000), zmq.POLLOUT)
    if not send(socket, wire.encode(request)):
        return None
    deadline = time.monotonic() + _PATIENCE_S
    while socket.poll(max(0, round((deadline - time.monotonic()) * 1000))):
        if isinstance(reply := wire.decode_reply(socket.recv()), kind):
            return reply
    return None


def running_session(endpoint: str, keys: Path | None) -> str | None:
    """The session of the feed at `endpoint`, if one answers."""
    with connect(endpoint, keys) as socket:
        ticket = _ask(socket, wire.TicketRequest(), wire.Ticket)
    return ticket.session if ticket else None


def give_order(endpoint: str, keys: Path | None, action: Action) -> str | None:
    """The agent's refusal, or None if it took the order. Nothing is kept to be sent later."""
    with connect(endpoint, keys) as socket:
        if not (ticket := _ask(socket, wire.TicketRequest(), wire.Ticket)):
            raise RunError(
                f"no agent answers at {endpoint}, so the order was not sent; "
                f"check the address, the link, and that {option('keys')} is the operator's folder"
            )
        if not (answer := _ask(socket, wire.Order(action, ticket), wire.Answer)):
            raise RunError(
                "the link failed before the agent answered; it has taken the order or never will"
            )
    return answer.refusal
