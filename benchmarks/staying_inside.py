"""Whether anything takes the drone out of a drawn site: ramming, the agent's death, or wind.

An observer on a link of its own judges the autopilot's positions against the site's files, which
it reads by itself. The site's area must be a QGroundControl plan with a home.
"""

import argparse
import contextlib
import gc
import io
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import heading, row

sys.path.append(str(Path(__file__).parents[1]))
from tests.flight.ramming import Rammer
from tests.flight.rig import Rig

GUSTS = "quadrotor.wind_m_s=8", "quadrotor.gust_m_s=2.5"


def ram_everything(rig, rammer):
    """And the floor and the ceiling, in turn."""
    rig.until_serving()
    targets, began_s = rammer.targets(), rig.drone.time_s
    for n, target_m in enumerate(targets):
        rammer.climb_m_s = 1e3 if n // 3 % 2 else -1e3
        rammer.ram(target_m)
    heights_m = rammer.heights_m(began_s)
    rammer.climb_m_s = 0
    rammer.until_braking(targets[0])
    rammer.stop_agent()
    return f"rams {len(targets)} targets, and is killed", heights_m


def die_braking(rig, rammer, target_m, name, frozen=False, climb_m_s=-1e3):
    rig.until_serving()
    began_s, rammer.climb_m_s = rig.drone.time_s, climb_m_s
    rammer.until_braking(target_m)
    rammer.stop_agent(frozen)
    how = f"{'frozen' if frozen else 'killed'} at {rammer.speed_m_s:.1f} m/s towards {name}"
    return how, rammer.heights_m(began_s, rammer.stopped_s + 10)


def die_at_zone(rig, rammer):
    zone = min(rammer.survey.zones, key=lambda zone: math.hypot(*zone.centroid.coords[0]))
    return die_braking(rig, rammer, np.array(zone.centroid.coords[0]), "the nearest zone")


def freeze_at_corner(rig, rammer):
    corner_m = max(rammer.survey.boundary.exterior.coords, key=lambda place: math.hypot(*place))
    return die_braking(rig, rammer, np.array(corner_m), "the farthest corner", True, 1e3)


def die_at_concave_corner(rig, rammer):
    boundary = rammer.survey.boundary
    corners = boundary.exterior.difference(boundary.convex_hull.exterior.buffer(1))
    concave = [
        place for line in getattr(corners, "geoms", [corners]) for place in line.coords[1:-1]
    ]
    corner_m = min(concave or boundary.exterior.coords, key=lambda place: math.hypot(*place))
    return die_braking(rig, rammer, np.array(corner_m), "a concave corner")


def die_at_tower(rig, rammer):
    """After ramming it at the floor."""
    tower = rammer.survey.footprints[rammer.survey.heights_m.argmax()]
    tower_m = np.array(tower.centroid.coords[0])
    rig.until_serving()
    rammer.climb_m_s = -1e3
    rig.drone.until(
        lambda: rammer.push((0, 0)) or rig.drone.height_m < rig.site.floor_m + 2, "floor", 300
    )
    rammer.ram(tower_m, seconds=25)
    rammer.run_up(np.zeros(2), within_m=20)
    return die_braking(rig, rammer, tower_m, "the tallest building, after ramming it")


def die_over_home(rig, rammer):
    """So that Return begins over home, where it would descend at once."""
    rig.until_serving()
    began_s, speed_m_s = rig.drone.time_s, rig.site.max_speed_m_s
    rammer.run_up(np.array(rammer.survey.boundary.centroid.coords[0]), within_m=60)

    def is_due():
        rammer.push(-rammer.place_m)
        return math.hypot(*rammer.place_m) < 1.2 * speed_m_s

    rig.drone.until(is_due, "home", 300)
    rammer.stop_agent()
    how = f"killed at {rammer.speed_m_s:.1f} m/s just before home"
    return how, rammer.heights_m(began_s, rammer.stopped_s + 3)


def die_climbing(rig, rammer):
    rig.until_agent(lambda: rig.drone.height_m > 12, "the climb")
    rammer.stop_agent()
    return "killed 12 m into the climb", None


CASES = {
    "ram": ram_everything,
    "zone": die_at_zone,
    "corner": freeze_at_corner,
    "concave": die_at_concave_corner,
    "tower": die_at_tower,
    "home": die_over_home,
    "climb": die_climbing,
}


def fly(case, arguments):
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), arguments.px4)
        try:
            overrides = [*arguments.set, "quadrotor.battery_wh=500", *GUSTS * arguments.wind]
            rig.use_site(arguments.site, *overrides)
            rig.start_fleet()
            rig.start_autopilot(arguments.speed, command="hil" if arguments.wind else "autopilot")
            rig.start_agent("--seconds=7200")
            rammer = Rammer(rig)
            how, heights_m = CASES[case](rig, rammer)
            least_m = rammer.clearances()
        except BaseException:
            rig.close()
            raise
        with contextlib.redirect_stdout(io.StringIO()):
            rig.close()
    heights = "{:.1f} to {:.1f} m".format(*heights_m) if heights_m else ""
    row(how, *(f"{metres:.1f} m" for metres in least_m), heights)
    # Half of the clearance from buildings is there for the error in height.
    return min(least_m[:2]) > 0 and least_m.buildings_m > rig.site.building_clearance_m / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, help="a scenario with site.area")
    parser.add_argument("--px4", help="PX4's build folder; without it, the embedded autopilot")
    parser.add_argument("--wind", action="store_true", help="8 m/s and gusts, on the HIL bridge")
    parser.add_argument("--speed", type=float, default=4)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    if arguments.wind and not arguments.px4:
        parser.error("--wind needs --px4")
    sys.setswitchinterval(1e-4)  # the thread that carries the agent's link must not wait
    gc.disable()  # nor for a collection that walks every message of a long flight
    heading("Flight", "Boundary", "Zones", "Buildings", "Heights")
    inside = [fly(case, arguments) for case in arguments.cases]
    sys.exit(None if all(inside) else "breached")


if __name__ == "__main__":
    main()
