"""PX4's geofence: its areas, and the mission protocol that carries them and the rally points."""

from collections.abc import Sequence

from sim_bridge.live.mavlink import Message, dialect
from uav_agent.autopilot.zones import StoredItem, StoredZone, zones_of
from uav_agent.site import Anchor, Vector

_FENCE, _RALLY = dialect.MAV_MISSION_TYPE_FENCE, dialect.MAV_MISSION_TYPE_RALLY
_MAX_ITEMS = 64


class Fence:
    def __init__(self, frame: Anchor) -> None:
        self._frame = frame
        self.items: list[Message] = []
        self._areas: list[StoredZone] = []

    def load(self, items: list[Message], *needed_m: Vector) -> None:
        """An area that shuts out a needed point reads back like any other, but does nothing."""
        self.items = items
        stored = [StoredItem(item.command, item.param1, item.x, item.y) for item in items]
        zones = zones_of(stored, self._frame)
        self._areas = [zone for zone in zones if all(zone.allows(p[:2]) for p in needed_m)]

    def allows(self, point_m: Vector) -> bool:
        return all(area.allows(point_m[:2]) for area in self._areas)


class Transfer:
    """One link's side of the mission protocol. The mission itself is always empty."""

    def __init__(self, fence: Fence, rally_points: list[Message]) -> None:
        self._fence, self._rally_points = fence, rally_points
        self._offer: Message | None = None
        self._received: list[Message] = []

    def answer(self, message: Message, *needed_m: Vector) -> Message | None:
        peer = message.get_srcSystem(), message.get_srcComponent()
        kind = message.mission_type
        items = {_FENCE: self._fence.items, _RALLY: self._rally_points}.get(kind, [])
        result = dialect.MAV_MISSION_ACCEPTED
        match message.get_type():
            case "MISSION_REQUEST_LIST":
                return dialect.MAVLink_mission_count_message(*peer, len(items), kind)
            case "MISSION_REQUEST_INT" if message.seq < len(items):
                fields = [getattr(items[message.seq], name) for name in items[0].fieldnames[2:]]
                return dialect.MAVLink_mission_item_int_message(*peer, *fields)
            case "MISSION_CLEAR_ALL":
                if kind in (_FENCE, dialect.MAV_MISSION_TYPE_ALL):
                    self._fence.load([])
                if kind in (_RALLY, dialect.MAV_MISSION_TYPE_ALL):
                    self._rally_points.clear()
            case "MISSION_COUNT" if kind in (_FENCE, _RALLY) and message.count <= _MAX_ITEMS:
                self._offer, self._received = message, []
                return self._next(needed_m)
            case "MISSION_COUNT":
                result = dialect.MAV_MISSION_NO_SPACE if message.count else result
            case "MISSION_ITEM_INT" if self._offer:
                if message.seq == len(self._received):
                    self._received.append(message)
                return self._next(needed_m)
            case _:
                return None
        return dialect.MAVLink_mission_ack_message(*peer, result, kind)

    def _next(self, needed_m: Sequence[Vector]) -> Message:
        offer: Message = self._offer
        peer = offer.get_srcSystem(), offer.get_srcComponent()
        kind = offer.mission_type
        if len(self._received) < offer.count:
            return dialect.MAVLink_mission_request_int_message(*peer, len(self._received), kind)
        if kind == _FENCE:
            self._fence.load(self._received, *needed_m)
        else:
            self._rally_points[:] = self._received
        self._offer = None
        return dialect.MAVLink_mission_ack_message(*peer, dialect.MAV_MISSION_ACCEPTED, kind)
