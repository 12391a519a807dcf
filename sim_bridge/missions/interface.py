"""All that the rest of the project asks of a mission."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from sim_bridge.estimates import Estimate
from sim_bridge.missions.devices import SimulatedDevices
from sim_bridge.missions.scenario import Scenario
from sim_bridge.missions.unused import Unused, Use
from sim_bridge.physics.arrays import Array
from sim_bridge.physics.part import Part
from uav_agent.policy.contract import Contract, Floats
from uav_agent.records import Plan, Prediction, Record, Totals
from uav_agent.service import Service

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sim_bridge.missions.game import Game


Ranges = dict[str, tuple[float, float]]  # the least and the most of each condition
UserFigures = dict[str, tuple[float | str | None, str]]  # by heading: the value and its unit


class ServiceRecords(Protocol):
    """What a log holds of the time in service."""

    totals: Totals | None  # the last
    last_plan: Plan | None
    planned_delays_s: list[list[float]]  # each user's, for each plan


class Comparison(NamedTuple):
    """One logged decision beside the replayed one."""

    slot: int
    distance: float  # between the two motions, in the mission's `motion_unit`
    logged: str  # the choice of user, or of servers
    replayed: str


@dataclass(frozen=True)
class EpisodeArrays(ABC):
    """Whole episodes. Each field is an array whose first axis is the episode."""

    @abstractmethod
    def columns(self) -> dict[str, Array]:
        """The arrays as the columns of one table."""

    @abstractmethod
    def plot(self, scenario: Any, seed: int, episode: int) -> Figure: ...


class Mission[S: Scenario](ABC):
    """`policy` is always one that keeps the mission's `contract`."""

    scenario: type[S]
    contract: Contract
    motion_unit: str
    parts: Mapping[type[Part], Sequence[type[Part]]] = {}  # further kinds for scenarios to name
    # Both as `module:class`, so that only the one in use is imported.
    baselines: Mapping[str, str]  # each is called with the scenario
    algorithms: Mapping[
        str, str
    ] = {}  # each a `learning.trainer.Trainer`; the first is the default
    # What `train` compares its result with: these models, and the best of these baselines.
    shipped_models: Sequence[str] = ()
    rules: Sequence[str] = ()
    trains_on_one_layout = False  # so a trained model is judged on its seed's episode 0 alone
    logs_plans = False  # a `Plan` each second, in place of an `Observation` and a `Decision` a slot
    forwards_tasks = False  # so real devices need the onboard task server even with no worker
    packages_aboard: frozenset[str] = frozenset()  # that a companion would not otherwise get

    def unused(self, scenario: S, use: Use) -> Iterable[Unused]:
        """Its own keys that cannot act in this use, beside `unused_in_any_mission`."""
        return ()

    def outside_training(self, scenario: S, trained: S | Ranges) -> list[str]:
        """In words, each way in which a scenario is unlike a model's own, or its ranges."""
        return []

    # In the simulator.

    @abstractmethod
    def simulate(self, scenario: S, policy: Any, seed: int, episodes: Sequence[int]) -> Any:
        """Arrays, perhaps nested in tuples, with a row for each of the numbered episodes."""

    @abstractmethod
    def estimates(self, scenario: S, simulated: Any, /) -> dict[str, Estimate]:
        """The mission's metrics, from the rows that `simulate` gave."""

    @abstractmethod
    def rollout(self, scenario: S, policy: Any, seed: int, episodes: int) -> EpisodeArrays:
        """The seed's first episodes in full."""

    @abstractmethod
    def on_the_ground(self, scenario: S, seed: int) -> tuple[Iterator[Floats], Floats]:
        """Episode 0's users (K, 2) in each slot, and its ground servers (S, 2)."""

    @abstractmethod
    def game(self, scenario: S) -> Game:
        """The mission in Gymnasium's terms."""

    @abstractmethod
    def example_inputs(self, scenario: S, policy: Any) -> list[tuple[Floats, ...]]:
        """Batches that the policy might meet, on which its export is checked."""

    # In flight.

    @abstractmethod
    def within_limits(self, scenario: S) -> tuple[S, list[str]]:
        """The scenario as its site allows it, and a remark for each place where they differ."""

    def service_heights(self, scenario: S) -> tuple[float, float, str]:
        """The least and the greatest, and the key that a user raises to clear taller buildings."""
        site = scenario.site
        return *site.service_heights_m, "site.floor_m" if site.free_altitude else "site.altitude_m"

    @abstractmethod
    def service(self, scenario: S, policy: Any, seed: int) -> Service:
        """What the agent runs in each tick, on the site of the seed's episode 0."""

    @abstractmethod
    def tick_work(self, scenario: S, policy: Any) -> Callable[[], object]:
        """As much of the policy's work as a tick waits for, to time it on a companion."""

    @abstractmethod
    def devices(self, scenario: S, seed: int) -> SimulatedDevices:
        """The devices of the seed's episode 0."""

    def check_devices(self, scenario: S, policy: Any, seed: int) -> None:  # noqa: B027
        """Refuse, before take-off, a policy that cannot serve those devices."""

    # After a flight.

    @abstractmethod
    def predict(self, scenario: S, policy: Any, seed: int, slots: int) -> Prediction:
        """What a flight of `slots` with those devices should give."""

    @abstractmethod
    def flown_metrics(self, scenario: S, records: ServiceRecords) -> dict[str, float] | None:
        """The metrics by the agent's own records, NaN where they do not say; None if no service."""

    @abstractmethod
    def user_figures(self, records: ServiceRecords) -> Iterator[tuple[str, UserFigures]]:
        """Each user's name, and its row in the report."""

    @abstractmethod
    def replay(self, scenario: S, records: Iterable[Record], policy: Any) -> Iterator[Comparison]:
        """Each logged decision beside the one that this policy makes of the same inputs."""
