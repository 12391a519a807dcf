"""Where the drone may fly. Arrays are NumPy's, with any leading axes; vectors are (..., 3)."""

from functools import lru_cache

import numpy as np

from uav_agent.policy.observation import Array
from uav_agent.site import Site

CLIMB_M_S = 3.0
DESCENT_M_S = 1.5
_REACTION_S, _SPARE_M, _EXCESS_GAIN = 0.8, 6.0, 1.5


class Airspace:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._low, self._high = -site.margin_m, site.size_m + site.margin_m

    def limit(self, command_m_s: Array, position_m: Array, velocity_m_s: Array) -> Array:
        """The nearest safe command. One that is safe already comes back bit for bit."""
        place, speed = position_m[..., :2], velocity_m_s[..., :2]
        least = -self._greatest(place - self._low - _SPARE_M, -speed)
        most = self._greatest(self._high - _SPARE_M - place, speed)
        limited = command_m_s.copy(order="K")
        limited[..., :2] = command_m_s[..., :2].clip(least, most)
        floor_m, ceiling_m = self._site.service_heights_m
        height_m = position_m[..., 2]
        climb_m_s = command_m_s[..., 2].clip(floor_m - height_m, ceiling_m - height_m)
        limited[..., 2] = climb_m_s.clip(-DESCENT_M_S, CLIMB_M_S)
        return limited

    def clearance_m(self, position_m: Array) -> Array:
        """(...): sideways to the boundary or a no-fly zone, and negative beyond it."""
        place = position_m[..., :2]
        return np.minimum(place - self._low, self._high - place).min(axis=-1)

    def reach_m(self, position_m: Array, directions: Array) -> Array:
        """(..., N): how far the limiter lets the drone fly along each unit vector (N, 2)."""
        place = position_m[..., None, :2]
        edge = np.where(directions > 0, self._high - _SPARE_M, self._low + _SPARE_M)
        ahead = (edge.astype(place.dtype) - place) / np.where(directions == 0, -1e-9, directions)
        return ahead.min(axis=-1).clip(min=0)

    def _greatest(self, room_m: Array, speed_m_s: Array) -> Array:
        braking = self._site.braking_m_s2
        lead = braking * _REACTION_S
        allowed = np.copysign(np.sqrt(lead**2 + 2 * braking * abs(room_m)) - lead, room_m)
        return allowed - _EXCESS_GAIN * (speed_m_s - allowed).clip(min=0)


@lru_cache(maxsize=64)
def airspace_of(site: Site) -> Airspace:
    return Airspace(site)
