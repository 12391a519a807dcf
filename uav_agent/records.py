"""What a flight log holds: one type for each topic.

`time_s` is the vehicle's clock. Positions and velocities are east, north and up in the site's
frame.
"""

from typing import Any, Literal

import msgspec

from uav_agent.site import Anchor, Ring, Site

FORMAT_VERSION = 2

Action = Literal["hold", "resume", "return", "land", "handover"]
EnergySource = Literal["measured", "modelled"]


class Record(msgspec.Struct, frozen=True, kw_only=True):
    time_s: float


class Header(Record, frozen=True, kw_only=True):
    """The agent's first record: what is flown, and on what."""

    format_version: int
    software: str
    started_utc: str  # by the agent's wall clock; nothing depends on it
    mission: str
    scenario: dict[str, Any]
    policy: str  # as typed
    model_sha256: str | None
    autopilot: str  # as its launcher described it
    site: Site
    anchor: Anchor
    fence_m: tuple[float, float, float, float]  # around PX4's own: west, south, east, north
    slot_s: float
    slots: int  # planned
    energy_source: EnergySource
    shadow: bool
    outline_m: Ring = ()  # where the limiter lets the drone fly
    rotor_power: bool = False  # the modelled power is that of a HIL bridge's rotors


class VehicleState(Record, frozen=True, kw_only=True):
    """At every tick."""

    x_m: float
    y_m: float
    z_m: float
    vx_m_s: float
    vy_m_s: float
    vz_m_s: float
    mode: str
    armed: bool
    battery_fraction: float | None
    power_w: float
    energy_j: float  # since the agent started


class Setpoint(Record, frozen=True, kw_only=True):
    """Each one that was sent, as the limiter left it."""

    vx_m_s: float
    vy_m_s: float
    vz_m_s: float
    z_m: float
    latency_ms: float  # from the arrival of the tick's last input to the setpoint being sent
    limited: bool = False  # an edge, a zone or a building changed its horizontal velocity


class Status(Record, frozen=True, kw_only=True):
    """Twice a second, and whenever the phase changes."""

    phase: str
    refusals: dict[Action, str]  # the orders that would be refused now, each with the reason
    devices: int
    rejected_messages: int
    slots: int
    late_slots: int
    missed_ticks: int
    telemetry_age_s: float


class LoggedSurvey(msgspec.Struct, frozen=True):
    """The link rates from points around the drone. It holds until the next."""

    points: list[list[float]]  # x, y, z, and whether it is open
    rates_mbit_s: list[list[float]]  # from each point to each user
    settings: dict[str, float]  # the scenario's limits and weights


class Observation(Record, frozen=True, kw_only=True):
    """The policy's exact inputs, in each slot of a serving mission."""

    slot: int
    names: list[str]
    uav: list[float]
    users: list[list[float]]
    fresh: list[str]  # users whose memory starts from zeros in this slot
    late: bool
    # A log of format 1 has none of these.
    z_m: float | None = None
    vz_m_s: float = 0.0
    battery_fraction: float = 1.0
    rates_mbit_s: list[float] | None = None  # by the channel model, corrected by what was sent
    survey: LoggedSurvey | None = None  # once a second, and whenever the users change


class Decision(Record, frozen=True, kw_only=True):
    """The policy's answer to the observation of the same slot. Memory moves on only with one."""

    slot: int
    vx_m_s: float
    vy_m_s: float
    user: str
    vz_m_s: float = 0.0


class Plan(Record, frozen=True, kw_only=True):
    """About once a second in a relay mission: the policy's inputs, its answer, and the delays."""

    slot: int | None  # None on the way to the first hover point
    user_names: list[str]
    server_names: list[str]
    users: list[list[float]]
    servers: list[list[float]]
    position_m: list[float]
    matching: list[int]
    delays_s: list[float]  # for each user, by the model, from where the drone really was


class Totals(Record, frozen=True, kw_only=True):
    """Sums over the service so far: once a second, and at its end."""

    slots: int
    names: list[str]  # every user seen; the lists below follow it
    offered_mbit: list[float]
    dropped_mbit: list[float]
    sent_mbit: list[float]
    held_mbit_s: list[float]
    server_held_mbit_s: float
    energy_j: float
    simulated: bool  # every device was


class TaskDelays(Record, frozen=True, kw_only=True):
    """Real tasks that ended since this device's last such record."""

    name: str
    delays_s: list[float]
    untimed: int = 0  # done, but their delays never reached the agent
    failed: int = 0


class Event(Record, frozen=True, kw_only=True):
    level: Literal["info", "warning", "error"]
    text: str


class Ending(Record, frozen=True, kw_only=True):
    """The agent's last record."""

    outcome: str  # `completed`, or the cause
    tick_p99_ms: float | None
    energy_source: EnergySource | None = None  # overrules the header's, if a sensor failed


class FleetState(Record, frozen=True, kw_only=True):
    """The simulated devices' own account, once a second. It goes on if the agent fails."""

    seed: int
    slots: int
    names: list[str]
    backlog_mbit: list[float]
    metrics: dict[str, float]  # over those slots, as `evaluate` gives them; none in a relay


class Prediction(Record, frozen=True, kw_only=True):
    """The simulator's figures for the same policy, users, tasks and number of slots."""

    metrics: dict[str, float]
    # Once a second from the start of service; empty in a relay mission.
    track_m: list[tuple[float, float]] = []
    backlog_mbit: list[float] = []
    slots: int = 0  # 0 in an older log, where they are those of the last `FleetState`


class Gap(Record, frozen=True, kw_only=True):
    """Records that a recorder could not get, from `time_s` on."""

    until_s: float
    records: int


TOPICS: dict[type[Record], str] = {
    Header: "/flight",
    VehicleState: "/vehicle",
    Setpoint: "/setpoint",
    Status: "/status",
    Observation: "/observation",
    Decision: "/decision",
    Plan: "/plan",
    Totals: "/totals",
    TaskDelays: "/tasks",
    Event: "/event",
    Ending: "/ending",
    FleetState: "/fleet",
    Prediction: "/prediction",
    Gap: "/gap",
}
