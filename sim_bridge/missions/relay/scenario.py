"""The scenario of a relay mission."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from sim_bridge.missions.scenario import Scenario
from sim_bridge.physics.part import key
from sim_bridge.schema import Section
from uav_agent.site import Site

MAX_SERVERS = 100
TASK_RANGE_MBIT = (1e-4, 1e4)
CAPACITY_RANGE_MBIT_S = (1e-3, 1e5)


class Tasks(Section, frozen=True):
    """Each user has one task in a cycle, of a size drawn uniformly."""

    least_mbit: Annotated[float, key(*TASK_RANGE_MBIT, "The smallest task")] = 0.2
    most_mbit: Annotated[float, key(*TASK_RANGE_MBIT, "The largest task")] = 0.8

    def __post_init__(self) -> None:
        if self.least_mbit > self.most_mbit:
            raise ValueError("least_mbit is above most_mbit")


class Servers(Section, frozen=True):
    """The servers on the ground, placed uniformly, with capacities drawn uniformly."""

    count: Annotated[int, key(1, MAX_SERVERS, "How many")] = 3
    least_mbit_s: Annotated[float, key(*CAPACITY_RANGE_MBIT_S, "The lowest capacity")] = 1.0
    most_mbit_s: Annotated[float, key(*CAPACITY_RANGE_MBIT_S, "The highest capacity")] = 1.0

    def __post_init__(self) -> None:
        if self.least_mbit_s > self.most_mbit_s:
            raise ValueError("least_mbit_s is above most_mbit_s")


class Crowd(Section, frozen=True):
    """Where users stand: Gaussian about one uniform point, or else uniform."""

    clustered_fraction: Annotated[float, key(0, 1, "Chance that a user is in the cluster")] = 1.0
    spread_m: Annotated[float, key(0, 5000, "Standard deviation of the cluster")] = 100.0
    moves: Annotated[bool, Meta(description="In flight: users walk on, by `[mobility]`")] = False


class HoverRange(Section, frozen=True):
    """The heights among which the hover point is chosen."""

    lowest_m: Annotated[float, key(2, 1000, "The least height")] = 40.0
    highest_m: Annotated[float, key(2, 1000, "The greatest height")] = 120.0

    def __post_init__(self) -> None:
        if self.lowest_m > self.highest_m:
            raise ValueError("lowest_m is above highest_m")


class RelayScenario(Scenario, frozen=True):
    """The drone forwards tasks to ground servers, and picks a hover point and a matching."""

    mission = "relay"

    default_policy: Annotated[str, Meta(description="The policy when none is named")] = "search"
    tasks: Tasks = Tasks()
    servers: Servers = Servers()
    crowd: Crowd = Crowd()
    hover: HoverRange = HoverRange()

    @property
    def bounds_m(self) -> tuple[tuple[float, float, float], tuple[float, float, float]]:
        """The lowest and the highest corner of the space for the hover point (eq. 14b)."""
        size_m = self.site.size_m
        return (0, 0, self.hover.lowest_m), (size_m, size_m, self.hover.highest_m)

    @property
    def generated_town(self) -> None:
        """A relay's policy is not told the episode, and so could not know its town."""

    @property
    def is_mapped(self) -> bool:
        return bool(self.site.map.boundary_m or self.site.map.buildings)

    @property
    def hovering_site(self) -> Site:
        """For its airspace: it flies around whatever it cannot clear at its lowest hover point."""
        site, hover = self.site, self.hover
        return replace(
            site,
            free_altitude=True,
            floor_m=hover.lowest_m,
            ceiling_m=max(site.ceiling_m, hover.highest_m),
            altitude_m=max(site.altitude_m, hover.lowest_m),
        )
