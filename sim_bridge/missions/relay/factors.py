"""The paper's decision process (section 4): nudge a hover point and the matching factors."""

import numpy as np

from sim_bridge.missions.relay.delay import delays
from sim_bridge.missions.relay.hover_space import HoverSpace
from sim_bridge.missions.relay.layouts import Layouts
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.physics.arrays import Array

EPISODE_STEPS = 200  # Table 1
# Assumed: the largest change in one step, as a share of each number's range.
_POSITION_STEP, _FACTOR_STEP = 0.025, 0.1


class FactorProcess:
    """A state (B, 3 + K·S) is the position, then each user's factors, all scaled to [0, 1].

    An action has the same shape, within [−1, 1]. `sites` has B layouts, or one for all.
    """

    def __init__(self, scenario: RelayScenario, sites: Layouts) -> None:
        self._scenario, self._sites = scenario, sites
        self._shape = sites.users.shape[1], sites.servers.shape[1]
        self._space = HoverSpace(scenario)
        self._low_m, self._high_m = self._space.bounds_m.astype(np.float32)
        self.size = 3 + self._shape[0] * self._shape[1]
        self._steps = np.full(self.size, _FACTOR_STEP, np.float32)
        self._steps[:3] = _POSITION_STEP

    def start(self, batch: int) -> Array:
        """Assumed: the middle of every range."""
        return np.full((batch, self.size), 0.5, np.float32)

    def step(self, state: Array, action: Array) -> Array:
        """Eq. 16, kept in range."""
        return (state + self._steps * action.clip(-1, 1)).clip(0, 1)

    def plan(self, state: Array) -> tuple[Array, Array]:
        """The position (B, 3) and the factors (B, K, S)."""
        position_m = self._low_m + state[:, :3] * (self._high_m - self._low_m)
        return self._space.nearest(position_m).astype(np.float32), state[:, 3:].reshape(
            -1, *self._shape
        )

    def delays_s(self, state: Array) -> Array:
        """Each user's delay (B, K), on the server of its largest factor (eq. 15)."""
        position_m, factors = self.plan(state)
        return delays(self._scenario, position_m, *self._sites, factors.argmax(axis=-1))


def reward(delay_s: Array, typical_s: Array | float) -> Array:
    """Eq. 17 with q = `typical_s` and p = 1 / q, so that its scale is the same on any site."""
    return 1 - delay_s / typical_s
