"""`uavmec doctor`: whether this computer is fit to run the agent."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uavmec.flight_options import AUTOPILOT_URL
from uavmec.options import Json, Keys, Overrides, PolicyName
from uavmec.terminal import say

_INSTALLED = "the installed one"


def doctor(
    scenario: Annotated[
        str | None,
        Argument(metavar="SCENARIO", help="A preset or a TOML file.", show_default=_INSTALLED),
    ] = None,
    autopilot: Annotated[
        str | None, Option(metavar="URL", help="The autopilot's link.", show_default=_INSTALLED)
    ] = None,
    policy: PolicyName = None,
    overrides: Overrides = None,
    log_dir: Annotated[
        Path | None, Option(help="Where logs will go.", show_default=_INSTALLED)
    ] = None,
    keys: Keys = None,
    prefix: Annotated[Path, Option(help="As it was given to install.sh.")] = Path("/"),
    as_json: Json = False,
) -> None:
    """Check the companion's serial port, link, model, tick latency and disk, each with its cure."""
    from uav_agent.preflight import ANCHOR_CURE, Check
    from uavmec.checks import finish_checks
    from uavmec.companion import checkup, settings
    from uavmec.flying import load_for_flight

    etc = prefix / "etc/uavmec"
    installed = (etc / settings.UNIT_FILE).exists()
    if installed:
        scenario = scenario or str(etc / settings.SITE_FILE)
        autopilot = autopilot or settings.installed_autopilot(etc)
        log_dir, keys = log_dir or prefix / "var/lib/uavmec/logs", keys or etc / "keys"
    else:
        say(f"no bundle is installed in {etc}, so the agent's own defaults stand in")
    world, _ = load_for_flight(scenario or "field", overrides)
    url = autopilot or AUTOPILOT_URL
    say(f"checking this computer, and the autopilot at {url}")
    checks = [
        *checkup.autopilot_checks(url),
        *checkup.policy_checks(policy, world),
        *checkup.disk_checks(log_dir or Path()),
        *([checkup.keys_check(keys)] if keys else []),
    ]
    if installed:
        anchored = world.site.anchor is not None
        checks.append(Check("site anchor", anchored, "given" if anchored else "none", ANCHOR_CURE))
    finish_checks(checks, as_json)
