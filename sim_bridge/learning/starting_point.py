"""The weights that a model carries for `train --from`, as MessagePack in its metadata."""

import base64
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx
import torch

from sim_bridge.learning.trainer import StartingPoint
from uav_agent.errors import InputError, command

METADATA_KEY = "uavmec.start"


class _Stored(msgspec.Struct):
    algo: str
    settings: dict[str, Any]
    networks: dict[str, tuple[list[int], bytes]]  # each shape, and little-endian float32


def encode(start: StartingPoint) -> str:
    networks = {
        name: (list(tensor.shape), tensor.cpu().numpy().astype("<f4").tobytes())
        for name, tensor in start.networks.items()
    }
    stored = _Stored(start.algo, start.settings, networks)
    return base64.b64encode(msgspec.msgpack.encode(stored)).decode()


def read_starting_point(model: Path) -> StartingPoint:
    """Of a model that has passed its self-test."""
    metadata = {entry.key: entry.value for entry in onnx.load(model).metadata_props}
    if METADATA_KEY not in metadata:
        raise InputError(
            f"{model.name} holds no weights to start from; `general` does, and so does what "
            f"{command('export')} now makes of a run of the gradient trainer"
        )
    try:
        stored = msgspec.msgpack.decode(base64.b64decode(metadata[METADATA_KEY]), type=_Stored)
        networks = {
            name: torch.tensor(np.frombuffer(data, "<f4").reshape(shape))
            for name, (shape, data) in stored.networks.items()
        }
    except ValueError:
        raise InputError(f"{model} has damaged weights") from None
    return StartingPoint(stored.algo, stored.settings, networks)
