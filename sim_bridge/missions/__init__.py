"""What the drone is for. Each folder here is one mission, and all that is particular to it.

A folder needs `mission.py`, whose `MISSION` is an `interface.Mission`. It may have `presets/`.
"""

import importlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uav_agent.errors import unknown

if TYPE_CHECKING:
    from sim_bridge.missions.interface import Mission

DEFAULT_MISSION = "serve"

_HERE = Path(__file__).parent


@cache
def missions() -> dict[str, Mission[Any]]:
    """Every mission by its name, the default first."""
    names = sorted(path.parent.name for path in _HERE.glob("*/mission.py"))
    return {
        name: importlib.import_module(f"{__name__}.{name}.mission").MISSION
        for name in [DEFAULT_MISSION, *names]
    }


def find_mission(name: str) -> Mission[Any]:
    if name not in missions():
        raise unknown("mission", name, missions())
    return missions()[name]


@cache
def preset_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_HERE.glob("*/presets/*.toml"))}
