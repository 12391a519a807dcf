"""A policy in an ONNX file: what the file says of itself, its self-test, and running it."""

import hashlib
import math
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnxruntime

from uav_agent.errors import InputError, command
from uav_agent.policy.contract import Contract, Floats

FORMAT_VERSION = 2  # a model of format 1 is one of format 2 with no `columns` and no `ranges`
METADATA_KEY = "uavmec"
MAX_MODEL_BYTES = 500_000_000
TOLERANCE = 1e-3  # of the self-test: processors round differently

_LAYOUT_TOLERANCE = 0.01
_LARGEST = np.finfo(np.float32).max


class Probe(msgspec.Struct, frozen=True):
    """Inputs, and the outputs that they gave before export, in the contract's order."""

    inputs: list[list[Any]]
    outputs: list[list[Any]]


class TrainedLayout(msgspec.Struct, frozen=True):
    """The one site that a relay model was trained for: its inputs, without the batch."""

    users: list[list[float]]
    servers: list[list[float]]


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True):
    """The file's metadata, as JSON under `METADATA_KEY`."""

    format_version: int = FORMAT_VERSION
    software: str
    mission: str
    slot_s: float
    users: int | None  # if the network is tied to one count
    layout: TrainedLayout | None = None
    columns: dict[str, list[str]] | None = None  # of its named inputs; None for the simple form
    ranges: dict[str, tuple[float, float]] | None = None  # of the conditions that it trained in
    scenario: dict[str, Any]
    command: str
    seed: int | None
    self_test: list[Probe]


class Model:
    """A policy that keeps `contract`."""

    def __init__(
        self, name: str, data: bytes, session: Any, info: ModelInfo, contract: Contract
    ) -> None:
        self.name, self.info, self.columns = name, info, info.columns
        self.contract = contract.given(info.columns)
        self.sha256 = hashlib.sha256(data).hexdigest()
        self._session = session

    @property
    def memory_size(self) -> int:
        memory = dict(zip(self.contract.inputs, self.info.self_test[0].inputs, strict=True)).get(
            "memory"
        )
        return len(memory[0][0]) if memory else 0

    def __call__(self, *inputs: Floats) -> Any:
        self.check_layout(*inputs)
        return self.run(*inputs)

    def run(self, *inputs: Floats) -> Any:
        named = dict(zip(self.contract.inputs, inputs, strict=True))
        return tuple(self._session.run(list(self.contract.outputs), named))

    def check_fit(self, slot_s: float, users: int) -> None:
        """Refuse a slot length or a user count that it was not made for."""
        info, made = self.info, f"{self.name} was made for"
        if self.contract.each_slot and not math.isclose(info.slot_s, slot_s):
            raise InputError(f"{made} slots of {info.slot_s:g} s, not {slot_s:g} s")
        if info.users not in (None, users):
            raise InputError(f"{made} exactly {info.users} users, not {users}")

    def check_layout(self, *inputs: Floats) -> None:
        """If it was trained for one site, refuse the inputs of any other."""
        if (layout := self.info.layout) is None:
            return
        for given, trained in zip(inputs, (layout.users, layout.servers), strict=True):
            if given.shape[-2:] != np.shape(trained) or not np.allclose(
                given, trained, atol=_LAYOUT_TOLERANCE
            ):
                raise InputError(
                    f"{self.name} was made for one layout of users and servers "
                    f"(seed {self.info.seed}), and this is another"
                )

    def self_test(self) -> None:
        if not self.info.self_test:
            raise InputError(f"{self.name} has no self-test; export it again")
        for probe in self.info.self_test:
            try:
                given = self.run(*(np.array(values, np.float32) for values in probe.inputs))
                passed = all(
                    got.shape == np.shape(wanted)
                    and np.allclose(storable(got), wanted, TOLERANCE, TOLERANCE)
                    for got, wanted in zip(given, probe.outputs, strict=True)
                )
            except Exception as error:  # onnxruntime's errors share no other base
                raise InputError(f"{self.name} fails its self-test: {error}") from None
            if not passed:
                raise InputError(f"{self.name} fails its self-test: it is damaged or was altered")


def storable(array: Floats) -> Floats:
    """JSON has no infinity, so a score of −inf is stored and compared as the lowest float32."""
    return array.clip(-_LARGEST, _LARGEST)


def open_session(data: bytes) -> Any:
    """One thread that never spins, so that the tick shares its core fairly (rule 7)."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    options.log_severity_level = 4  # errors arrive as exceptions
    return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])


def load_model(path: Path, contract: Contract) -> Model:
    """Open a model and replay its self-test."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"{path} is too large for a model (over {MAX_MODEL_BYTES:,} bytes)")
    data = path.read_bytes()
    try:
        session = open_session(data)
        metadata = session.get_modelmeta().custom_metadata_map
    except Exception:  # onnxruntime's errors share no other base
        raise InputError(f"{path} is not an ONNX model, or is damaged") from None
    info = _read_info(path, metadata.get(METADATA_KEY))
    if info.mission != contract.mission:
        raise InputError(
            f"{path} was made for a {info.mission} mission, not a {contract.mission} mission"
        )
    try:
        model = Model(str(path), data, session, info, contract)
    except InputError as error:
        raise InputError(f"{path} needs a later release: {error}") from None
    model.self_test()
    return model


class _Versioned(msgspec.Struct):
    format_version: int


def _read_info(path: Path, text: str | None) -> ModelInfo:
    if text is None:
        raise InputError(
            f"{path} has no uavmec metadata; make it with {command('export')}, "
            "or with sim_bridge.learning.export.export_policy"
        )
    try:
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if not 1 <= version <= FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}; this release reads 1 to {FORMAT_VERSION}"
            )
        return msgspec.json.decode(text, type=ModelInfo)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} has damaged metadata: {error}") from None
