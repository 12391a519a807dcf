"""The conditions that a model trained in, and those of a scenario beside them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sim_bridge.missions.interface import Ranges
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import user_demands
from sim_bridge.physics.draws import Draws


class _Condition(NamedTuple):
    words: str
    unit: str
    leeway: float  # a model is trusted this factor beyond what it met


_CONDITIONS = {
    "users": _Condition("the number of users", "", 2.0),
    "size_m": _Condition("the site's size", " m", 1.5),
    "floor_m": _Condition("the least height", " m", 1.25),
    "ceiling_m": _Condition("the greatest height", " m", 1.25),
    "rate_mbit_s": _Condition("the link's rate at 100 m and 45°", " Mbit/s", 1.5),
    "load": _Condition("all demand over that rate", "", 1.6),
    "buffer_s": _Condition("the time to empty a buffer at that rate", " s", 2.0),
    "max_speed_m_s": _Condition("the greatest speed", " m/s", 1.3),
    "slot_s": _Condition("the slot", " s", 1.3),
}
# Of a model that gives only its scenario. It may have been trained on others with other loads.
_BUILT_IN = "size_m", "floor_m", "ceiling_m", "rate_mbit_s", "buffer_s", "buildings"


def conditions(scenario: ServeScenario) -> dict[str, float]:
    side_m = np.full(1, 100 / 2**0.5)
    rate_mbit_s = float(scenario.channel.rate_mbit_s(side_m, side_m)[0]) + 1e-9
    floor_m, ceiling_m = scenario.site.service_heights_m
    offered_mbit = next(
        user_demands(scenario, Draws.for_training(0, 256 // scenario.users.count + 4))
    )
    return {
        "users": scenario.users.count,
        "size_m": scenario.site.size_m,
        "floor_m": floor_m,
        "ceiling_m": ceiling_m,
        "rate_mbit_s": rate_mbit_s,
        "load": float(offered_mbit.sum(axis=-1).mean()) / scenario.slot_s / rate_mbit_s,
        "buffer_s": scenario.computing.buffer_mbit / rate_mbit_s,
        "max_speed_m_s": scenario.limited_airframe.top_speed_m_s,
        "slot_s": scenario.slot_s,
        "buildings": float(scenario.has_buildings),
    }


def widened(ranges: Ranges, met: Mapping[str, float]) -> Ranges:
    known = {name: (value, *ranges.get(name, ())) for name, value in met.items()}
    return {name: (min(values), max(values)) for name, values in known.items()}


def outside_training(scenario: ServeScenario, trained: ServeScenario | Ranges) -> list[str]:
    """In words, each condition of the scenario that is well outside its range."""
    met, found, ranges = conditions(scenario), [], trained
    if isinstance(ranges, ServeScenario):
        own = conditions(ranges)
        ranges = {name: (own[name], own[name]) for name in _BUILT_IN}
    for name, (words, unit, leeway) in _CONDITIONS.items():
        low, high = ranges.get(name, (0.0, np.inf))
        if not low / leeway <= met[name] <= high * leeway:
            span = " to ".join(dict.fromkeys(f"{bound:.3g}" for bound in (low, high)))
            found.append(f"{words} is {met[name]:.3g}{unit}, and was {span}{unit} in training")
    if met["buildings"] > ranges.get("buildings", (0, 1))[1]:
        found.append("it met no buildings in training")
    return found
