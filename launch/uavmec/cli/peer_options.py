"""The options that `device` and `server` share: where the peer is, and where the drone is."""

import re
from typing import TYPE_CHECKING, Annotated

from typer import Option

from uav_agent.errors import InputError

if TYPE_CHECKING:
    from uav_agent.offload.positions import Locator

_PANEL = "Position (give one)"

PeerName = Annotated[
    str | None, Option(help="Its name in logs.", show_default="its key's, or a new one")
]
Agent = Annotated[str, Option(metavar="ENDPOINT", help="The agent's endpoint for devices.")]
Tasks = Annotated[
    str | None,
    Option(
        metavar="ENDPOINT",
        help="The onboard task server's endpoint.",
        show_default="port 5604 of the agent's host",
    ),
]
At = Annotated[
    str | None,
    Option(metavar="X,Y", help="Metres east and north of the corner.", rich_help_panel=_PANEL),
]
LatLon = Annotated[
    str | None, Option(metavar="LAT,LON", help="Decimal degrees.", rich_help_panel=_PANEL)
]
Gpsd = Annotated[
    str | None, Option(metavar="HOST[:PORT]", help="Follow gpsd.", rich_help_panel=_PANEL)
]
Nmea = Annotated[
    str | None,
    Option(
        metavar="PORT[:BAUD]",
        help="Follow NMEA from a serial port (9600 baud) or socket://HOST:PORT.",
        rich_help_panel=_PANEL,
    ),
]


def locator(at: str | None, lat_lon: str | None, gpsd: str | None, nmea: str | None) -> "Locator":
    from uav_agent.offload import EarthPosition, Receiver, SitePosition

    match at, lat_lon, gpsd, nmea:
        case str(text), None, None, None:
            if re.fullmatch(r"\s*-?\d{1,2}\.\d{5,}\s*,\s*-?\d{1,3}\.\d{5,}\s*", text):
                raise InputError(f"--at takes metres; for degrees, give --lat-lon {text}")
            return SitePosition(*_pair("--at", text))
        case None, str(text), None, None:
            return EarthPosition(*_pair("--lat-lon", text))
        case None, None, str(address), None:
            return Receiver.gpsd(address)
        case None, None, None, str(text):
            port, _, baud = text.rpartition(":")
            if "://" in text or not (port and baud.isdecimal()):
                return Receiver.nmea(text)
            return Receiver.nmea(port, int(baud))
    raise InputError("give its position by one of --at, --lat-lon, --gpsd and --nmea")


def _pair(option: str, text: str) -> tuple[float, float]:
    try:
        first, second = map(float, text.split(","))
    except ValueError:
        raise InputError(f"{option} takes two numbers, as in 47.5,8.25, not {text!r}") from None
    return first, second
