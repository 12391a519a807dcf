"""The whole stand-in aircraft: estimator, battery and radio around the commander and the body."""

import math

from sim_bridge.live.embedded.battery import Pack, battery_parameters
from sim_bridge.live.embedded.body import PointMass
from sim_bridge.live.embedded.commander import Commander, Facts, Mode
from sim_bridge.live.embedded.fence import Fence
from sim_bridge.live.embedded.guidance import NOWHERE, STILL, Navigator, OffboardSetpoint, follow
from sim_bridge.live.embedded.parameters import defaults
from sim_bridge.live.mavlink import Message
from sim_bridge.live.px4 import home_at
from sim_bridge.missions.scenario import Scenario
from sim_bridge.physics.airframe import VelocityLoop
from uav_agent.site import Anchor, Vector

_GPS_SETTLING_S = 0.5
_FEWEST_SATELLITES = 4
_TOUCHDOWN_S = 1.0  # on the ground for this long, it counts as landed
_RAMP_TO_LIFT = 2 / 3  # how far up its take-off ramp the thrust lifts it
_FALL_M_S = 20.0
_DEAD_ZONE = 0.1
_NO_JOYSTICK = 0
_RALLY_AT_HOME_M = 10.0


class EmbeddedVehicle:
    """Vectors are east, north and up from where it started, which is `frame`'s corner."""

    def __init__(self, scenario: Scenario, speed: float = 1.0, radio: bool = True) -> None:
        airframe = VelocityLoop() if scenario.airframe.idealised else scenario.airframe
        self.body = PointMass(airframe, scenario.slot_s)
        self.frame = Anchor(*home_at(scenario.site))
        self.parameters = defaults(speed) | battery_parameters(scenario)
        self.commander = Commander(self.parameters)
        self.fence = Fence(self.frame)
        self.origin_m = STILL  # the estimator's, which can move
        self.home_m = self.local_home_m = STILL  # the second goes stale when it does
        self.battery = Pack(scenario, self.parameters)
        self.rally_points: list[Message] = []
        self.landed = True
        self.setpoint_s = self.ground_station_s = -math.inf  # when each was last heard
        self._setpoint = OffboardSetpoint(NOWHERE, NOWHERE)  # relative to the origin
        # Its own radio is always heard, until someone's joystick takes its place.
        self._sticks, self._sticks_s = STILL, math.inf if radio else -math.inf
        self._gps_s, self._no_gps_s = -math.inf, 0.0
        self._armed_s = self._airborne_s = self._steered_s = 0.0
        self._has_flown = self._breached = False
        self._enter(Mode.HOLD)

    @property
    def time_s(self) -> float:
        return self.body.time_s

    @property
    def has_gps(self) -> bool:
        return self.parameters["SIM_GPS_USED"] >= _FEWEST_SATELLITES

    def arm(self) -> bool:
        if not self.commander.armed and self.commander.can_arm:
            self.commander.arm()
            self._armed_s, self._has_flown = self.time_s, False
            self.home_m = self.body.position_m
            self.local_home_m = self.local(self.home_m)
            self._enter(self.commander.mode)
        return self.commander.armed

    def disarm(self, force: bool = False) -> bool:
        if self.commander.armed and (self.landed or force):
            self.commander.disarm()
        return not self.commander.armed

    def select(self, mode: Mode, force: bool = False) -> bool:
        accepted = self.commander.select(mode, force)
        self._decide()
        return accepted

    def take_setpoint(self, setpoint: OffboardSetpoint) -> None:
        self._setpoint, self.setpoint_s = setpoint, self.time_s
        self._decide()
        self._steer()

    def take_sticks(self, sticks: Vector) -> None:
        """Roll, pitch and throttle, each from -1 to 1. The nose always points north."""
        if self.parameters["COM_RC_IN_MODE"] == _NO_JOYSTICK:
            return
        sticks = Vector(*(axis if abs(axis) > _DEAD_ZONE else 0.0 for axis in sticks))
        moved = math.dist(sticks, self._sticks) > self.parameters["COM_RC_STICK_OV"] / 100
        if moved and self.commander.facts.radio:
            self.commander.move_sticks()
        self._sticks, self._sticks_s = sticks, self.time_s

    def tick(self) -> None:
        self.body.tick()
        self._sense()
        self._decide()
        if self.body.at_step_start:
            self._breached = self._beyond_fence()
            self._steer()

    def _sense(self) -> None:
        p, now_s = self.parameters, self.time_s
        if not self.has_gps:
            self._no_gps_s = now_s
        elif now_s - self._no_gps_s > _GPS_SETTLING_S:
            self._gps_s = now_s
        if self.body.position_m.z > 0:
            self._airborne_s, self._has_flown = now_s, True
        self.landed = not self._has_flown or now_s - self._airborne_s > _TOUCHDOWN_S
        if self.body.at_step_start:
            self.battery.drain(self.body.velocity_m_s, now_s, self.commander.armed)
        if not self.commander.armed:
            return
        since_s, limit_s = (
            (self._airborne_s + _TOUCHDOWN_S, p["COM_DISARM_LAND"])
            if self._has_flown
            else (self._armed_s + p["COM_SPOOLUP_TIME"], p["COM_DISARM_PRFLT"])
        )
        if 0 < limit_s < now_s - since_s:
            self.disarm()

    def _decide(self) -> None:
        p, now_s = self.parameters, self.time_s
        facts = Facts(
            position_valid=now_s - self._gps_s <= p["EKF2_NOAID_TOUT"] / 1e6,
            setpoints_arriving=now_s - self.setpoint_s < p["COM_OF_LOSS_T"],
            radio=now_s - self._sticks_s < p["COM_RC_LOSS_T"] and p["COM_RC_IN_MODE"] != 4,
            ground_station=now_s - self.ground_station_s < p["COM_DL_LOSS_T"],
            fence_breached=self._breached,
            battery_fraction=self.battery.fraction,
        )
        taking_off = self._mode is self.commander.intended is Mode.TAKEOFF
        if taking_off and self.navigator.has_climbed(self.body.position_m):
            self.commander.select(Mode.HOLD)
        self.commander.update(facts, now_s)
        if self.commander.mode is not self._mode:
            self._enter(self.commander.mode, self.navigator if taking_off else None)

    def _enter(self, mode: Mode, takeoff: Navigator | None = None) -> None:
        self._mode, self._steered_s = mode, self.time_s
        body = self.body
        self.navigator = Navigator(
            mode, body.position_m, body.velocity_m_s, self._destination(), self.parameters
        )
        if mode is Mode.HOLD and takeoff and takeoff.has_climbed(body.position_m):
            self.navigator.climb_to(takeoff.height_m)

    def _destination(self) -> Vector:
        """Return's: the nearest of home and the rally points. With RTL_TYPE 1, home comes last."""
        points = [self.frame.to_site(item.x / 1e7, item.y / 1e7) for item in self.rally_points]
        places = [p for p in points if math.dist(p[:2], self.home_m[:2]) > _RALLY_AT_HOME_M]
        if not (places and self.parameters["RTL_TYPE"] == 1):
            places.append(self.home_m)
        return min(places, key=lambda place: math.dist(place[:2], self.body.position_m[:2]))

    def _steer(self) -> None:
        p, position_m = self.parameters, self.body.position_m
        elapsed_s, self._steered_s = self.time_s - self._steered_s, self.time_s
        lift_s = self._armed_s + p["COM_SPOOLUP_TIME"] + _RAMP_TO_LIFT * p["MPC_TKO_RAMP_T"]
        running = self.commander.armed and (self._has_flown or self.time_s >= lift_s)
        if not running or self._mode is Mode.TERMINATION:
            self.body.command(Vector(0.0, 0.0, -_FALL_M_S if position_m.z > 0 else 0.0))
            return
        if self._mode is Mode.OFFBOARD:
            wanted = follow(self._setpoint, self.local(position_m), p)
        else:
            sticks = self._sticks if self.commander.facts.radio else None
            wanted = self.navigator.steer(position_m, sticks, elapsed_s)
        climb_m_s = min(max(wanted.z, -p["MPC_Z_VEL_MAX_DN"]), p["MPC_Z_VEL_MAX_UP"])
        if position_m.z <= 0:  # on the ground it cannot slide, and drift alone cannot lift it
            self.body.command(Vector(0.0, 0.0, climb_m_s if climb_m_s > 0.1 else 0.0))
        else:
            self.body.command(wanted._replace(z=climb_m_s))

    def _beyond_fence(self) -> bool:
        p, position_m = self.parameters, self.body.position_m
        return p["GF_ACTION"] != 0 and (
            0 < p["GF_MAX_HOR_DIST"] < math.dist(position_m[:2], self.home_m[:2])
            or 0 < p["GF_MAX_VER_DIST"] < position_m.z
            or not self.fence.allows(position_m)
        )

    def local(self, point_m: Vector) -> Vector:
        """A point as the estimator sees it."""
        origin_m = self.origin_m
        return Vector(point_m.x - origin_m.x, point_m.y - origin_m.y, point_m.z - origin_m.z)
