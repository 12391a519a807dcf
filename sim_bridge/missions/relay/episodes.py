"""Episodes of a relay mission: a layout, a policy's plan for it, and one cycle of tasks."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from sim_bridge.estimates import Estimate
from sim_bridge.missions.relay.contract import RelayPolicy
from sim_bridge.missions.relay.delay import delays
from sim_bridge.missions.relay.hover_space import HoverSpace
from sim_bridge.missions.relay.layouts import Layouts, layouts, users_move, users_over_time
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.physics.arrays import Array
from sim_bridge.physics.battery import steady_w
from uav_agent.records import Prediction

_PREDICTED_PLANS = 30  # at most, spread over a flight in which users move


def plan(scenario: RelayScenario, policy: RelayPolicy, sites: Layouts) -> tuple[Array, Array]:
    """The policy's hover points (B, 3), kept in bounds (eq. 14b), and matchings (B, K; eq. 15)."""
    position_m, scores = map(np.asarray, policy(*sites))
    return HoverSpace(scenario).nearest(position_m), scores.argmax(axis=-1)


def planned_delays_s(scenario: RelayScenario, policy: RelayPolicy, sites: Layouts) -> Array:
    """Each user's delay (B, K) under the policy's plan."""
    position_m, matching = plan(scenario, policy, sites)
    return delays(scenario, position_m, *sites, matching)


def simulate(
    scenario: RelayScenario, policy: RelayPolicy, seed: int, episodes: Sequence[int]
) -> Array:
    """Each user's delay (B, K) in the numbered episodes."""
    return planned_delays_s(scenario, policy, layouts(scenario, seed, episodes))


def estimates(scenario: RelayScenario, delays_s: Sequence[ArrayLike]) -> dict[str, Estimate]:
    return _over_cycles(delays_s)


def _over_cycles(delays_s: Sequence[ArrayLike]) -> dict[str, Estimate]:
    """metrics, from the users' delays in each cycle. `delay_s` is eq. 13."""
    cycles = [np.asarray(cycle, np.float64) for cycle in delays_s]
    return {
        "delay_s": Estimate(np.array([cycle.mean() for cycle in cycles])),
        "worst_user_delay_s": Estimate(np.array([cycle.max() for cycle in cycles])),
    }


def metrics(delays_s: Sequence[ArrayLike]) -> dict[str, float]:
    return {name: estimate.value for name, estimate in _over_cycles(delays_s).items()}


def predict(scenario: RelayScenario, policy: RelayPolicy, seed: int, slots: int) -> Prediction:
    """What a flight of `slots` should give, if the drone were always at its planned point."""
    slots = max(slots, 1) if users_move(scenario) else 1
    stride = -(-slots // _PREDICTED_PLANS)
    users = np.stack(list(islice(users_over_time(scenario, seed), stride // 2, slots, stride)))
    servers = layouts(scenario, seed).servers.repeat(len(users), axis=0)
    delays_s = planned_delays_s(scenario, policy, Layouts(users, servers))
    return Prediction(time_s=0.0, metrics=metrics(delays_s) | {"power_w": steady_w(scenario)})
