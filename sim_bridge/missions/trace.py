"""All that is random in an episode. None of it depends on what the policy does."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from sim_bridge.missions.buildings import episode_roofs_m, obstacles
from sim_bridge.missions.scenario import Scenario
from sim_bridge.physics.arrays import Array
from sim_bridge.physics.demand import scale_factors
from sim_bridge.physics.draws import BLOCK_SLOTS, Draws
from sim_bridge.physics.walks import standing
from uav_agent.policy.contract import Floats

if TYPE_CHECKING:
    from sim_bridge.inputs.placement import PlacedTracks
    from sim_bridge.missions.serve.scenario import ServeScenario

TRACKS_STREAM = "tracks"


class Slot(NamedTuple):
    """What a slot brings, or with a leading axis, a block of slots. None where it is off."""

    users_m: Array  # (B, K, 2) at the slot's end
    offered_mbit: Array  # (B, K)
    chance: Array  # (B,) uniform on [0, 1), for the airframe
    effort: Array | None  # (B, K) cycles for each bit, as a multiple of the mean
    lost: Array | None  # (B, K) whether the report due at the slot's end never arrives
    noise_m: Array | None  # (B, K, 2) in the position reported at the slot's end
    radio: Array | None = None  # (B, K, N) the channel's own randomness
    roofs_m: Array | None = None  # (B or 1, buildings), the same in every slot


def site_tracks(scenario: Scenario) -> PlacedTracks | None:
    """The scenario's tracks, if it has any. The first call reads them, and tells of any doubts."""
    if scenario.users.tracks is None:
        return None
    from sim_bridge.inputs.placement import placed_tracks, tell  # slow to import

    placed = placed_tracks(scenario.users.tracks, scenario.users.columns, scenario.site)
    tell(placed.notes)
    return placed


def user_positions(scenario: Scenario, draws: Draws) -> Iterator[Floats]:
    """Endless blocks (BLOCK_SLOTS, B, K, 2), from the scenario's table, tracks or mobility."""
    if fixed := scenario.users.fixed:
        return standing([(device.x_m, device.y_m) for device in fixed], draws.batch)
    if placed := site_tracks(scenario):
        return placed.walks.follow(scenario.world, draws.apart(TRACKS_STREAM))
    if found := obstacles(scenario):
        return scenario.mobility.among(found, scenario.world, draws.apart("mobility"))
    return scenario.mobility.positions_m(scenario.world, draws.apart("mobility"))


def user_demands(scenario: ServeScenario, draws: Draws) -> Iterator[Floats]:
    """Endless blocks (BLOCK_SLOTS, B, K). A fixed device may have a mean of its own."""
    offered = scenario.demand.offered_mbit(scenario.world, draws.apart("demand"))
    means_mbit_s = [device.mbit_s for device in scenario.users.fixed]
    if all(mean is None for mean in means_mbit_s):
        return offered
    factors = scale_factors(scenario.demand, scenario.world, scenario.slots, means_mbit_s)
    return (block * factors for block in offered)


def blocks(scenario: ServeScenario, draws: Draws) -> Iterator[Slot]:
    """The endless trace, BLOCK_SLOTS at a time."""
    users, reports = scenario.users.count, scenario.reports
    spread = scenario.computing.cycles_spread
    chance, effort, loss, noise = map(draws.apart, ("airframe", "effort", "loss", "noise"))
    demand = user_demands(scenario, draws)
    radio = scenario.channel.randomness(scenario.world, draws.apart("channel"))
    roofs_m = episode_roofs_m(scenario, draws)
    for users_m, offered_mbit in zip(user_positions(scenario, draws), demand, strict=True):
        yield Slot(
            users_m,
            offered_mbit,
            chance.uniform(BLOCK_SLOTS),
            1 + spread * (2 * effort.uniform(BLOCK_SLOTS, users) - 1) if spread else None,
            loss.uniform(BLOCK_SLOTS, users) < reports.loss_fraction
            if reports.loss_fraction
            else None,
            noise.normal(BLOCK_SLOTS, users, 2) * reports.position_noise_m
            if reports.position_noise_m
            else None,
            None if radio is None else next(radio),
            None if roofs_m is None else roofs_m[None],
        )


def trace(scenario: ServeScenario, draws: Draws) -> Iterator[Slot]:
    """The endless trace, slot by slot. Its first item is for `start`, and the rest for `step`."""
    return slot_by_slot(blocks(scenario, draws))


def slot_by_slot(source: Iterator[Slot]) -> Iterator[Slot]:
    for block in source:
        for index in range(BLOCK_SLOTS):
            yield Slot._make(None if rows is None else rows[index % len(rows)] for rows in block)
