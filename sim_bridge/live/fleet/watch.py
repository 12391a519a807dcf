"""The vehicle's clock and track, from a MAVLink link that only listens (rule 10)."""

import bisect
from collections import deque
from operator import attrgetter

from sim_bridge.live.mavlink import MavLink, Message
from sim_bridge.missions.devices import Motion
from uav_agent.autopilot import identity
from uav_agent.autopilot.telemetry import Fix, Telemetry
from uav_agent.site import Anchor, Vector

_FIXES_KEPT = 1000


class Watch:
    """Follows `system_id`, or without one the link's only vehicle."""

    def __init__(self, link: MavLink, system_id: int | None) -> None:
        self._system_id, self._is_settled = system_id, system_id is not None
        self._vehicles: dict[int, identity.VehicleIdentity] = {}
        self.time_s = 0.0
        self.has_landed = False  # disarmed again, after it was armed
        self._link = link
        self._telemetry = Telemetry()
        self._fixes: deque[Fix] = deque(maxlen=_FIXES_KEPT)

    def listen(self) -> None:
        telemetry = self._telemetry
        for message in self._link.receive():
            name = message.get_type()
            if name == "HEARTBEAT" and not self._is_settled:
                self._hear(message)
            sender = message.get_srcSystem(), message.get_srcComponent()
            if sender != (self._system_id, identity.AUTOPILOT_COMPONENT):
                continue
            if name in ("GLOBAL_POSITION_INT", "LOCAL_POSITION_NED"):  # one lasts without GPS
                self.time_s = max(self.time_s, message.time_boot_ms / 1e3)
            if name in ("GLOBAL_POSITION_INT", "HEARTBEAT"):
                was_armed, last = telemetry.armed, telemetry.fix
                telemetry.take(name, message.to_dict(), 0.0)
                self.has_landed = (self.has_landed or was_armed) and not telemetry.armed
                if telemetry.fix and telemetry.fix is not last:
                    self._fixes.append(telemetry.fix)

    def _hear(self, heartbeat: Message) -> None:
        sender = heartbeat.get_srcSystem(), heartbeat.get_srcComponent()
        if vehicle := identity.identify(*sender, heartbeat.to_dict()):
            self._vehicles[vehicle.system_id] = vehicle
            identity.insist_on_one(self._vehicles)
            self._system_id = vehicle.system_id
            # Once the others have had time to be heard, a flight keeps its vehicle, whoever joins.
            self._is_settled = self._telemetry.armed and self._telemetry.counts["HEARTBEAT"] > 2

    @property
    def has_fix(self) -> bool:
        return bool(self._fixes)

    def motion(self, time_s: float, anchor: Anchor) -> Motion:
        """From the first fix at or after that time, or else the last one."""
        index = bisect.bisect_left(self._fixes, time_s - 1e-6, key=attrgetter("time_s"))
        fix = self._fixes[min(index, len(self._fixes) - 1)]
        early_s = max(0.0, fix.time_s - time_s)
        axes = zip(anchor.to_site(*fix.place), fix.velocity, strict=True)
        return Motion(Vector._make(m - m_s * early_s for m, m_s in axes), fix.velocity)
