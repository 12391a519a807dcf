"""What was read from a site's files. It is stored with a scenario, but no user writes it.

It stays good for as long as the keys in `BEARING` keep their values.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from sim_bridge.missions.scenario import Scenario
from sim_bridge.scenario.layers import AS_READ, SITE_FILES, Setting, Settings, flatten
from uav_agent.errors import InputError
from uav_agent.site import SiteMap

STORED = ("site.map", "users.fixed", "input_notes")
_FROM_AREA = ("site.size_m", "site.latitude_deg", "site.longitude_deg")
BEARING = (
    *SITE_FILES,
    *_FROM_AREA,
    *("site.building_height_m", "site.building_clearance_m", "site.margin_m"),
    *("users.count", "users.columns"),
)


def is_stored(key: str) -> bool:
    return any(f"{key}.".startswith(f"{name}.") for name in STORED)


def comparable(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A stored scenario's keys, with a short digest for what was read, and no path of a site's."""
    return {
        key: hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:12]
        if is_stored(key)
        else value
        for key, value in flatten(stored)
        if key not in (*SITE_FILES, "input_notes") and (value or not is_stored(key))
    }


def names_files(scenario: Scenario) -> bool:
    return bool(scenario.site.area or scenario.site.buildings or scenario.users.table)


def is_needed(scenario: Scenario) -> bool:
    """A program may have given the scenario a map that no file holds."""
    return names_files(scenario) or scenario.site.map != SiteMap() or bool(scenario.users.fixed)


def refuse_stored_keys(settings: Settings) -> None:
    for key in filter(is_stored, settings):
        raise InputError(
            f"{settings[key].origin}: {key} is not a key; "
            "a map comes from site.area and site.buildings, and fixed devices from users.table"
        )


def changed(was: Settings, changes: Settings) -> Settings:
    """`was`, less what it took from its files if the changes bear on that."""
    values = {key: setting.value for key, setting in was.items()}
    bearing = {*BEARING} - {
        *([] if values.get("users.table") else ["users.count", "users.columns"]),
        *([] if values.get("site.buildings") else ["site.building_clearance_m", "site.margin_m"]),
    }
    if not any(values.get(key) for key in SITE_FILES):
        bearing = {*SITE_FILES}
    if all(changes[key].value == values.get(key) for key in bearing & changes.keys()):
        return was
    derived = [*_FROM_AREA] if values.get("site.area") else []
    if derived and values["site.ground_amsl_m"] == (values["site.map.home_amsl_m"] or 0):
        derived.append("site.ground_amsl_m")
    return {key: each for key, each in was.items() if not (is_stored(key) or key in derived)}


def split(stored: Mapping[str, Any], written: Mapping[str, Any]) -> bytes:
    """The file that goes beside a scenario's TOML: what was read, and for which values."""
    read = {key: value for key, value in flatten(stored) if is_stored(key)}
    return msgspec.json.encode(read | {k: v for k, v in flatten(written) if k in BEARING})


def joined(settings: Settings) -> Settings:
    """With what the file that `as_read` names holds, if these settings leave that good."""
    if (named := settings.pop(AS_READ, None)) is None:
        return settings
    try:
        values = msgspec.json.decode(Path(named.value).read_bytes(), type=dict[str, Any])
    except (OSError, TypeError, msgspec.DecodeError) as error:
        raise InputError(f"{named.origin}: {AS_READ} cannot be read: {error}") from None
    was = settings | {key: Setting(value, named.origin) for key, value in values.items()}
    own_file = named.origin.rpartition(", line")[0]
    changes = {
        key: setting
        for key, setting in settings.items()
        if key in BEARING and setting.value != values.get(key)
        if not (key in SITE_FILES and _is_as_written(setting, own_file, values.get(key)))
    }
    return changed(was, changes) | changes


def _is_as_written(path: Setting, file: str, stored: str | None) -> bool:
    """A path is read as from the folder of its file, which may since have moved."""
    return path.origin.startswith(file) and path.value == str(Path(file).parent / (stored or ""))
