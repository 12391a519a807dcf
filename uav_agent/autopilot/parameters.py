"""The PX4 parameters that decide what happens when something fails, and their safe values."""

import math
from collections.abc import Callable
from typing import NamedTuple

from uav_agent.autopilot.link import Link
from uav_agent.flight.airspace import OFFBOARD_LOSS_S, airspace_of
from uav_agent.flight.battery import LEAST_RESERVE, ReturnProfile
from uav_agent.site import Site

HEIGHT_SLACK_M = 3.0  # the drone overshoots a height, and the estimate of home's drifts
_SUPPLY_CHECK_OFF = 894281
_GRAVITY_M_S2 = 9.81


class Rule(NamedTuple):
    name: str
    value: int | float  # the cure; its type is the parameter's
    allows: Callable[[float], bool]
    purpose: str
    successor: Rule | None = None  # what later releases of PX4 have in its place
    optional: bool = False  # a PX4 without it lacks the danger too


class Limit(NamedTuple):
    """A bound that the operator chose. The flight must fit in it, and nothing here loosens it."""

    name: str
    kind: type
    least: float
    needed_for: str
    cure: str

    def allows(self, value: float) -> bool:
        return value <= 0 or value >= self.least  # zero or less turns each of them off


def rules(site: Site, home_z_m: float = 0.0, pace: float = 1.0) -> list[Rule]:
    """`pace` is how fast a simulator's clock runs; PX4 stretches its time-outs by it."""
    headroom_m = site.ceiling_m - home_z_m
    longest_loss_s = 2.0 if pace < 1.5 else 4 * pace
    noticed_s = OFFBOARD_LOSS_S if airspace_of(site).is_hard else 2.0
    sticks = "the sticks take the drone back"
    return [
        Rule(
            "COM_OF_LOSS_T",
            float(max(1, round(pace))),
            lambda v: 0.5 <= v <= (noticed_s if pace < 1.5 else longest_loss_s),
            f"a dead agent is noticed within 0.5 to {noticed_s:g} s",
        ),
        Rule("COM_OBL_RC_ACT", 3, lambda v: v in (3, 4), "return or land when the agent dies"),
        Rule("MAV_FWDEXTSP", 1, bool, "PX4 listens to setpoints", optional=True),
        Rule("COM_THROW_EN", 0, lambda v: not v, "the motors start without a throw", optional=True),
        Rule("COM_RC_IN_MODE", 3, lambda v: v != 4, "PX4 listens to the radio"),
        Rule(
            "COM_RC_OVERRIDE",
            3,
            lambda v: int(v) & 3 == 3,
            sticks,
            Rule("MAN_OVERRIDE_SPD", 1.0, lambda v: v > 0, sticks),
        ),
        Rule("COM_RC_STICK_OV", 30.0, lambda v: v <= 50, sticks, optional=True),
        Rule(
            "COM_FAIL_ACT_T",
            5.0,
            lambda v: 0.11 < v <= 10,  # at 0.1 or less they never do
            "the sticks work again within 10 s of a failsafe",
        ),
        Rule("NAV_RCL_ACT", 2, lambda v: v in (2, 3), "return or land when the radio is lost"),
        Rule("COM_RCL_EXCEPT", 0, lambda v: not int(v) & 4, "radio loss counts in Offboard too"),
        Rule(
            "COM_RC_LOSS_T",
            0.5 * max(1, round(pace)),
            lambda v: v <= longest_loss_s,
            "a lost radio is noticed within 2 s",
        ),
        Rule(
            "NAV_DLL_ACT",
            0,
            lambda v: v in (0, 2, 3),
            "go on, return or land when the data link is lost",
        ),
        Rule("COM_LOW_BAT_ACT", 3, lambda v: v in (2, 3), "return or land on a low battery"),
        Rule("BAT_CRIT_THR", 0.07, lambda v: v > 0.049, "PX4 acts before the battery is empty"),
        Rule(
            "COM_POS_FS_EPH",
            5.0,
            lambda v: 0 < v <= 10,
            "a position that is over 10 m wrong counts as lost",
            optional=True,
        ),
        Rule(
            "COM_WIND_MAX_ACT",
            3,
            lambda v: v != 4,
            "a strong wind does not stop the motors",
            optional=True,
        ),
        Rule(
            "NAV_TRAFF_AVOID",
            1,
            lambda v: v != 4,
            "passing traffic does not leave the drone hovering",
            optional=True,
        ),
        Rule("GF_ACTION", 3, lambda v: v in (3, 5), "return or land at PX4's own fence"),
        Rule("GF_PREDICT", 0, lambda v: not v, "PX4 warns that it can fly away", optional=True),
        Rule("COM_HOME_EN", 1, bool, "home is where the drone takes off", optional=True),
        Rule("RTL_TYPE", 0, lambda v: v == 0, "Return flies straight home, not by a mission"),
        Rule(
            "RTL_RETURN_ALT",
            float(round(min(site.service_heights_m[0], headroom_m))),
            lambda v: v <= headroom_m + 1,
            "Return stays under the site's ceiling",
        ),
        Rule("RTL_LAND_DELAY", 0.0, lambda v: 0 <= v <= 30, "Return ends in a landing"),
        Rule("RTL_PLD_MD", 0, lambda v: v != 2, "Return searches for no beacon", optional=True),
        Rule("COM_DISARM_LAND", 2.0, lambda v: v > 0, "disarm after landing"),
        Rule("COM_DISARM_PRFLT", 10.0, lambda v: v > 0, "disarm if no take-off follows arming"),
    ]


# Not for a board in HIL mode, which has no battery.
BATTERY_WATCHED = Rule(
    "CBRK_SUPPLY_CHK", 0, lambda v: v != _SUPPLY_CHECK_OFF, "PX4's battery failsafe is on"
)
# For PX4 SITL, while its SIM_BAT_DRAIN is the default.
STEADY_SIMULATED_BATTERY = Rule(
    "SIM_BAT_MIN_PCT",
    100.0,
    lambda v: v != 50,
    "by default the simulated battery loses half its charge in 30 s",
)
DEFAULT_SIMULATED_DRAIN_S = 60.0


def limits(site: Site, highest_m: float, farthest_m: float, service_s: float) -> list[Limit]:
    """Heights and distances are from home."""
    height = "site.ceiling_m" if site.free_altitude else "site.altitude_m"
    coast = f"the limiter counts on Return braking at {site.braking_m_s2:g} m/s²"
    braking = [
        Limit(name, float, site.braking_m_s2, coast, "lower site.braking_m_s2")
        for name in ("MPC_ACC_HOR", "MPC_JERK_AUTO")  # the second: that is reached within 1 s
        if airspace_of(site).is_hard
    ]
    return [
        *braking,
        Limit(
            "GF_MAX_VER_DIST",
            float,
            highest_m + HEIGHT_SLACK_M,
            f"the flight and Return climb to {highest_m:.0f} m",
            f"lower {height} and RTL_RETURN_ALT",
        ),
        Limit(
            "GF_MAX_HOR_DIST",
            float,
            farthest_m,
            f"the site's margin reaches {farthest_m:.0f} m from home",
            "shrink the site",
        ),
        Limit(
            "COM_FLT_TIME_MAX",
            int,
            service_s + site.altitude_m + 30,
            f"the service takes {service_s:g} s, after the climb",
            "serve for less time",
        ),
        Limit(
            "MPC_TILTMAX_AIR",
            float,
            math.degrees(math.atan(site.braking_m_s2 / _GRAVITY_M_S2)),
            f"the limiter counts on braking at {site.braking_m_s2:g} m/s²",
            "lower site.braking_m_s2",
        ),
    ]


def read_return_profile(link: Link, height_m: float, wait_s: float) -> ReturnProfile:
    default = ReturnProfile()

    def read(name: str, otherwise: float) -> float:
        value = link.read_parameter(name, float)
        return value if value is not None and value > 0 else otherwise

    levels = (read(f"BAT_{level}_THR", 0) for level in ("LOW", "CRIT", "EMERGEN"))
    return ReturnProfile(
        height_m=height_m,
        cruise_m_s=min(read("MPC_XY_CRUISE", default.cruise_m_s), read("MPC_XY_VEL_MAX", math.inf)),
        acceleration_m_s2=read("MPC_ACC_HOR", default.acceleration_m_s2),
        climb_m_s=read("MPC_Z_V_AUTO_UP", default.climb_m_s),
        descent_m_s=read("MPC_Z_V_AUTO_DN", default.descent_m_s),
        slow_below_m=read("MPC_LAND_ALT1", default.slow_below_m),
        landing_m_s=read("MPC_LAND_SPEED", default.landing_m_s),
        crawl_m_s=read("MPC_LAND_CRWL", default.crawl_m_s),
        wait_s=max(0.0, wait_s),
        reserve=max(LEAST_RESERVE, *levels),
    )
