"""The site: a place on the Earth, what stands on it, and the limits of flight over it."""

import math
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

Latitude = Annotated[float, Meta(ge=-85, le=85)]
Longitude = Annotated[float, Meta(ge=-180, le=180)]

MIN_SIZE_M, MAX_SIZE_M = 10, 5000

_EQUATOR_RADIUS_M = 6_378_137.0  # WGS 84
_ECCENTRICITY_SQUARED = 6.69437999014e-3


class Vector(NamedTuple):
    """East, north and up."""

    x: float
    y: float
    z: float


Point = tuple[float, float]  # east and north, in the site's frame
Ring = tuple[Point, ...]  # a closed outline, whose first point is not repeated


class Building(msgspec.Struct, frozen=True, array_like=True):
    height_m: float
    outline_m: Ring
    courtyards_m: tuple[Ring, ...] = ()

    @property
    def rings_m(self) -> list[Ring]:
        """For drawing: the outline anticlockwise, then each courtyard clockwise."""
        return [_turned(self.outline_m, 1), *(_turned(ring, -1) for ring in self.courtyards_m)]


def _turned(ring: Ring, sense: int) -> Ring:
    sides = zip(ring, (*ring[1:], ring[0]), strict=True)
    return (
        ring if sense * sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in sides) > 0 else ring[::-1]
    )


class SiteMap(msgspec.Struct, frozen=True, forbid_unknown_fields=True, cache_hash=True):
    """What was read from `site.area` and `site.buildings`. It travels with the scenario."""

    boundary_m: Ring | None = None  # None where the site is a square
    zones_m: tuple[Ring, ...] = ()  # no-fly zones; a circle is a polygon around it
    home_m: Point | None = None
    buildings: tuple[Building, ...] = ()  # those on or near the site
    home_amsl_m: float | None = None  # if the file gives it


class Site(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[site]` table of a scenario."""

    size_m: Annotated[
        float, Meta(ge=MIN_SIZE_M, le=MAX_SIZE_M, description="Side of the square")
    ] = 400.0
    altitude_m: Annotated[
        float, Meta(ge=2, le=1000, description="Height of service, or of take-off in a relay")
    ] = 30.0
    margin_m: Annotated[
        float, Meta(ge=2, le=500, description="How far outside the square it may go")
    ] = 20.0
    max_speed_m_s: Annotated[
        float, Meta(ge=0.5, le=100, description="The greatest horizontal speed; 20 at most to fly")
    ] = 10.0
    braking_m_s2: Annotated[
        float, Meta(ge=0.3, le=8, description="The deceleration that it can rely on")
    ] = 2.0
    floor_m: Annotated[float, Meta(ge=2, le=1000, description="The least height in service")] = 10.0
    ceiling_m: Annotated[float, Meta(ge=2, le=1000, description="The greatest height")] = 120.0
    free_altitude: Annotated[
        bool, Meta(description="The policy chooses the height, from `floor_m` to `ceiling_m`")
    ] = False
    building_clearance_m: Annotated[
        float, Meta(ge=1, le=200, description="The least distance to a roof or a wall")
    ] = 5.0
    latitude_deg: Annotated[Latitude | None, Meta(description="Anchor: south-west corner")] = None
    longitude_deg: Annotated[Longitude | None, Meta(description="Anchor: south-west corner")] = None
    ground_amsl_m: Annotated[
        Annotated[float, Meta(ge=-450, le=7000)] | None,
        Meta(description="Anchor: the ground's height above mean sea level"),
    ] = None
    area: Annotated[
        str | None,
        Meta(description="A plan, GeoJSON or KML file: the boundary, no-fly zones and home"),
    ] = None
    buildings: Annotated[
        str | None, Meta(description="A GeoJSON file of footprints, with OpenStreetMap's tags")
    ] = None
    building_height_m: Annotated[
        Annotated[float, Meta(ge=1, le=1000)] | None,
        Meta(description="For buildings that give neither `height` nor `building:levels`"),
    ] = None
    map: SiteMap = SiteMap()

    def __post_init__(self) -> None:
        if self.floor_m > self.ceiling_m:
            raise ValueError("floor_m is above ceiling_m")
        given = {v is None for v in (self.latitude_deg, self.longitude_deg, self.ground_amsl_m)}
        if len(given) > 1 and not self.area:
            raise ValueError("an anchor needs all of latitude_deg, longitude_deg and ground_amsl_m")

    @property
    def height_limits(self) -> str:
        return f"site.floor_m and site.ceiling_m allow {self.floor_m:g} to {self.ceiling_m:g} m"

    @property
    def service_heights_m(self) -> tuple[float, float]:
        """The least and the greatest height of a serving drone."""
        return (self.floor_m, self.ceiling_m) if self.free_altitude else (self.altitude_m,) * 2

    @property
    def edge_m(self) -> Ring:
        """The drawn boundary, or the square without its margin."""
        side = self.size_m
        return self.map.boundary_m or ((0.0, 0.0), (side, 0.0), (side, side), (0.0, side))

    @property
    def start_m(self) -> Vector:
        """Where the service begins: over home, or over the centre of a square."""
        return Vector(*self.map.home_m or (self.size_m / 2, self.size_m / 2), self.altitude_m)

    def allowed_height_m(self, height_m: float) -> float:
        return min(max(height_m, self.floor_m), self.ceiling_m)

    def at_allowed_altitude(self) -> Site:
        return msgspec.structs.replace(self, altitude_m=self.allowed_height_m(self.altitude_m))

    @property
    def anchored_by(self) -> str:
        return self.area or "site.latitude_deg and site.longitude_deg"

    @property
    def anchor(self) -> Anchor | None:
        if self.latitude_deg is None or self.longitude_deg is None or self.ground_amsl_m is None:
            return None
        return Anchor(self.latitude_deg, self.longitude_deg, self.ground_amsl_m)


class Anchor(msgspec.Struct, frozen=True):
    """The site's south-west corner. Its frame is the plane of metres east and north of it."""

    latitude_deg: float
    longitude_deg: float
    ground_amsl_m: float

    def to_site(self, latitude_deg: float, longitude_deg: float, amsl_m: float = 0.0) -> Vector:
        east_m, north_m = self._metres_per_degree()
        return Vector(
            math.remainder(longitude_deg - self.longitude_deg, 360) * east_m,
            (latitude_deg - self.latitude_deg) * north_m,
            amsl_m - self.ground_amsl_m,
        )

    def to_earth(self, x_m: float, y_m: float) -> tuple[float, float]:
        """Latitude and longitude of a point of the site."""
        east_m, north_m = self._metres_per_degree()
        longitude_deg = math.remainder(self.longitude_deg + x_m / east_m, 360)
        return self.latitude_deg + y_m / north_m, longitude_deg

    def _metres_per_degree(self) -> tuple[float, float]:
        latitude = math.radians(self.latitude_deg)
        w = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
        radius_m = math.radians(_EQUATOR_RADIUS_M) / math.sqrt(w)
        return radius_m * math.cos(latitude), radius_m * (1 - _ECCENTRICITY_SQUARED) / w
