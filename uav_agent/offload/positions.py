"""Where a device is: a fixed place, or whatever a function gives."""

from collections.abc import Callable
from typing import TypedDict

import msgspec

from uav_agent.errors import InputError
from uav_agent.site import Latitude, Longitude


class SitePosition(msgspec.Struct, frozen=True):
    """Metres east and north of the site's south-west corner."""

    x_m: float
    y_m: float

    def __post_init__(self) -> None:
        if not (abs(self.x_m) <= 1e5 and abs(self.y_m) <= 1e5):
            raise InputError(f"{self.x_m}, {self.y_m} is not within 100 km of the site's corner")


class EarthPosition(msgspec.Struct, frozen=True):
    latitude_deg: Latitude
    longitude_deg: Longitude

    def __post_init__(self) -> None:
        if not (abs(self.latitude_deg) <= 85 and abs(self.longitude_deg) <= 180):
            raise InputError(
                f"{self.latitude_deg}, {self.longitude_deg} is not a latitude (within 85°) "
                "and then a longitude"
            )


Position = SitePosition | EarthPosition
Locator = Position | Callable[[], Position | None]


class PositionFields(TypedDict, total=False):
    x_m: float
    y_m: float
    latitude_deg: float
    longitude_deg: float


def locate(locator: Locator) -> PositionFields | None:
    """The present position as the fields of a report."""
    position = locator() if callable(locator) else locator
    if isinstance(position, SitePosition):
        return {"x_m": float(position.x_m), "y_m": float(position.y_m)}
    if isinstance(position, EarthPosition):
        latitude_deg, longitude_deg = map(float, msgspec.structs.astuple(position))
        return {"latitude_deg": latitude_deg, "longitude_deg": longitude_deg}
    if position is not None:
        raise InputError(f"a position is a SitePosition or an EarthPosition, not {position!r}")
    return None
