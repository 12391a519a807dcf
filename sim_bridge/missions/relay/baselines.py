"""Relay policies that need no training."""

import zlib

import numpy as np

from sim_bridge.missions.relay.hover_space import HoverSpace
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.missions.relay.search import Placement, search
from sim_bridge.physics.arrays import Array, length
from uav_agent.policy.contract import Floats

_CENTRE_HEIGHT_M = 120.0


class SiteBySite:
    """A `RelayPolicy` that plans for one site at a time."""

    def __init__(self, scenario: RelayScenario) -> None:
        self.scenario, self.space = scenario, HoverSpace(scenario)
        middle_m = self.space.bounds_m.mean(axis=0)[:2]
        self.centre_m = self.space.nearest(np.append(middle_m, _CENTRE_HEIGHT_M))

    def place(self, users: Array, servers: Array) -> Placement:
        """The plan for `users` (K, 3) and `servers` (S, 3)."""
        raise NotImplementedError

    def __call__(self, users: Floats, servers: Floats) -> tuple[Floats, Floats]:
        positions_m, matchings = zip(*map(self.place, users, servers, strict=True), strict=True)
        scores = np.eye(servers.shape[1], dtype=np.float32)[np.array(matchings)]
        return np.array(positions_m, np.float32), scores


class Greedy(SiteBySite):
    """The paper's baseline 1: over the centre, with everyone on the server nearest the drone."""

    def place(self, users: Array, servers: Array) -> Placement:
        nearest = length(servers[:, :2] - self.centre_m[:2]).argmin()
        return Placement(self.centre_m, np.full(len(users), nearest))


class Nearest(SiteBySite):
    """Over the centre, with each user on the server nearest to itself."""

    def place(self, users: Array, servers: Array) -> Placement:
        return Placement(self.centre_m, length(users[:, None, :2] - servers[:, :2]).argmin(axis=1))


class RoundRobin(SiteBySite):
    """Over the centre, dealing the tasks out smallest first."""

    def place(self, users: Array, servers: Array) -> Placement:
        return Placement(self.centre_m, users[:, 2].argsort(kind="stable").argsort() % len(servers))


class Random(SiteBySite):
    """The paper's baseline 2: any point, and any matching.

    The servers seed the draw, so a site gets the same plan in any batch and throughout a flight.
    """

    def place(self, users: Array, servers: Array) -> Placement:
        random = np.random.default_rng(zlib.crc32(servers[0, :2].tobytes()))
        position_m = self.space.nearest(random.uniform(*self.space.bounds_m))
        return Placement(position_m, random.integers(len(servers), size=len(users)))


class Search(SiteBySite):
    """The method of `uavmec place`."""

    def place(self, users: Array, servers: Array) -> Placement:
        return search(self.scenario, users, servers, self.space)


class Optimum(SiteBySite):
    """Tries every matching. For small sites."""

    def place(self, users: Array, servers: Array) -> Placement:
        from sim_bridge.missions.relay.exhaustive import optimum  # scipy is slow to import

        return optimum(self.scenario, users, servers)
