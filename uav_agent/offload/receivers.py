"""A GPS receiver, read through gpsd or as NMEA."""

import functools
import operator
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import msgspec
import serial

from uav_agent.errors import InputError
from uav_agent.offload.positions import EarthPosition, Position

_SENTENCE = re.compile(rb"\$([A-Z]{2}(?:GGA|RMC),[^*$]*)\*([0-9A-Fa-f]{2})")
_PLACE = rb"(\d\d)([0-5]\d(?:\.\d+)?),([NS]),(\d{3})([0-5]\d(?:\.\d+)?),([EW])"
# After the time, GGA has the place and then its quality; RMC has a status and then the place.
_FIXES = [re.compile(rb"..GGA,[^,]*,%b,[1-9]," % _PLACE), re.compile(rb"..RMC,[^,]*,A,%b" % _PLACE)]


def parse_nmea(line: bytes) -> EarthPosition | None:
    """The fix in a GGA or RMC sentence with a good checksum."""
    sentence = _SENTENCE.search(line)
    if not sentence or functools.reduce(operator.xor, sentence[1]) != int(sentence[2], 16):
        return None
    for pattern in _FIXES:
        if fix := pattern.match(sentence[1]):
            with suppress(InputError):
                return EarthPosition(_degrees(*fix.group(1, 2, 3)), _degrees(*fix.group(4, 5, 6)))
    return None


def _degrees(whole: bytes, minutes: bytes, side: bytes) -> float:
    return (int(whole) + float(minutes) / 60) * (-1 if side in b"SW" else 1)


class _GpsdFix(msgspec.Struct):
    kind: str = msgspec.field(name="class")
    mode: int
    lat: float
    lon: float


def parse_gpsd(line: bytes) -> EarthPosition | None:
    """The fix in a TPV report of mode 2 or 3."""
    with suppress(ValueError, RecursionError):
        fix = msgspec.json.decode(line, type=_GpsdFix)
        if fix.kind == "TPV" and fix.mode >= 2:
            return EarthPosition(fix.lat, fix.lon)
    return None


class Receiver:
    """Follows a receiver on a thread, reopening it when it is lost. Call it for the last fix."""

    def __init__(
        self, url: str, baud: int, greeting: bytes, parse: Callable[[bytes], Position | None]
    ) -> None:
        self._greeting, self._parse = greeting, parse
        self._fix: Position | None = None
        self._closed = threading.Event()
        try:
            self._port = serial.serial_for_url(url, baud, timeout=1, do_not_open=True)
            self._open()
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read positions from {url}: {error}") from None
        threading.Thread(target=self._follow, name="positions", daemon=True).start()

    @classmethod
    def gpsd(cls, address: str = "127.0.0.1:2947") -> Self:
        url = f"socket://{address}" + ("" if ":" in address else ":2947")
        return cls(url, 9600, b'?WATCH={"enable":true,"json":true};\n', parse_gpsd)

    @classmethod
    def nmea(cls, port: str, baud: int = 9600) -> Self:
        """From a serial port, or from `socket://HOST:PORT`."""
        return cls(port, baud, b"", parse_nmea)

    def __call__(self) -> Position | None:
        return self._fix

    def close(self) -> None:
        self._closed.set()

    def _open(self) -> None:
        self._port.open()
        self._port.write(self._greeting)

    def _follow(self) -> None:
        while not self._closed.is_set():
            try:
                if not self._port.is_open:
                    self._open()
                self._fix = self._parse(self._port.read_until(size=16_384)) or self._fix
            except OSError:
                self._port.close()
                self._closed.wait(1)
        self._port.close()
