"""PX4's own fence: the second guard, behind the limiter.

The agent adds its own zones to what the operator stored, and takes it away again. PX4 stores each
item's altitude and never uses it, so that marks what the agent changed. Any later run can then undo
the changes, on any computer, even if the one that made them was killed.
"""

import math
from collections.abc import Sequence

import shapely

from uav_agent.autopilot.link import Link, TransferError
from uav_agent.autopilot.site_fence import FenceZone, site_fence
from uav_agent.autopilot.zones import (
    CIRCLE_IN,
    POLYGON_IN,
    RETURN_POINT,
    Box,
    StoredItem,
    StoredZone,
)
from uav_agent.flight.airspace import Enclosure, airspace_of
from uav_agent.flight.obstacles import boundary_of, ring_of
from uav_agent.site import Anchor, Site, Vector

_MOST_ITEMS = 64  # DM_KEY_FENCE_POINTS_MAX
_OURS_M = -9_999.0
# An item that is set aside becomes a return point, which PX4 ignores, this far down plus its size.
_ASIDE_M = {POLYGON_IN: 10_000.0, CIRCLE_IN: 20_000.0}


def flown_area(site: Site, *places: Vector) -> shapely.Polygon:
    """All that the drone may cross, on a Return too.

    On an open square that is the rectangle around the margin and these places.
    """
    if isinstance(airspace := airspace_of(site), Enclosure):
        return airspace.returnable
    return shapely.box(*shapely.MultiPoint([*boundary_of(site), *(p[:2] for p in places)]).bounds)


def fence_for(
    site: Site, home: Vector, offboard_loss_s: float, braking_m_s2: float = math.inf
) -> Box:
    """The rectangle around PX4's fence. On an open square it is the fence itself.

    That holds the margin and home, with room for the flight that follows the agent's death.
    `braking_m_s2` is how hard PX4 is set to brake by itself.
    """
    if airspace_of(site).is_hard:
        return Box(*shapely.Polygon(boundary_of(site)).bounds)
    speed, braking_m_s2 = site.max_speed_m_s, min(site.braking_m_s2, braking_m_s2)
    coast_m = speed * (offboard_loss_s + 1) + speed**2 / (2 * braking_m_s2)
    bounds = flown_area(site, home).bounds
    return Box(
        *(math.floor(v - coast_m) for v in bounds[:2]),
        *(math.ceil(v + coast_m) for v in bounds[2:]),
    )


def our_zones(site: Site, box: Box, theirs: Sequence[StoredItem]) -> list[FenceZone]:
    """What the agent adds, in the room that the operator's items leave."""
    if airspace_of(site).is_hard:
        return site_fence(site, flown_area(site), _MOST_ITEMS - len(theirs))
    return [FenceZone(True, ring_of(shapely.box(*box)))]


def operators(stored: Sequence[StoredItem]) -> list[StoredItem]:
    """The fence as it was before any agent changed it."""
    return [_brought_back(item) for item in stored if item.altitude_m != _OURS_M]


def with_ours(
    theirs: Sequence[StoredItem],
    aside: Sequence[StoredZone],
    ours: Sequence[FenceZone],
    anchor: Anchor,
) -> list[StoredItem]:
    suspended = {id(item) for zone in aside for item in zone.items}  # two zones can share a corner
    return [
        *(_set_aside(item) if id(item) in suspended else item for item in theirs),
        *(item for zone in ours for item in zone.items(anchor, _OURS_M)),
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
    if len(stored) != len(items) or not all(map(_same, items, stored, strict=True)):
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
