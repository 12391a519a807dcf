"""What `preflight` and `doctor` share: the policy's check, and how checks are shown."""

from collections.abc import Sequence
from typing import Any, NoReturn

from typer import Exit

from sim_bridge.policies import load_policy
from sim_bridge.scenario import Scenario
from uav_agent.errors import InputError
from uav_agent.preflight import Check
from uavmec.terminal import finish, table


def check_policy(name: str | None, scenario: Scenario, cure: str) -> tuple[Check, Any]:
    """The check, and the policy if it passed."""
    try:
        loaded = load_policy(name, scenario)
    except InputError as error:
        return Check("policy", False, str(error), cure), None
    found = f"{loaded.name} {'passes its self-test' if loaded.sha256 else 'loads'}"
    return Check("policy", True, found, ""), loaded.policy


def finish_checks(checks: Sequence[Check], as_json: bool) -> NoReturn:
    """Show each check's verdict and finding, with the cure of those that failed, and exit."""
    rows = [
        (name, "ok" if passed else "FAILED", found, "" if passed else cure)
        for name, passed, found, cure in checks
    ]
    passed = all(check.passed for check in checks)
    result = {"passed": passed, "checks": [check._asdict() for check in checks]}
    finish(result, table(["check", "result", "found", "cure"], rows), as_json=as_json)
    raise Exit(0 if passed else 1)
