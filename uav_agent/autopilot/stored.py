"""The checks of what earlier users left on the autopilot: fences, no-fly zones and rally points."""

import math

from uav_agent.autopilot import fence
from uav_agent.autopilot.check import Check, Permissions
from uav_agent.autopilot.link import Link, TransferError
from uav_agent.autopilot.zones import Box, StoredZone, zones_of
from uav_agent.errors import option
from uav_agent.flight.obstacles import Shape
from uav_agent.site import Anchor, Point, Site, Vector

_RALLY_POINT = 5100
_RALLY_AT_HOME_M = 10.0  # PX4 never returns to one that is nearer to home than this
_TRANSFER_CURE = (
    "check the link, and that the autopilot has its SD card and room for four more fence corners"
)


def bearing(point: Point, home: Vector) -> str:
    east_m, north_m = point[0] - home.x, point[1] - home.y
    return (
        f"{abs(east_m):,.0f} m {'east' if east_m >= 0 else 'west'} and "
        f"{abs(north_m):,.0f} m {'north' if north_m >= 0 else 'south'} of home"
    )


def check_rally_points(link: Link, area: Shape, home: Vector, anchor: Anchor) -> Check:
    """Return goes to the nearest of home and the rally points, whatever fence is in the way."""
    try:
        items = link.download_rally_points()
    except TransferError as error:
        return Check("rally points", False, str(error), _TRANSFER_CURE)
    rivals = [
        point
        for point in (item.place(anchor) for item in items if item.command == _RALLY_POINT)
        if math.dist(point, home[:2]) > _RALLY_AT_HOME_M
        if any(math.dist(c, point) < math.dist(c, home[:2]) for c in area.exterior.coords)
    ]
    found = "none is nearer than home" if items else "none"
    if rivals:
        found = f"Return can go to the one {bearing(rivals[0], home)}"
    return Check("rally points", not rivals, found, "delete it in QGroundControl's Plan view")


def check_fence(
    link: Link, site: Site, area: Shape, box: Box, home: Vector, anchor: Anchor, may: Permissions
) -> list[Check]:
    """Whether the stored fence leaves `area` free. If so, and if it may, it adds the site's."""
    try:
        stored = link.download_fence()
        theirs = fence.operators(stored)
        in_the_way = [zone for zone in zones_of(theirs, anchor) if not zone.allows_all(area)]
        aside = [zone for zone in in_the_way if zone.includes]
        no_fly = _check_no_fly([zone for zone in in_the_way if not zone.includes], home)
        passed = not aside or may.set_parameters
        if may.upload_fence and passed and no_fly.passed:
            ours = fence.our_zones(site, box, theirs)
            fence.store(link, fence.with_ours(theirs, aside, ours, anchor))
            found = f"{box.east_m - box.west_m:.0f} by {box.north_m - box.south_m:.0f} m"
            found += f" with {len(ours) - 1} excluded, uploaded" if ours[1:] else ", uploaded"
        else:
            found = "the agent uploads it before it flies"
            if theirs != stored and may.tidy_fence:
                fence.store(link, theirs)
            elif theirs != stored:
                found += ", in place of the one that an earlier flight left"
    except TransferError as error:
        return [Check("fence", False, str(error), _TRANSFER_CURE)]
    if not passed:
        left_out = "part of the site or its margin" if aside[0].allows(home[:2]) else "home"
        found = f"the autopilot holds another inclusion fence, which leaves out {left_out}"
    elif aside:
        found += "; the autopilot's own, smaller fence is set aside for the flight"
    cure = (
        "fit the site inside it, change it in QGroundControl, or pass "
        f"{option('set_parameters', True)} to set it aside for the flight"
    )
    return [no_fly, Check("fence", passed, found, cure)]


def _check_no_fly(zones: list[StoredZone], home: Vector) -> Check:
    """The limiter knows only the site, Return flies straight, and PX4 acts after the crossing."""
    found = "none in the way"
    if any(not zone.allows(home[:2]) for zone in zones):
        found = "home is inside an exclusion zone, which PX4 then ignores"
    elif zones:
        found = (
            f"an exclusion zone {bearing(zones[0].points[0], home)} reaches into the site, its "
            "margin or the way home"
        )
    cure = (
        "draw it in site.area, move the site and the take-off clear of it, or if it no longer "
        "applies, delete it in QGroundControl's Plan view"
    )
    return Check("no-fly zones", not zones, found, cure)
