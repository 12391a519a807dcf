"""Gymnasium environments. Importing this registers one for each preset; see docs/extending.md."""

import gymnasium

from sim_bridge.gym.wrappers import Flat, FlatVector
from sim_bridge.missions import preset_files

__all__ = ["Flat", "FlatVector"]

PRESETS = {f"uavmec/{name.title().replace('-', '')}-v0": name for name in preset_files()}

for _id, _preset in PRESETS.items():
    gymnasium.register(
        _id,
        entry_point="sim_bridge.gym.envs:MissionEnv",
        vector_entry_point="sim_bridge.gym.envs:MissionVectorEnv",
        kwargs={"scenario": _preset},
    )
