"""A training run's saved state: one file, replaced atomically, that holds no code."""

import io
from pathlib import Path
from typing import Any

import msgspec
import torch

from sim_bridge.learning.trainer import Trainer
from sim_bridge.scenario.layers import Setting, Settings, flatten
from uav_agent.errors import InputError, command
from uav_agent.system.files import replacing

FORMAT_VERSION = 3
FILE_NAME = "checkpoint.pt"


class Budget(msgspec.Struct, frozen=True):
    """Where a run ends: at a count of steps, or else of seconds."""

    steps: int | None = None
    seconds: float = 60.0

    def share(self, steps: int, seconds: float) -> float:
        return seconds / self.seconds if self.steps is None else steps / self.steps


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    algo: str
    scenario: dict[str, Any]
    inputs: dict[str, str] = {}  # a hash of each thing that the scenario reads from a file
    settings: dict[str, Any]
    seed: int
    command: str
    budget: Budget
    steps: int = 0
    seconds: float = 0.0
    trainer: dict[str, Any] = {}

    def stored_settings(self) -> Settings:
        return {key: Setting(value, FILE_NAME) for key, value in flatten(self.settings)}

    def restore(self, trainer: Trainer) -> None:
        try:
            trainer.load_state_dict(self.trainer)
        except (KeyError, RuntimeError, ValueError) as error:
            raise InputError(f"the checkpoint does not fit {self.algo}: {error}") from None


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    data = msgspec.structs.asdict(checkpoint) | {"budget": msgspec.to_builtins(checkpoint.budget)}
    torch.save(data, saved := io.BytesIO())  # torch would hide the cause of a failed write
    with replacing(folder / FILE_NAME) as draft:
        draft.write_bytes(saved.getbuffer())


def load_checkpoint(run: Path) -> Checkpoint:
    """From a run's folder, or from the file itself."""
    path = run if run.is_file() else run / FILE_NAME
    if not path.is_file():
        raise InputError(f"{run} holds no training run; make one with {command('train')}")
    try:
        data = torch.load(path, map_location="cpu", weights_only=True)
        if data["format_version"] == 1:
            _migrate_from_1(data)
        if data["format_version"] == 2:
            _migrate_from_2(data)
        if (version := data["format_version"]) == FORMAT_VERSION:
            return msgspec.convert(data, Checkpoint)
    except Exception:  # torch.load raises whatever its readers meet
        raise InputError(f"{path} is not a checkpoint, or is damaged") from None
    raise InputError(f"{path} has format {version}; this release reads 1 to {FORMAT_VERSION}")


def _migrate_from_1(data: dict[str, Any]) -> None:
    """The gradient trainer had Adam, whose running means say nothing to its present optimiser."""
    data["format_version"] = 2
    if data["algo"] == "gradient":
        del data["trainer"]["optimizer"]


def _migrate_from_2(data: dict[str, Any]) -> None:
    """The gradient trainer had one lane and the set network. Its half-played episodes were flat."""
    data["format_version"] = 3
    data["settings"].pop("graphs", None)
    if data["algo"] == "gradient":
        data["settings"] |= {"network": "set", "lanes": 1}
        del data["trainer"]["batches"]
