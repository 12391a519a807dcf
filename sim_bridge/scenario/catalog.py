"""The parts that a scenario file can name."""

from collections.abc import Mapping, Sequence

from sim_bridge.missions import missions
from sim_bridge.physics.airframe import Airframe, VelocityLoop
from sim_bridge.physics.channel import AirToGround, Channel
from sim_bridge.physics.demand import Bursty, Demand
from sim_bridge.physics.mobility import GaussMarkov, Mobility
from sim_bridge.physics.part import Part
from sim_bridge.physics.power import Power, RotaryWing

_COMMON: dict[type[Part], list[type[Part]]] = {
    Mobility: [GaussMarkov],
    Demand: [Bursty],
    Channel: [AirToGround],
    Airframe: [VelocityLoop],
    Power: [RotaryWing],
}


def kinds(base: type) -> dict[str, type[Part]]:
    """By their `kind`, with those that any mission brings. Empty if `base` is no part's base."""
    return {_kind(part): part for table in _tables() for part in table.get(base, ())}


def built_in_kinds() -> set[str]:
    return {_kind(part) for table in _tables() for parts in table.values() for part in parts}


def _tables() -> list[Mapping[type[Part], Sequence[type[Part]]]]:
    return [_COMMON, *(mission.parts for mission in missions().values())]


def _kind(part: type[Part]) -> str:
    return str(part.__struct_config__.tag)
