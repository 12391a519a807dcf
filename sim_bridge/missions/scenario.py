"""The keys that every mission has."""

from typing import Annotated, ClassVar

from msgspec import Meta

from sim_bridge.missions.devices import device_names
from sim_bridge.physics.aircraft import Quadrotor, is_given, power_curve
from sim_bridge.physics.airframe import Airframe, VelocityLoop
from sim_bridge.physics.arrays import Array, namespace
from sim_bridge.physics.channel import AirToGround, Channel
from sim_bridge.physics.draws import World
from sim_bridge.physics.mobility import GaussMarkov, Mobility
from sim_bridge.physics.part import key
from sim_bridge.physics.power import Power, RotaryWing
from sim_bridge.physics.reports import Reports
from sim_bridge.physics.town import Town
from sim_bridge.schema import Section
from uav_agent.net.wire import MAX_DEVICES
from uav_agent.site import Site

FORMAT_VERSION = 1


class FixedDevice(Section, frozen=True, array_like=True):
    """A row of `users.table`."""

    name: str
    x_m: float
    y_m: float
    mbit_s: float | None = None  # its mean demand; None for that of `[demand]`


class Users(Section, frozen=True):
    """The devices on the ground."""

    count: Annotated[int, key(1, MAX_DEVICES, "How many")] = 8
    tracks: Annotated[
        str | None, Meta(description="A file, folder or zip of tracks, in place of `[mobility]`")
    ] = None
    columns: Annotated[
        str | None,
        Meta(description="Which column of the tracks or the table is which: `time_ms=stamp`"),
    ] = None
    table: Annotated[
        str | None, Meta(description="A CSV file of fixed devices, in place of `[mobility]`")
    ] = None
    fixed: tuple[FixedDevice, ...] = ()  # as read from `table`

    def __post_init__(self) -> None:
        if self.table and self.tracks:
            raise ValueError("give table or tracks, not both")

    @property
    def names(self) -> list[str]:
        """Of the simulated devices."""
        return [device.name for device in self.fixed] or device_names("user", self.count)


class Scenario(Section, frozen=True):
    mission: ClassVar[str]  # its folder's name

    name: Annotated[
        str, Meta(min_length=1, max_length=255, description="Shown in reports; the file's name")
    ] = "field"
    default_policy: Annotated[str, Meta(description="The policy when none is named")] = "general"
    slot_s: Annotated[float, key(0.02, 2, "Length of a slot: one decision")] = 0.1
    duration_s: Annotated[float, key(0.1, 86_400, "Length of an episode")] = 300.0
    site: Site = Site()
    town: Town = Town()
    users: Users = Users()
    mobility: Mobility = GaussMarkov()
    channel: Channel = AirToGround()
    airframe: Airframe = VelocityLoop()
    power: Power = RotaryWing()
    reports: Reports = Reports()
    quadrotor: Quadrotor = Quadrotor()
    input_notes: tuple[str, ...] = ()  # on what the site's files left out, or left open

    def __post_init__(self) -> None:
        quad, power = self.quadrotor, self.power
        unweighed = type(power) is RotaryWing and is_given(power) and power.mass_kg is None
        if quad.payload_kg and unweighed and not quad.described:
            raise ValueError(
                "quadrotor.payload_kg needs the mass at which the curve in [power] holds; "
                "give quadrotor.mass_kg"
            )
        town, site = self.generated_town, self.site
        if town and (least_m := town.tallest_m + site.building_clearance_m) > self.lowest_m:
            key = "floor_m" if self.lowest_m == site.floor_m != site.altitude_m else "altitude_m"
            raise ValueError(
                f"the drone must fly above the town, at {least_m:g} m or more; "
                f"raise site.{key}, or lower town.tallest_m"
            )

    @property
    def lowest_m(self) -> float:
        """The least height at which the mission flies."""
        return self.site.service_heights_m[0]

    @property
    def slots(self) -> int:
        return max(1, round(self.duration_s / self.slot_s))

    @property
    def has_buildings(self) -> bool:
        return bool(self.generated_town or self.site.map.buildings)

    @property
    def generated_town(self) -> Town | None:
        return self.town if self.town.built_share and not self.site.buildings else None

    def power_w(self, velocity_m_s: Array, previous_m_s: Array, step_s: float) -> Array:
        """The flight's power (N,) over a step between two velocities (N, 3) over the ground."""
        quad = self.quadrotor
        curve = power_curve(self.power, quad)
        now, before = velocity_m_s[..., :2], previous_m_s[..., :2]
        if quad.wind_m_s:
            xp = namespace(now)
            wind = xp.asarray(quad.wind_east_north_m_s, dtype=now.dtype, device=now.device)
            now, before = now - wind, before - wind
        return curve.power_w(now, before, step_s) + curve.climb_w(velocity_m_s[..., 2])

    def rocking_w(self, acceleration_m_s2: Array, previous_m_s2: Array, step_s: float) -> Array:
        """What a change of acceleration (..., 3) over a step adds to `power_w`; mostly just 0."""
        if not self.power.counts_jerk:
            return 0.0
        jerk_m_s3 = (acceleration_m_s2[..., :2] - previous_m_s2[..., :2]) / step_s
        return power_curve(self.power, self.quadrotor).rocking_w(jerk_m_s3)

    @property
    def world(self) -> World:
        return World(self.users.count, self.site.size_m, self.slot_s)
