"""ZeroMQ sockets that are bounded, never block, and need keys anywhere but on loopback."""

import ipaddress
import math
import re
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import zmq
from zmq.utils import z85

from uav_agent.errors import InputError, command, option
from uav_agent.net.keys import Identity as Identity
from uav_agent.net.keys import Role, read_own_key, read_trusted, trusted_version

DEVICES_ENDPOINT = "tcp://127.0.0.1:5601"
FEED_ENDPOINT = "tcp://127.0.0.1:5602"
FLEET_FEED_ENDPOINT = "tcp://127.0.0.1:5603"
TASKS_ENDPOINT = "tcp://127.0.0.1:5604"
PAGE_PORT = 8600

Socket = zmq.Socket[bytes]

# Plain integers: combining pyzmq's enums costs more than sending a message.
_NOW = int(zmq.DONTWAIT)
_MORE = int(zmq.DONTWAIT | zmq.SNDMORE)
_EVENTS, _READABLE, _WRITABLE = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.POLLOUT)
_INBOX_BYTES = 2**25  # for each peer; past it TCP holds the sender back
_CURVE_OVERHEAD_BYTES = 512  # also room for the handshake, which the size limit covers too


class Received(NamedTuple):
    peer: bytes
    identity: Identity | None  # None on loopback without keys
    payload: bytes  # empty if the message was not one frame within the size limit


class Listener:
    """A bound ROUTER that admits the keys of `roles`, and queues `queue` messages for a peer."""

    def __init__(
        self,
        endpoint: str,
        keys: Path | None,
        roles: Collection[Role],
        max_bytes: int,
        queue: int = 256,
    ) -> None:
        address = _checked(endpoint, keys)
        self._max_bytes = max_bytes
        self._discarding = False
        self._gate = _Gate(keys, roles) if keys else None
        self._context = self._gate.context if self._gate else zmq.Context()
        self.socket = _open(self._context, zmq.ROUTER, address, max_bytes, queue)
        self.socket.backlog = 1024
        # With a domain set, libzmq refuses ZMTP 1.0, which a web page's POST can imitate.
        self.socket.zap_domain = b"uavmec"
        if keys:
            self.socket.curve_server = True
            self.socket.curve_secretkey = read_own_key(keys).secret_key.encode()
        try:
            self.socket.bind(address)
        except zmq.ZMQError as error:
            self.close()
            raise InputError(
                f"cannot listen on {endpoint}: {zmq.strerror(error.errno or 0)}"
            ) from None
        self.endpoint = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def receive(self) -> Received | None:
        """The next message, if one is waiting. Peers take turns."""
        try:
            first = self.socket.recv(_NOW, copy=False)
        except zmq.Again:
            return None
        if self._discarding:  # one frame a call, so that no message can hold the caller up
            self._discarding = first.more
            return Received(b"", None, b"")
        frame = self.socket.recv(_NOW, copy=False)
        self._discarding = frame.more
        identity = self._gate.admitted[str(frame.get("User-Id"))] if self._gate else None
        fits = not frame.more and len(frame) <= self._max_bytes
        return Received(first.bytes, identity, frame.bytes if fits else b"")

    def send(self, peer: bytes, payload: bytes) -> None:
        """Queue a message. It is dropped if the peer is gone or its queue is full."""
        self.socket.send(peer, _MORE)
        self.socket.send(payload, _NOW, copy=False)  # pyzmq still copies small ones

    def close(self, linger_s: float = 0.2) -> None:
        self.socket.close(linger=round(linger_s * 1000))
        self._context.term()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Gate:
    """Answers libzmq's question of whether to admit a key (ZAP, RFC 27), on its own thread."""

    def __init__(self, keys: Path, roles: Collection[Role]) -> None:
        self._keys, self._roles = keys, roles
        self._trusted, self._version = read_trusted(keys), 0
        self.admitted: dict[str, Identity] = {}
        self.context: zmq.Context[Socket] = zmq.Context()
        handler = self.context.socket(zmq.REP)
        handler.linger = 0
        handler.bind("inproc://zeromq.zap.01")
        threading.Thread(target=self._serve, args=[handler], name="keys", daemon=True).start()

    def _serve(self, handler: Socket) -> None:
        with handler, suppress(zmq.ContextTerminated):
            while True:
                version, request, *_, public = handler.recv_multipart()
                key = z85.encode(public)
                # After a 400 a peer never tries again, even once its key has been added.
                status = b"200" if self._admit(key.decode()) else b"300"
                handler.send_multipart([version, request, status, b"", key, b""])

    def _admit(self, key: str) -> bool:
        # A file that is being copied in leaves the last list in force.
        with suppress(InputError, OSError):
            if (version := trusted_version(self._keys)) != self._version:
                self._trusted, self._version = read_trusted(self._keys), version
        identity = self._trusted.get(key)
        if identity is None or identity.role not in self._roles:
            return False
        self.admitted[key] = identity
        return True


def connect(
    endpoint: str,
    keys: Path | None,
    max_bytes: int = 2**23,
    queue: int = 64,
    context: zmq.Context[Socket] | None = None,
) -> Socket:
    """A DEALER that keeps reconnecting. It is writable only while it is connected and admitted."""
    address = _checked(endpoint, keys)
    own = read_own_key(keys) if keys else None
    socket = _open(context or zmq.Context.instance(), zmq.DEALER, address, max_bytes, queue)
    socket.immediate = True  # nothing is kept for a later connection, when it would be stale
    socket.connect_timeout = 1500
    socket.reconnect_ivl = 100
    if own:
        socket.curve_serverkey = own.drone_public_key.encode()
        socket.curve_publickey = own.public_key.encode()
        socket.curve_secretkey = own.secret_key.encode()
    try:
        socket.connect(address)
    except zmq.ZMQError:
        socket.close()
        raise InputError(f"cannot connect to {endpoint}: it must name one host and port") from None
    return socket


def send(socket: Socket, payload: bytes) -> bool:
    """Queue a message on a DEALER, unless it is unconnected or its queue is full."""
    try:
        socket.send(payload, _NOW)
    except zmq.Again:
        return False
    return True


def receive(socket: Socket) -> bytes | None:
    """The next frame on a DEALER, if one is waiting."""
    try:
        return socket.recv(_NOW)
    except zmq.Again:
        return None


def writable(socket: Socket) -> bool:
    return bool(socket.getsockopt(_EVENTS) & _WRITABLE)  # type: ignore[operator]


def wait(sources: Iterable[Socket | int], timeout_s: float) -> set[object]:
    """The sockets and file descriptors that are readable, as soon as one is."""
    timeout_ms = math.ceil(max(timeout_s, 0) * 1000)
    return {source for source, _ in zmq.zmq_poll([(s, _READABLE) for s in sources], timeout_ms)}


def tasks_beside(agent: str) -> str:
    """The task server's default endpoint on the agent's host."""
    return f"{agent.rpartition(':')[0]}:{TASKS_ENDPOINT.rpartition(':')[2]}"


def _open(
    context: zmq.Context[Socket], kind: int, address: str, max_bytes: int, queue: int
) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.ipv6 = "[" in address
    socket.maxmsgsize = max_bytes + _CURVE_OVERHEAD_BYTES
    socket.sndhwm = queue
    socket.rcvhwm = min(queue, 1 + _INBOX_BYTES // max_bytes)
    socket.handshake_ivl = 4000
    # TCP finds dead links. ZeroMQ's own heartbeat can abort the process when a queue is full
    # (github.com/zeromq/libzmq/issues/4767).
    socket.tcp_keepalive = socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = 1
    socket.tcp_maxrt = 4000
    return socket


def _checked(endpoint: str, keys: Path | None) -> str:
    """The address for ZeroMQ, once it is known to be well formed and private or keyed."""
    match = re.fullmatch(r"(?:tcp://)?([^/\s;]+):(\d{1,5}|\*)", endpoint)
    if not match or (match[2] != "*" and int(match[2]) > 65535):
        raise InputError(f"{endpoint!r} is not an endpoint, such as {DEVICES_ENDPOINT}")
    host = "127.0.0.1" if match[1] == "localhost" else match[1]
    if keys is None and not _is_loopback(host):
        raise InputError(
            f"{endpoint} is not on loopback, so it needs keys: "
            f"make them with {command('keys')}, and give this party's folder as {option('keys')}"
        )
    return f"tcp://{host}:{match[2]}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
