"""Runs the stand-in on real links, against the machine's clock."""

import math
import select
import threading
import time
from collections.abc import Mapping, Sequence

from sim_bridge.live.embedded.commander import Mode
from sim_bridge.live.embedded.protocol import MavlinkChannel
from sim_bridge.live.embedded.vehicle import EmbeddedVehicle
from sim_bridge.live.mavlink import MavLink, Serial

_MESSAGES_A_DATAGRAM = 16  # under one Ethernet frame
_CATCH_UP_S = 0.03  # time lost beyond this stays lost, as on PX4, and causes no burst
_PATIENCE_S = 1.0  # an agent that is silent for longer is not lagging but gone


def waits(vehicle: EmbeddedVehicle, slot_s: float) -> bool:
    """Whether the clock must keep to real time, because another process may need the time."""
    commander = vehicle.commander
    slot_start_s = (vehicle.time_s + 1e-6) // slot_s * slot_s - 1e-6
    unanswered = slot_start_s - slot_s - _PATIENCE_S < vehicle.setpoint_s < slot_start_s
    return not commander.armed or (commander.mode is Mode.OFFBOARD and unanswered)


def run(
    vehicle: EmbeddedVehicle,
    links: Sequence[MavLink],
    speed: float,
    slot_s: float,
    stop: threading.Event,
) -> None:
    channels = {link: MavlinkChannel(vehicle, _budget_bytes_s(link)) for link in links}
    tick_s = vehicle.body.tick_s
    ticked_s = time.monotonic()  # when the last tick was due
    while not stop.is_set():
        due_s = ticked_s + (tick_s if waits(vehicle, slot_s) else tick_s / speed)
        readable, _, _ = select.select(list(channels), [], [], max(due_s - time.monotonic(), 0))
        for link in readable:
            try:
                for message in link.receive():
                    channels[link].handle(message)
            except OSError:  # unplugged; an autopilot flies on
                del channels[link]
        now_s = time.monotonic()
        if now_s >= due_s:
            vehicle.tick()
            for channel in channels.values():
                channel.stream()
            ticked_s = max(due_s, now_s - _CATCH_UP_S / speed)
        _send(channels)


def _send(channels: Mapping[MavLink, MavlinkChannel]) -> None:
    for link, channel in channels.items():
        packets = []
        for message in channel.drain():
            packets.append(message.pack(link.mav))
            link.mav.seq = (link.mav.seq + 1) % 256
        for start in range(0, len(packets), _MESSAGES_A_DATAGRAM):
            link.write(b"".join(packets[start : start + _MESSAGES_A_DATAGRAM]))


def _budget_bytes_s(link: MavLink) -> float:
    return link.address.usable_bytes_s if isinstance(link.address, Serial) else math.inf
