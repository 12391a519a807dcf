"""The values that the mission's state machine takes and gives."""

import math
from enum import StrEnum
from typing import Literal, NamedTuple

from uav_agent.flight.battery import Drain, ReturnProfile
from uav_agent.flight.vehicle import Command, Target, Vehicle
from uav_agent.records import Action
from uav_agent.site import Site, Vector

COMPLETED = "completed"
Start = Literal["takeoff", "handover", "shadow", "found armed"]


class Phase(StrEnum):
    STARTING = "starting"
    WAITING = "waiting"  # for a device, or for the operator to ask for a handover
    SELECTING = "selecting offboard"
    ARMING = "arming"
    OFFERING = "offering"  # streams "stay here" until the pilot selects Offboard
    CLIMBING = "climbing"
    TRANSIT = "transit"
    SERVING = "serving"
    SHADOWING = "shadowing"
    LEAVING = "leaving"  # its last act: Return, Land or disarm
    REPORTING = "reporting"  # it has given up control, for good
    DONE = "done"


FLYING = (Phase.CLIMBING, Phase.TRANSIT, Phase.SERVING)
IN_OFFBOARD = (Phase.ARMING, *FLYING, Phase.LEAVING)
SENDING = (Phase.SELECTING, Phase.OFFERING, *IN_OFFBOARD)
IN_SERVICE = (Phase.SERVING, Phase.SHADOWING)


class FlightConfig(NamedTuple):
    """What does not change in a flight."""

    site: Site
    start: Start
    offboard_loss_s: float  # PX4's COM_OF_LOSS_T
    way_home: ReturnProfile
    needs_radio: bool = True
    highest_m: float = math.inf  # what PX4's own limit on height allows


class Guidance(NamedTuple):
    """What the service wants in this tick."""

    point: Vector  # where to be; with a velocity, only its height counts
    velocity: tuple[float, float] | None = None
    has_devices: bool = True
    fault: str | None = None  # why the policy gave no answer
    finished: bool = False
    climb_m_s: float | None = None  # with a velocity, where the policy chooses the height


class Inputs(NamedTuple):
    vehicle: Vehicle
    guidance: Guidance
    now_s: float  # monotonic
    order: Action | None = None  # a handover comes only once the preflight checks have passed
    stop: bool = False  # a signal came since the last tick


class FlightState(NamedTuple):
    phase: Phase = Phase.STARTING
    outcome: str | None = None
    since_s: float = 0.0  # when the phase began, on the vehicle's clock
    since_now_s: float = 0.0  # and on the monotonic one
    tick_s: float = 0.0  # likewise the last tick
    tick_now_s: float = 0.0
    commanded_s: float = -1e9
    exit: Command = Command.RETURN
    start: Vector | None = None
    held: bool = False  # by the operator
    hold_z_m: float | None = None  # where it stopped, for whatever reason
    aim_m: float | None = None  # the height to which the policy's rates of climb add up
    climb_m_s: float = 0.0  # the last of those rates
    near_s: float = 0.0  # time spent near the point where service begins
    silent_s: float = 0.0
    faulty_s: float = 0.0
    drain: Drain = Drain()
    home: Vector | None = None  # when the agent began to fly the drone; PX4's can be moved
    returning: bool = False  # whether Return was the mode when it was last seen in the air


class Step(NamedTuple):
    state: FlightState
    target: Target | None = None
    command: Command | None = None
