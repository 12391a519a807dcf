"""An experiment's folder, whose figures and tables only the same experiment may write again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from uav_agent.errors import InputError, option
from uav_agent.system.files import replacing

_SETTINGS_FILE = "experiment.json"


def claim_folder(folder: Path, settings: Mapping[str, object], force: bool) -> None:
    """It must be new, empty, or left by these settings. A setting that is a list may have grown."""
    stored = msgspec.json.format(msgspec.json.encode(settings))
    is_used = folder.exists() and any(folder.iterdir())
    if is_used and not force and (held := _other_work(folder, msgspec.json.decode(stored))):
        raise InputError(
            f"{folder} holds {held}; choose another folder, or use {option('force', True)}, "
            "which keeps finished jobs and overwrites the figures and tables"
        )
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / _SETTINGS_FILE) as draft:
        draft.write_bytes(stored)


def _other_work(folder: Path, settings: dict[str, Any]) -> str | None:
    try:
        earlier = msgspec.json.decode((folder / _SETTINGS_FILE).read_bytes(), type=dict[str, Any])
    except FileNotFoundError, msgspec.DecodeError:
        return "other files"
    for name, was in earlier.items():
        now = settings.get(name)
        if isinstance(was, list) and isinstance(now, list):
            if lost := [str(item) for item in was if item not in now]:
                return f"results for more {name} ({', '.join(lost)})"
        elif was != now:
            return f"results for {name} = {was!r}, not {now!r}"
    return None
