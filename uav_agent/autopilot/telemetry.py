"""Folds the autopilot's messages into the latest value of each thing that the agent needs."""

import math
from collections import Counter
from typing import NamedTuple

from uav_agent.autopilot.identity import Fields
from uav_agent.autopilot.remarks import Remarks
from uav_agent.flight.vehicle import Vehicle, mode_name
from uav_agent.site import Anchor, Vector

_ARMED = 128  # MAV_MODE_FLAG
_RADIO = 1 << 16  # MAV_SYS_STATUS_SENSOR: present while PX4 has valid sticks, from any source
_NO_CELL = 65535
_PACK_GONE_S = 5.0
_STANDBY = 3  # MAV_STATE: PX4's own checks allow arming in the present mode
_ON_GROUND = 1  # MAV_LANDED_STATE
_POSITION_GOOD = 2 | 16 | 32  # ESTIMATOR_STATUS_FLAGS: velocity, position and height


class Fix(NamedTuple):
    time_s: float
    place: tuple[float, float, float]  # latitude, longitude, height above mean sea level
    velocity: Vector
    heard_s: float


class Telemetry:
    """Written by the link's thread and read by the tick. What belongs together is one value."""

    def __init__(self) -> None:
        self.fix: Fix | None = None
        self.home: tuple[float, float, float] | None = None
        self.origin_amsl_m: float | None = None  # of the estimator's frame, which can move
        self.modes = ("unknown", "unknown", -math.inf)  # current, intended, when heard
        self.heartbeat_heard_s = -math.inf
        self.version: int | None = None
        self.uids: frozenset[int] = frozenset()  # of the hardware that has answered
        self.clock_setbacks = 0  # one is a reboot; many are a second vehicle with the same id
        self.armed = self.ready_to_arm = self.has_radio = False
        self.landed = self.position_valid = False
        self.battery_fraction: float | None = None
        self._lowest_pack_w: float | None = None
        self._packs: dict[int, tuple[float | None, float]] = {}  # power, and when it was heard
        self.bridge: dict[str, float] = {}  # a HIL bridge's model of the battery
        self.remarks = Remarks()
        self.file_heard_s = -math.inf
        self.counts: Counter[str] = Counter()

    def take(self, name: str, fields: Fields, now_s: float) -> None:
        self.counts[name] += 1
        getattr(self, f"_on_{name.lower()}")(fields, now_s)

    @property
    def sensed_power_w(self) -> float | None:
        """Of all the packs together; None if any of them has no current sensor."""
        powers_w = [power_w for power_w, _ in self._packs.values()]
        if len(powers_w) < 2:
            return self._lowest_pack_w  # SYS_STATUS comes more often, but tells of only one
        known_w = [power_w for power_w in powers_w if power_w is not None]
        return sum(known_w) if known_w == powers_w else None

    def vehicle(self, anchor: Anchor) -> Vehicle:
        fix = self.fix
        assert fix is not None and self.home is not None
        mode, intended_mode, mode_heard_s = self.modes
        return Vehicle(
            time_s=fix.time_s,
            position=anchor.to_site(*fix.place),
            velocity=fix.velocity,
            home=anchor.to_site(*self.home),
            mode=mode,
            intended_mode=intended_mode,
            armed=self.armed,
            landed=self.landed,
            position_valid=self.position_valid,
            battery_fraction=self.bridge.get("HIL_BATT", self.battery_fraction),
            position_heard_s=fix.heard_s,
            mode_heard_s=mode_heard_s,
            heartbeat_heard_s=self.heartbeat_heard_s,
            has_radio=self.has_radio,
            why_not_arm=self.remarks.why_not_arm,
        )

    def _on_global_position_int(self, m: Fields, now_s: float) -> None:
        time_s = m["time_boot_ms"] / 1e3
        self.clock_setbacks += bool(self.fix and self.fix.time_s - time_s > 0.2)
        if self.fix and 0 <= self.fix.time_s - time_s < 1:
            return  # repeated or overtaken; a longer step back is a reboot
        velocity = Vector(m["vy"] / 100, m["vx"] / 100, -m["vz"] / 100)
        self.fix = Fix(time_s, (m["lat"] / 1e7, m["lon"] / 1e7, m["alt"] / 1e3), velocity, now_s)

    def _on_local_position_ned(self, m: Fields, _: float) -> None:
        if (fix := self.fix) and m["z"] is not None:  # MAVSDK gives NaN as null
            climbed_m = fix.velocity.z * (m["time_boot_ms"] / 1e3 - fix.time_s)
            self.origin_amsl_m = fix.place[2] + climbed_m + m["z"]

    def _on_current_mode(self, m: Fields, now_s: float) -> None:
        self.modes = (mode_name(m["custom_mode"]), mode_name(m["intended_custom_mode"]), now_s)

    def _on_heartbeat(self, m: Fields, now_s: float) -> None:
        self.armed = bool(m["base_mode"] & _ARMED)
        self.ready_to_arm = m["system_status"] == _STANDBY
        self.heartbeat_heard_s = now_s

    def _on_estimator_status(self, m: Fields, _: float) -> None:
        self.position_valid = m["flags"] & _POSITION_GOOD == _POSITION_GOOD

    def _on_extended_sys_state(self, m: Fields, _: float) -> None:
        self.landed = m["landed_state"] == _ON_GROUND

    def _on_home_position(self, m: Fields, _: float) -> None:
        self.home = (m["latitude"] / 1e7, m["longitude"] / 1e7, m["altitude"] / 1e3)

    def _on_sys_status(self, m: Fields, _: float) -> None:
        percent, current_a = m["battery_remaining"], m["current_battery"] / 100
        self.battery_fraction = percent / 100 if percent >= 0 else None
        self._lowest_pack_w = m["voltage_battery"] / 1e3 * current_a if current_a >= 0 else None
        self.has_radio = bool(m["onboard_control_sensors_present"] & _RADIO)

    def _on_battery_status(self, m: Fields, now_s: float) -> None:
        cells_mv = [mv for mv in (*m["voltages"], *m.get("voltages_ext", ())) if mv != _NO_CELL]
        packs = {n: pack for n, pack in self._packs.items() if now_s - pack[1] < _PACK_GONE_S}
        packs.pop(m["id"], None)
        if m["battery_remaining"] >= 0 or m["current_battery"] >= 0:  # else nothing is plugged in
            current_a = m["current_battery"] / 100
            packs[m["id"]] = sum(cells_mv) / 1e3 * current_a if current_a >= 0 else None, now_s
        self._packs = packs

    def _on_autopilot_version(self, m: Fields, _: float) -> None:
        self.uids |= {m["uid"]}
        self.version = m["flight_sw_version"]

    def _on_file_transfer_protocol(self, _: Fields, now_s: float) -> None:
        self.file_heard_s = now_s

    def _on_named_value_float(self, m: Fields, _: float) -> None:
        if m["name"] in ("HIL_POWER", "HIL_BATT") and m["value"] is not None:
            self.bridge[m["name"]] = m["value"]

    def _on_statustext(self, m: Fields, _: float) -> None:
        self.remarks.take_text(m["severity"], m["text"])


MESSAGES = [name.removeprefix("_on_").upper() for name in vars(Telemetry) if name[:4] == "_on_"]
