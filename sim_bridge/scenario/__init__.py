"""Scenarios: typed, frozen values read from TOML."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from sim_bridge.missions import DEFAULT_MISSION, find_mission, preset_files
from sim_bridge.missions.scenario import FORMAT_VERSION, Scenario
from sim_bridge.scenario import as_read, layers
from sim_bridge.scenario.building import build
from sim_bridge.scenario.catalog import built_in_kinds
from sim_bridge.scenario.layers import Setting, Settings
from uav_agent.errors import InputError, option


def load_scenario(name_or_path: str | Path, overrides: Iterable[str] | None = ()) -> Scenario:
    """A preset or a file, with `KEY=VALUE` overrides."""
    path = layers.locate(str(name_or_path))
    *bases, own = layers.read_layers(path)
    named = {"name": Setting(path.stem, str(path))}
    changes = layers.parse_overrides(list(overrides or ()), option("overrides"))
    settings = layers.merge([*bases, named, own, changes])
    as_read.refuse_stored_keys(settings)
    presets = tuple(map(str, preset_files().values()))
    own_keys = {key for key, setting in settings.items() if not setting.origin.startswith(presets)}
    return _with_files(as_read.joined(settings), own_keys)


def with_overrides(scenario: Scenario, overrides: Iterable[str]) -> Scenario:
    """A loaded scenario, with `KEY=VALUE` overrides. The tables that they leave alone are kept."""
    changes = layers.parse_overrides(list(overrides), option("overrides"))
    as_read.refuse_stored_keys(changes)
    changed = {key.partition(".")[0] for key in changes}
    if changed & {"site", "users"}:  # the files of one are read in the light of the other
        changed |= {"site", "users"}
    kept = {
        name: table
        for name, table in msgspec.structs.asdict(scenario).items()
        if isinstance(table, msgspec.Struct) and name not in changed
    }
    rest = {name: value for name, value in scenario_to_dict(scenario).items() if name not in kept}
    del rest["format_version"]
    settings = {key: Setting(value, scenario.name) for key, value in layers.flatten(rest)}
    merged = layers.merge([as_read.changed(settings, changes), changes])
    built = _with_files(merged, set(changes))
    try:
        return msgspec.structs.replace(built, **kept)
    except ValueError as error:  # a changed table does not suit one that was kept
        raise InputError(f"{option('overrides')}: {error}") from None


def scenario_to_dict(scenario: Scenario) -> dict[str, Any]:
    """Plain data, for a log, a model or a checkpoint."""
    tables = msgspec.json.decode(msgspec.json.encode(scenario))
    return {"format_version": FORMAT_VERSION, "mission": scenario.mission, **tables}


def scenario_from_dict(data: Mapping[str, Any], stand_ins: bool = False) -> Scenario:
    """The scenario stored in a log or a model. It never runs a part of a user's own.

    Such a part is refused, or with `stand_ins` replaced by the default part.
    """
    settings = {key: Setting(value, "stored scenario") for key, value in layers.flatten(data)}
    layers.check_version(settings.pop("format_version", None))
    for key, (value, _) in list(settings.items()):
        if key.endswith(".kind") and str(value) not in built_in_kinds():
            if not stand_ins:
                raise InputError(f"the stored scenario needs {value}; give the scenario's file")
            table = key.removesuffix("kind")
            settings = {k: v for k, v in settings.items() if not k.startswith(table)}
    return _build(settings)


def _with_files(settings: Settings, own_keys: set[str]) -> Scenario:
    """The site's files are read, unless the settings hold what was read of them."""
    scenario = _build(settings)
    if not as_read.names_files(scenario) or any(map(as_read.is_stored, settings)):
        return scenario
    from sim_bridge.inputs.placement import tell  # slow to import, as is the next
    from sim_bridge.scenario.site_files import with_site_files

    scenario = with_site_files(scenario, own_keys & settings.keys())
    tell(scenario.input_notes)
    return scenario


def _build(settings: Settings) -> Scenario:
    name, origin = settings.pop("mission", Setting(DEFAULT_MISSION, ""))
    try:
        mission = find_mission(str(name))
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    scenario: Scenario = build(mission.scenario, settings)
    return scenario
