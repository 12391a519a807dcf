"""A key either acts in a command, or that command says that it does not."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

from sim_bridge.missions import find_mission, preset_files
from sim_bridge.missions.scenario import Scenario
from sim_bridge.missions.unused import Unused, Use, unused_in_any_mission
from sim_bridge.scenario import load_scenario, scenario_to_dict
from sim_bridge.scenario.as_read import is_stored
from sim_bridge.scenario.layers import flatten


def unused_keys(scenario: Scenario, use: Use) -> dict[str, str]:
    """The keys that the user has changed and that cannot act in this use, each with the reason."""
    own = find_mission(scenario.mission).unused(scenario, use)
    return changed_among(scenario, [*unused_in_any_mission(scenario, use), *own])


def changed_among(scenario: Scenario, groups: Iterable[Unused]) -> dict[str, str]:
    """A key counts as changed if it differs from the preset that the scenario is nearest to."""
    values = _values(scenario)
    presets = [p for p in _presets() if p["mission"] == scenario.mission] or [values]
    changed = min(([k for k in values if values[k] != p.get(k)] for p in presets), key=len)
    changed = [key for key in changed if key != "quadrotor.described"]  # other keys set it
    found: dict[str, str] = {}
    for names, reason in groups:
        for key in changed:
            if any(f"{key}.".startswith(f"{name}.") for name in names):
                found.setdefault(key, reason)
    return found


def notes(reasons: dict[str, str]) -> list[str]:
    """A sentence for each reason."""
    keys = defaultdict(list)
    for key, reason in reasons.items():
        keys[reason].append(key)
    return [
        f"{', '.join(each)} {'has' if len(each) == 1 else 'have'} no effect here: {reason}"
        for reason, each in keys.items()
    ]


def _values(scenario: Scenario) -> dict[str, Any]:
    return {k: v for k, v in flatten(scenario_to_dict(scenario)) if not is_stored(k)}


@cache
def _presets() -> list[dict[str, Any]]:
    return [_values(load_scenario(name)) for name in preset_files()]
