"""PX4's own fence: the second guard, behind the limiter."""

import math
from typing import Any, NamedTuple

from mavsdk.plugins.geofence import FenceType, GeofenceData, GeofenceError, Point, Polygon

from uav_agent.autopilot.link import Link
from uav_agent.site import Anchor, Site, Vector

_SAME_FENCE_M = 60.0  # ours from an earlier flight differs only by where home was


class Box(NamedTuple):
    west_m: float
    south_m: float
    east_m: float
    north_m: float

    def holds(self, point: Vector) -> bool:
        return self.west_m < point.x < self.east_m and self.south_m < point.y < self.north_m

    def corners(self) -> list[tuple[float, float]]:
        west, south, east, north = self
        return [(west, south), (east, south), (east, north), (west, north)]


def fence_for(site: Site, home: Vector, offboard_loss_s: float) -> Box:
    """Around the margin and home, with room for the flight that follows the agent's death."""
    speed = site.max_speed_m_s
    coast_m = speed * (offboard_loss_s + 1) + speed**2 / (2 * site.braking_m_s2)
    low, high = -site.margin_m, site.size_m + site.margin_m
    return Box(
        math.floor(min(low, home.x) - coast_m),
        math.floor(min(low, home.y) - coast_m),
        math.ceil(max(high, home.x) + coast_m),
        math.ceil(max(high, home.y) + coast_m),
    )


def _matches(polygon: Any, box: Box, anchor: Anchor, within_m: float) -> bool:
    points = [anchor.to_site(p.latitude_deg, p.longitude_deg)[:2] for p in polygon.points]
    pairs = zip(points, box.corners(), strict=False)
    return len(points) == 4 and all(math.dist(a, b) < within_m for a, b in pairs)


def install(link: Link, box: Box, anchor: Anchor, *, replace: bool, upload: bool) -> str | None:
    """Put the fence on the autopilot, keeping its exclusion zones. Gives what went wrong."""
    try:
        present = link.geofence.download_geofence()
        polygons, circles = (
            [zone for zone in zones if zone.fence_type == FenceType.EXCLUSION]
            for zones in (present.polygons, present.circles)
        )
        ours = sum(_matches(zone, box, anchor, _SAME_FENCE_M) for zone in present.polygons)
        others = len(present.polygons) + len(present.circles) - len(polygons) - len(circles) - ours
        if others > 0 and not replace:
            return "the autopilot holds another inclusion fence"
        if not upload:
            return None
        corners = [Point(*anchor.to_earth(*corner)) for corner in box.corners()]
        polygons.append(Polygon(corners, FenceType.INCLUSION))
        link.geofence.upload_geofence(GeofenceData(polygons, circles))
        stored = link.geofence.download_geofence().polygons
    except GeofenceError as error:
        return f"the transfer failed ({error.result.name.lower()})"
    return (
        None if any(_matches(zone, box, anchor, 1) for zone in stored) else "it did not read back"
    )
