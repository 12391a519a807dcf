"""Scenarios: typed, frozen values read from TOML."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from sim_bridge.scenario import layers
from sim_bridge.scenario.building import build
from sim_bridge.scenario.catalog import MISSIONS, Scenario
from sim_bridge.scenario.common import FORMAT_VERSION
from sim_bridge.scenario.layers import Setting, Settings, is_own, preset_names
from sim_bridge.scenario.relay import RelayScenario
from sim_bridge.scenario.serve import ServeScenario
from uav_agent.errors import InputError, unknown

__all__ = [
    "RelayScenario",
    "Scenario",
    "ServeScenario",
    "load_scenario",
    "preset_names",
    "scenario_from_dict",
    "scenario_to_dict",
]


def load_scenario(name_or_path: str | Path, overrides: Iterable[str] | None = ()) -> Scenario:
    """A preset or a file, with `KEY=VALUE` overrides."""
    path = layers.locate(str(name_or_path))
    *bases, own = layers.read_layers(path)
    named = {"name": Setting(path.stem, str(path))}
    changes = layers.parse_overrides(list(overrides or ()))
    return _build(layers.merge([*bases, named, own, changes]))


def scenario_to_dict(scenario: Scenario) -> dict[str, Any]:
    """Plain data, for a log, a model or a checkpoint."""
    tables = msgspec.json.decode(msgspec.json.encode(scenario))
    return {"format_version": FORMAT_VERSION, "mission": scenario.mission, **tables}


def scenario_from_dict(data: Mapping[str, Any], stand_ins: bool = False) -> Scenario:
    """The scenario stored in a log or a model. It never runs a `file.py:name` part.

    Such a part is refused, or with `stand_ins` replaced by the default part.
    """
    settings = {key: Setting(value, "stored scenario") for key, value in layers.flatten(data)}
    layers.check_version(settings.pop("format_version", None))
    for key, (value, _) in list(settings.items()):
        if key.endswith(".kind") and is_own(str(value)):
            if not stand_ins:
                raise InputError(f"the stored scenario needs {value}; give the scenario's file")
            table = key.removesuffix("kind")
            settings = {k: v for k, v in settings.items() if not k.startswith(table)}
    return _build(settings)


def _build(settings: Settings) -> Scenario:
    mission, origin = settings.pop("mission", Setting("serve", ""))
    if str(mission) not in MISSIONS:
        raise InputError(f"{origin}: {unknown('mission', str(mission), MISSIONS)}")
    return build(MISSIONS[mission], settings)
