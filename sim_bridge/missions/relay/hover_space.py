"""Where a relay may hover."""

import numpy as np

from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.physics.arrays import Array
from uav_agent.flight.airspace import airspace_of
from uav_agent.flight.edges import Edges


class HoverSpace:
    """Between two heights (eq. 14b): over a square, or over a mapped site's airspace."""

    def __init__(self, scenario: RelayScenario, unbounded: bool = False) -> None:
        """With `unbounded`, a site that has no map has no edge either."""
        self._outline: Edges | None = None
        self.bounds_m: Array = np.array(scenario.bounds_m, float)  # (2, 3): low, and high
        if not scenario.is_mapped:
            if unbounded:
                self.bounds_m[:, :2] = [[-np.inf], [np.inf]]
        elif (airspace := airspace_of(scenario.hovering_site)).is_hard:
            self._outline, corners_m = Edges([airspace.outline_m]), np.array(airspace.outline_m)
            self.bounds_m[:, :2] = corners_m.min(axis=0), corners_m.max(axis=0)

    def nearest(self, points_m: Array) -> Array:
        """The points (..., 3), with any that is outside moved to the nearest that is not."""
        if self._outline is None:
            return points_m.clip(*self.bounds_m)
        flat_m = points_m.reshape(-1, 3)
        over_m = self._outline.nearest(flat_m[:, :2].T).T
        heights_m = flat_m[:, 2].clip(*self.bounds_m[:, 2])
        return np.column_stack([over_m, heights_m]).reshape(points_m.shape)
