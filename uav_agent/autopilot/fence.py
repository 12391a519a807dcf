"""PX4's own fence: the second guard, behind the limiter.

The agent adds one polygon to what the operator stored, and takes it away again. PX4 stores each
item's altitude and never uses it, so that marks what the agent changed. Any later run can then undo
the changes, on any computer, even if the one that made them was killed.
"""

import math
from collections.abc import Sequence

from uav_agent.autopilot.link import Link, TransferError
from uav_agent.autopilot.zones import (
    CIRCLE_IN,
    POLYGON_IN,
    RETURN_POINT,
    Box,
    StoredItem,
    StoredZone,
)
from uav_agent.site import Anchor, Site, Vector

_OURS_M = -9_999.0
# An item that is set aside becomes a return point, which PX4 ignores, this far down plus its size.
_ASIDE_M = {POLYGON_IN: 10_000.0, CIRCLE_IN: 20_000.0}


def flown_area(site: Site, *places: Vector, beyond_m: float = 0.0) -> Box:
    """The rectangle around the margin and these places. A Return to one of them stays in it."""
    low, high = -site.margin_m, site.size_m + site.margin_m
    xs, ys = ([low, high, *(place[axis] for place in places)] for axis in (0, 1))
    return Box(min(xs) - beyond_m, min(ys) - beyond_m, max(xs) + beyond_m, max(ys) + beyond_m)


def fence_for(
    site: Site, home: Vector, offboard_loss_s: float, braking_m_s2: float = math.inf
) -> Box:
    """Around the margin and home, with room for the flight that follows the agent's death.

    `braking_m_s2` is how hard PX4 is set to brake by itself.
    """
    speed, braking_m_s2 = site.max_speed_m_s, min(site.braking_m_s2, braking_m_s2)
    coast_m = speed * (offboard_loss_s + 1) + speed**2 / (2 * braking_m_s2)
    west, south, east, north = flown_area(site, home, beyond_m=coast_m)
    return Box(math.floor(west), math.floor(south), math.ceil(east), math.ceil(north))


def operators(stored: Sequence[StoredItem]) -> list[StoredItem]:
    """The fence as it was before any agent changed it."""
    return [_brought_back(item) for item in stored if item.altitude_m != _OURS_M]


def with_ours(
    theirs: Sequence[StoredItem], aside: Sequence[StoredZone], box: Box, anchor: Anchor
) -> list[StoredItem]:
    suspended = {id(item) for zone in aside for item in zone.items}  # two zones can share a corner
    corners = (anchor.to_earth(*corner) for corner in box.corners())
    return [
        *(_set_aside(item) if id(item) in suspended else item for item in theirs),
        *(StoredItem(POLYGON_IN, 4, round(a * 1e7), round(b * 1e7), _OURS_M) for a, b in corners),
    ]


def _set_aside(item: StoredItem) -> StoredItem:
    depth_m = _ASIDE_M[item.command] + item.size
    return item._replace(command=RETURN_POINT, size=0.0, altitude_m=-depth_m)


def _brought_back(item: StoredItem) -> StoredItem:
    for command, depth_m in reversed(_ASIDE_M.items()):
        if item.command == RETURN_POINT and -item.altitude_m >= depth_m:
            size = round(-item.altitude_m - depth_m, 2)
            return item._replace(command=command, size=size, altitude_m=0.0)
    return item


def store(link: Link, items: Sequence[StoredItem]) -> None:
    """Upload a fence, and make sure that it reads back."""
    link.upload_fence(items)
    stored = link.download_fence()
    if len(stored) != len(items) or not all(map(_same, items, stored)):
        raise TransferError("it did not read back")


def _same(a: StoredItem, b: StoredItem) -> bool:
    return a.command == b.command and math.dist(a[1:5], b[1:5]) < 2


def put_back(link: Link) -> str | None:
    """Undo what any agent did to the fence. Gives what kept it from that."""
    try:
        stored = link.download_fence()
        if (theirs := operators(stored)) != stored:
            if link.telemetry.armed:
                return "the drone is armed, and may need it"
            store(link, theirs)
    except TransferError as error:
        return str(error)
    return None
