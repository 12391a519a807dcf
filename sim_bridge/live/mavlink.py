"""MAVLink links, named by MAVSDK's URLs and spoken with pymavlink's codec.

pymavlink's own `mavutil` is slow to import, picks its dialect from the environment, and blocks
on a full serial port.
"""

import contextlib
import os
import re
import select
import socket
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import serial

# The smallest of pymavlink's dialects that has CURRENT_MODE.
from pymavlink.dialects.v20 import development

from uav_agent.errors import InputError

dialect: Any = development
Message = Any  # pymavlink generates a class for each kind

_EVERY_INTERFACE = "0.0.0.0"
_READS_AT_ONCE = 256  # so that a flood cannot hold up the caller


class Udp(NamedTuple):
    host: str
    port: int
    listens: bool


class Tcp(NamedTuple):
    host: str
    port: int


class Serial(NamedTuple):
    device: str
    baud: int

    @property
    def usable_bytes_s(self) -> int:
        """Four fifths of the line, which a radio at 57,600 baud needs for 20 Hz positions."""
        return self.baud * 8 // 100


def parse_url(url: str) -> Udp | Tcp | Serial:
    if found := re.fullmatch(r"serial://(.+?)(?::([1-9][0-9]{2,6}))?", url):
        return Serial(found[1], int(found[2] or 57_600))
    found = re.fullmatch(r"(udp|udpin|udpout|tcpout)://([A-Za-z0-9.-]*):([0-9]{1,5})", url)
    if found and (port := int(found[3])) <= 65535:
        kind, host = found[1], found[2] or _EVERY_INTERFACE
        if kind == "udpin" or (kind, host) == ("udp", _EVERY_INTERFACE):
            return Udp(host, port, listens=True)
        if port and host != _EVERY_INTERFACE:
            return Tcp(host, port) if kind == "tcpout" else Udp(host, port, listens=False)
    raise InputError(
        f"{url!r} is not a MAVLink URL; write udpin://HOST:PORT, udpout://HOST:PORT, "
        "tcpout://HOST:PORT or serial://DEVICE:BAUD"
    )


class MavLink:
    """One end of a link. It never blocks: like a radio, it loses what it cannot send.

    Send with `link.mav.heartbeat_send(...)` and the like. A `udpin` link answers whoever spoke
    last; give it port 0 for a free port, and read the result from `url`.
    """

    def __init__(self, url: str, system: int = 255, component: int = 190) -> None:
        self.url = url
        self.address = parse_url(url)
        self.mav = dialect.MAVLink(self, system, component)
        self._parser = _new_parser()
        self._peer: tuple[str, int] | None = None
        try:
            self._port = self._open(self.address)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot open {url}: {error}") from None

    def _open(self, address: Udp | Tcp | Serial) -> Any:
        if isinstance(address, Serial):
            return serial.Serial(address.device, address.baud, timeout=0)
        if isinstance(address, Tcp):
            tcp = socket.create_connection(address, timeout=5)
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            tcp.setblocking(False)
            return tcp
        target = socket.gethostbyname(address.host), address.port
        with contextlib.ExitStack() as on_failure:
            udp = on_failure.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            udp.setblocking(False)
            if address.listens:
                udp.bind(target)
                self.url = f"udpin://{address.host}:{udp.getsockname()[1]}"
            else:
                udp.connect(target)  # which also shuts out every other sender
            on_failure.pop_all()
        return udp

    def fileno(self) -> int:
        return int(self._port.fileno())

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            if not (isinstance(self.address, Udp) and self.address.listens):
                os.write(self.fileno(), data)
            elif self._peer:
                self._port.sendto(data, self._peer)

    def read(self) -> Iterator[bytes]:
        """The bytes that have arrived, as they were sent. A lost port or stream raises OSError."""
        if isinstance(self.address, Serial):
            if data := self._port.read(65536):
                yield data
            return
        for _ in range(_READS_AT_ONCE):
            try:
                data, self._peer = self._port.recvfrom(65536)
            except BlockingIOError:
                return
            except ConnectionRefusedError:  # nobody was listening to an earlier write
                continue
            if not data and isinstance(self.address, Tcp):
                raise ConnectionError(f"{self.url} has hung up")
            yield data

    def whole_messages(self) -> Iterator[bytes]:
        """Like `read`, but never cut inside a message, so that each piece can be a datagram."""
        for data in self.read():
            if isinstance(self.address, Udp):
                yield data
            else:  # messages from other dialects pass too
                parsed = self._parser.parse_buffer(data) or ()
                yield from (bytes(m.get_msgbuf()) for m in parsed if m.get_type() != "BAD_DATA")

    def receive(self, timeout_s: float = 0.0) -> list[Message]:
        """The sound messages that have arrived, after waiting up to `timeout_s` for bytes."""
        if timeout_s > 0:
            select.select([self], [], [], timeout_s)
        return [message for data in self.read() for message in self.decode(data)]

    def decode(self, data: bytes) -> list[Message]:
        if isinstance(self.address, Udp) and self._parser.buf_len():
            self._parser = _new_parser()  # a cut datagram must not swallow the next one
        return [m for m in self._parser.parse_buffer(data) or () if m.get_msgId() >= 0]

    def close(self) -> None:
        self._port.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def pack_parameter(value: float) -> tuple[float, int]:
    """The value and MAV_PARAM_TYPE to send. An integer's bytes are copied into the float."""
    if isinstance(value, int):
        return struct.unpack("<f", struct.pack("<i", value))[0], 6
    return value, 9


def unpack_parameter(value: float, kind: int) -> float:
    return int(struct.unpack("<i", struct.pack("<f", value))[0]) if kind == 6 else value


def _new_parser() -> Any:
    parser = dialect.MAVLink(None)
    parser.robust_parsing = True
    return parser
