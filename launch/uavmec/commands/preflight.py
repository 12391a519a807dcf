from typing import Annotated

from typer import Argument, Option

from uavmec import flight_options as flight
from uavmec.options import Json, Overrides, PolicyName
from uavmec.terminal import say


def preflight(
    url: Annotated[str, Argument(metavar="URL", help="The autopilot's link.")],
    scenario: Annotated[str, Option(help="The preset or TOML file to be flown.")] = "field",
    policy: PolicyName = None,
    overrides: Overrides = None,
    simulated: flight.Simulated = False,
    set_parameters: flight.SetParameters = False,
    as_json: Json = False,
) -> None:
    """Run the agent's checks before arming, and show each failure's cure. It never arms."""
    from uav_agent import preflight as checking
    from uav_agent.link import Link
    from uavmec.checks import check_policy, finish_checks
    from uavmec.flying import load_for_flight

    world, _ = load_for_flight(scenario, overrides)
    site = world.site
    checks = [check_policy(policy, world, "export it again, or choose another")[0]]
    say(f"checking the autopilot at {url}")
    with Link(url) as link:
        link.start_streams()
        anchored = simulated or site.anchor is not None
        found = "given" if site.anchor else "around home" if simulated else "none"
        checks.append(checking.Check("site anchor", anchored, found, checking.ANCHOR_CURE))
        anchor = site.anchor or checking.anchor_around_home(link, site)
        on_ground = not link.telemetry.armed
        may = checking.Permissions(simulated and on_ground, set_parameters and on_ground)
        checks += checking.run_checks(link, site, anchor, may).checks
    finish_checks(checks, as_json)
