"""Real tasks: the device client and the task servers. Nothing here needs NumPy to be imported."""

from uav_agent.offload.buffer import BufferFull, Task, TaskFailed
from uav_agent.offload.device import Device
from uav_agent.offload.positions import EarthPosition, SitePosition
from uav_agent.offload.receivers import Receiver

__all__ = [
    "BufferFull",
    "Device",
    "EarthPosition",
    "Receiver",
    "SitePosition",
    "Task",
    "TaskFailed",
]
