"""What a run needs of a training algorithm, and the algorithms that `--algo` can name."""

import pkgutil
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import msgspec
import torch
from torch import nn

from sim_bridge.missions import find_mission, missions
from sim_bridge.missions.scenario import Scenario
from uav_agent.errors import InputError, unknown

# Defaults that differ on a GPU, which a small batch would leave idle.
GPU_TUNING = {"gradient": ["batch_users=16384", "lanes=1"]}
# And those for a run that starts from a model, which needs no short windows and should keep much.
FINE_TUNING = {"gradient": ["learning_rate=0.003", "first_window_slots=200"]}


class Update(NamedTuple):
    steps: int  # simulated slots, over all episodes in the batch
    figures: dict[str, float]  # a curve for each; `cost` is the one that the progress bar shows


class StartingPoint(NamedTuple):
    """What a model holds so that training can go on from it."""

    algo: str
    settings: dict[str, Any]  # those that shape the networks
    networks: dict[str, torch.Tensor]


class Exportable(NamedTuple):
    """A module whose `forward` takes and gives the tensors of the ONNX contract, in its order.

    With an attribute `columns` it has the contract's named form.
    """

    module: nn.Module
    memory_size: int = 1
    users: int | None = None  # if it is tied to one count
    layout: tuple[Any, Any] | None = None  # users (K, 3) and servers (S, 3), if tied to one site
    ranges: dict[str, tuple[float, float]] | None = None  # of the conditions that it met
    start: StartingPoint | None = None


class Trainer(Protocol):
    """torch's own generator is seeded before a trainer is made.

    Export makes one with the default parts in place of a researcher's own, and then loads its
    state. So what the policy takes from a part belongs in that state.
    """

    Settings: ClassVar[type[msgspec.Struct]]  # every field has a default; `--tune` sets them

    def __init__(self, scenario: Any, settings: Any, seed: int, device: torch.device) -> None: ...

    def update(self, progress: float) -> Update:
        """Learn a little, in a few seconds at most. `progress` is the budget's share so far."""

    def state_dict(self) -> dict[str, Any]:
        """All that `--resume` and export need: tensors, numbers, text, lists and dictionaries."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Tensors arrive on the CPU."""

    def policy(self) -> Exportable: ...


@runtime_checkable
class ManyCores(Protocol):
    """A trainer that can spread its work."""

    def on_cores(self, cores: int) -> AbstractContextManager[None]:
        """It is updated and saved inside this, and afterwards gives only its policy."""


def find_trainer(algo: str | None, scenario: Scenario) -> tuple[str, type[Trainer]]:
    """The algorithm's name and class; without a name, the mission's default."""
    known = find_mission(scenario.mission).algorithms
    if not known:
        raise InputError(f"no algorithm trains a {scenario.mission} mission")
    name = next(iter(known)) if algo is None else algo.lower()
    if name in known:
        return name, pkgutil.resolve_name(known[name])
    if any(name in other.algorithms for other in missions().values()):
        raise InputError(
            f"{name} cannot train a {scenario.mission} mission; use {', '.join(known)}"
        )
    raise unknown("algorithm", name, known)
