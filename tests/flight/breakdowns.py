"""Whether a breakdown of the simulation itself is what ended a flight."""

import re
from typing import NamedTuple

STALL_S = 0.35  # with a slot on top, nearly the 0.5 s after which the agent must let go

_LET_GO_FOR_A_STALL = re.compile(
    "the agent stalled for|the autopilot's telemetry stopped|the agent's ticks fell behind"
)
_LET_GO_FOR_THE_GPS = re.compile(r"the position estimate was lost|lost to a failsafe \((land|mode)")
_MARGIN_S = 0.5


class Stall(NamedTuple):
    time_s: float  # when it began, on the vehicle's clock
    lasted_s: float  # on the machine's


def breakdown(stalls, gps_stopped, agent_said, last_setpoint_s):
    """The breakdown for which the agent gave the drone up, if there was one.

    The observer must have seen it, and the agent must name it as its cause. A stall must also be
    where the setpoints end. `agent_said` is None in a test of PX4 alone.
    """
    if agent_said is None:
        return "PX4's simulated GPS stopped" if gps_stopped else None
    if gps_stopped and _LET_GO_FOR_THE_GPS.search(agent_said):
        return "PX4's simulated GPS stopped, and the agent let go"
    if last_setpoint_s is not None and _LET_GO_FOR_A_STALL.search(agent_said):
        for time_s, lasted_s in stalls:
            if -_MARGIN_S <= last_setpoint_s - time_s <= lasted_s + _MARGIN_S:
                return f"the machine stalled for {lasted_s:.1f} s, and the agent let go"
    return None
