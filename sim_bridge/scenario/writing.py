"""A loaded scenario as a file again, for another process or another computer."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from sim_bridge.missions.scenario import Scenario
from sim_bridge.scenario import as_read, scenario_to_dict
from sim_bridge.scenario.catalog import built_in_kinds
from sim_bridge.scenario.layers import AS_READ, is_own, is_path
from uav_agent.errors import InputError


def write_scenario(scenario: Scenario, path: Path, relocate: Callable[[str], str]) -> None:
    """`relocate` gives each path in it as the new file is to name it.

    What was read from the site's files goes into a second file beside it, so they are not needed.
    """
    stored = scenario_to_dict(scenario)
    written = _written(stored, "", relocate)
    if as_read.is_needed(scenario):
        beside = path.with_suffix(".map.json")
        beside.write_bytes(as_read.split(stored, written))
        written = {AS_READ: beside.name, **written}
    path.write_text(tomli_w.dumps(written), "utf-8")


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
        if as_read.is_stored(prefix + name):
            continue
        if isinstance(value, dict):
            written[name] = _written(value, f"{prefix}{name}.", relocate)
        elif value is not None:
            written[name] = relocate(value) if is_path(prefix + name, value) else value
    return written
