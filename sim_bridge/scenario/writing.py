"""A loaded scenario as one file again, for another process or another computer."""

from collections.abc import Callable, Mapping
from typing import Any

import tomli_w

from sim_bridge.missions.scenario import Scenario
from sim_bridge.scenario import scenario_to_dict
from sim_bridge.scenario.catalog import built_in_kinds
from sim_bridge.scenario.layers import is_own, is_path
from uav_agent.errors import InputError


def scenario_to_toml(scenario: Scenario, relocate: Callable[[str], str]) -> str:
    """`relocate` gives each path in it as the new file is to name it."""
    return tomli_w.dumps(_written(scenario_to_dict(scenario), "", relocate))


def _written(
    table: Mapping[str, Any], prefix: str, relocate: Callable[[str], str]
) -> dict[str, Any]:
    written: dict[str, Any] = {}
    for name, value in table.items():
        if name == "kind" and not (is_own(value) or value in built_in_kinds()):
            raise InputError(
                f"another process cannot load the {prefix.rstrip('.')} {value}; put it in a file, "
                f"and set {prefix}kind to file.py:{value}"
            )
        if isinstance(value, dict):
            written[name] = _written(value, f"{prefix}{name}.", relocate)
        elif value is not None:
            written[name] = relocate(value) if is_path(prefix + name, value) else value
    return written
