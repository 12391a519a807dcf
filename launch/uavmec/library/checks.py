"""`preflight` and `doctor`: whether the aircraft and its companion are fit to fly."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uavmec.console import say
from uavmec.library import arguments
from uavmec.library.arguments import AUTOPILOT_URL, Pairs, PathLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable

if TYPE_CHECKING:
    from uav_agent.autopilot.check import Check


@dataclass(frozen=True, repr=False)
class Checks(Result):
    """Each check's finding, and a failed one's cure. `to_dataframe` has a row for each."""

    checks: list["Check"]

    @property
    def succeeded(self) -> bool:
        return all(check.passed for check in self.checks)

    def blocks(self) -> list[Block]:
        rows = [
            (name, "ok" if passed else "FAILED", found, "" if passed else cure)
            for name, passed, found, cure in self.checks
        ]
        return [TextTable(["check", "result", "found", "cure"], rows)]

    def _figures(self) -> Mapping[str, object]:
        return {"passed": self.succeeded, "checks": self._rows()}

    def _rows(self) -> list[dict[str, Any]]:
        return [check._asdict() for check in self.checks]


def preflight(
    url: str,
    *,
    system_id: int | None = None,
    scenario: ScenarioLike = "field",
    policy: PathLike | None = None,
    overrides: Pairs = None,
    simulated: bool = False,
    set_parameters: bool = False,
) -> Checks:
    """Run the agent's checks before arming. It never arms."""
    from uav_agent.autopilot import preflight as checking
    from uav_agent.autopilot.check import Check, Permissions
    from uav_agent.autopilot.link import Link
    from uavmec.companion.checkup import check_policy
    from uavmec.processes.limits import for_flight

    world, _ = for_flight(arguments.load_scenario(scenario, overrides))
    site, name = world.site, arguments.policy_name(policy)
    simulated, set_parameters = simulated is True, set_parameters is True
    checks = [check_policy(name, world, "export it again, or choose another")[0]]
    say(f"checking the autopilot at {url}")
    with Link(url, system_id=_system_id(system_id)) as link:
        link.start_streams(simulated=simulated)
        anchored = simulated or site.anchor is not None
        found = "given" if site.anchor else "around home" if simulated else "none"
        checks.append(Check("site anchor", anchored, found, checking.anchor_cure()))
        anchor = site.anchor or checking.anchor_around_home(link, site)
        may = Permissions(simulated, set_parameters, tidy_fence=simulated or set_parameters)
        may = Permissions() if link.telemetry.armed else may
        checks += checking.run_checks(link, site, anchor, may, world.duration_s).checks
        checks += checking.check_px4_agrees(link)
    return Checks(checks)


def _system_id(value: object) -> int | None:
    return arguments.optional_whole("system_id", value, 1, 255)


def doctor(
    scenario: "ScenarioLike | None" = None,
    *,
    autopilot: str | None = None,
    system_id: int | None = None,
    policy: PathLike | None = None,
    overrides: Pairs = None,
    log_dir: PathLike | None = None,
    keys: PathLike | None = None,
    prefix: PathLike = "/",
) -> Checks:
    """Check this companion's serial port, link, model, tick latency and disk.

    What is left out is taken from the bundle that is installed under `prefix`.
    """
    from uav_agent.autopilot.check import Check
    from uav_agent.autopilot.preflight import anchor_cure
    from uavmec.companion import checkup, settings
    from uavmec.processes.limits import for_flight

    root, logs = arguments.path("prefix", prefix), arguments.optional_path("log_dir", log_dir)
    etc, key_folder = root / "etc/uavmec", arguments.optional_path("keys", keys)
    installed = (etc / settings.UNIT_FILE).exists()
    if installed:
        scenario = scenario or etc / settings.SITE_FILE
        autopilot = autopilot or settings.installed_autopilot(etc)
        system_id = settings.installed_system_id(etc) if system_id is None else system_id
        logs, key_folder = logs or root / "var/lib/uavmec/logs", key_folder or etc / "keys"
    else:
        say(f"no bundle is installed in {etc}, so the agent's own defaults stand in")
    world, _ = for_flight(arguments.load_scenario(scenario or "field", overrides))
    url = autopilot or AUTOPILOT_URL
    say(f"checking this computer, and the autopilot at {url}")
    checks = [
        *checkup.autopilot_checks(url, _system_id(system_id)),
        *checkup.policy_checks(arguments.policy_name(policy), world),
        *checkup.disk_checks(logs or Path()),
        *([checkup.keys_check(key_folder)] if key_folder else []),
    ]
    if installed:
        anchored = world.site.anchor is not None
        checks.append(
            Check("site anchor", anchored, "given" if anchored else "none", anchor_cure())
        )
    return Checks(checks)
