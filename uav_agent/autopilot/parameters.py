"""The PX4 parameters that decide what happens when something fails, and their safe values."""

from collections.abc import Callable
from typing import NamedTuple

from uav_agent.site import Site


class Rule(NamedTuple):
    name: str
    value: int | float  # the cure; its type is the parameter's
    allows: Callable[[float], bool]
    purpose: str
    successor: "Rule | None" = None  # what later releases of PX4 have in its place


def rules(site: Site, home_z_m: float = 0.0, pace: float = 1.0) -> list[Rule]:
    """`pace` is how fast a simulator's clock runs; PX4 stretches the Offboard time-out by it."""
    headroom_m = site.ceiling_m - home_z_m
    longest_loss_s = 2.0 if pace < 1.5 else 4 * pace
    sticks = "the sticks take the drone back"
    return [
        Rule(
            "COM_OF_LOSS_T",
            float(max(1, round(pace))),
            lambda v: 0.5 <= v <= longest_loss_s,
            "a dead agent is noticed within 0.5 to 2 s",
        ),
        Rule("COM_OBL_RC_ACT", 3, lambda v: v in (3, 4), "return or land when the agent dies"),
        Rule(
            "COM_RC_OVERRIDE",
            3,
            lambda v: int(v) & 3 == 3,
            sticks,
            Rule("MAN_OVERRIDE_SPD", 1.0, lambda v: v > 0, sticks),
        ),
        Rule("NAV_RCL_ACT", 2, lambda v: v in (2, 3), "return or land when the radio is lost"),
        Rule("COM_RCL_EXCEPT", 0, lambda v: not int(v) & 4, "radio loss counts in Offboard too"),
        Rule(
            "NAV_DLL_ACT",
            0,
            lambda v: v in (0, 2, 3),
            "go on, return or land when the data link is lost",
        ),
        Rule("COM_LOW_BAT_ACT", 3, lambda v: v in (2, 3), "return or land on a low battery"),
        Rule("GF_ACTION", 3, lambda v: v in (3, 5), "return or land at PX4's own fence"),
        Rule(
            "RTL_RETURN_ALT",
            float(round(min(site.altitude_m, headroom_m))),
            lambda v: v <= headroom_m + 1,
            "Return stays under the site's ceiling",
        ),
        Rule("COM_DISARM_LAND", 2.0, lambda v: v > 0, "disarm after landing"),
        Rule("COM_DISARM_PRFLT", 10.0, lambda v: v > 0, "disarm if no take-off follows arming"),
    ]
