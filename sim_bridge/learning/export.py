"""From a torch module to an ONNX file that keeps the contract, checked before it is written."""

import contextlib
import copy
import logging
import warnings
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx
import torch

from sim_bridge.learning.checkpoint import load_checkpoint
from sim_bridge.learning.trainer import Exportable, find_trainer
from sim_bridge.missions.episodes import play
from sim_bridge.missions.trace import trace
from sim_bridge.physics.draws import Draws
from sim_bridge.scenario import Scenario, ServeScenario, scenario_from_dict, scenario_to_dict
from sim_bridge.scenario.building import build
from uav_agent import model as contract
from uav_agent.errors import RunError
from uav_agent.files import replacing
from uav_agent.policy import Floats

Inputs = tuple[Floats, ...]


class TorchPolicy:
    """A module of the contract as a `Policy` or `RelayPolicy`: to evaluate it without export."""

    def __init__(self, policy: Exportable) -> None:
        self.module = copy.deepcopy(policy.module).cpu().eval()
        self.memory_size = policy.memory_size

    @torch.no_grad()
    def __call__(self, *inputs: Floats) -> Any:
        return tuple(output.numpy() for output in self.module(*map(torch.from_numpy, inputs)))


def trained_policy(run: Path, untrained: bool = False) -> Exportable:
    """The policy in a run's checkpoint, or the one that the run began with."""
    checkpoint = load_checkpoint(run)
    scenario = scenario_from_dict(checkpoint.scenario, stand_ins=True)
    _, trainer_class = find_trainer(checkpoint.algo, scenario)
    settings = build(trainer_class.Settings, checkpoint.stored_settings())
    torch.manual_seed(checkpoint.seed)
    trainer = trainer_class(scenario, settings, checkpoint.seed, torch.device("cpu"))
    if not untrained:
        checkpoint.restore(trainer)
    return trainer.policy()


def export_run(run: Path, out: Path) -> float:
    """Export a run's checkpoint. Gives the largest difference between ONNX and torch."""
    checkpoint = load_checkpoint(run)
    scenario = scenario_from_dict(checkpoint.scenario, stand_ins=True)
    origin = checkpoint.command, checkpoint.seed, checkpoint.scenario
    return _export(trained_policy(run), scenario, out, *origin, samples=None)


def export_policy(
    policy: Exportable,
    scenario: Scenario,
    out: Path,
    command: str = "",
    seed: int | None = None,
    samples: list[Inputs] | None = None,
) -> float:
    """Wrap any module in the contract. Gives the largest difference between ONNX and torch.

    They are compared on `samples`: by default simulated states, or a relay policy's layout.
    """
    return _export(policy, scenario, Path(out), command, seed, scenario_to_dict(scenario), samples)


def _export(
    policy: Exportable,
    scenario: Scenario,
    out: Path,
    command: str,
    seed: int | None,
    stored_scenario: dict[str, object],
    samples: list[Inputs] | None,
) -> float:
    reference = TorchPolicy(policy)
    samples = samples or _samples(policy, reference, scenario)
    graph = _to_onnx(reference.module, samples[-1], scenario.mission, policy)
    probes = [tuple(array[:1] for array in sample) for sample in samples[-3:]]
    info = contract.ModelInfo(
        software=f"uav-mec {version('uav-mec')}",
        mission=scenario.mission,
        slot_s=scenario.slot_s,
        users=policy.users,
        layout=policy.layout and contract.Layout(*(side.tolist() for side in policy.layout)),
        scenario=stored_scenario,
        command=command,
        seed=seed,
        self_test=[contract.Probe(_lists(probe), _lists(reference(*probe))) for probe in probes],
    )
    onnx.helper.set_model_props(graph, {contract.METADATA_KEY: msgspec.json.encode(info).decode()})
    data = graph.SerializeToString()
    model = contract.Model(str(out), data, contract.open_session(data), info)
    differences = (
        np.abs(got - wanted).max()
        for sample in samples + probes
        for got, wanted in zip(model.run(*sample), reference(*sample), strict=True)
    )
    max_error = float(np.max(list(differences)))
    if not max_error <= contract.TOLERANCE:
        raise RunError(f"the ONNX outputs differ from torch's by {max_error:.2g}; nothing written")
    with replacing(out) as draft:
        draft.write_bytes(data)
    return max_error


def _lists(arrays: Inputs) -> list[list[object]]:
    return [array.tolist() for array in arrays]


def _samples(policy: Exportable, reference: TorchPolicy, scenario: Scenario) -> list[Inputs]:
    if isinstance(scenario, ServeScenario):
        return _simulated_inputs(reference, scenario)
    if policy.layout is None:
        raise ValueError("a relay policy needs `samples`, or a layout")
    return [tuple(np.array([side, side], np.float32) for side in policy.layout)]


def _simulated_inputs(reference: TorchPolicy, scenario: ServeScenario) -> list[Inputs]:
    """What the policy meets in the first 200 slots of a few episodes."""
    recorder = _Recorder(reference)
    list(islice(play(scenario, recorder, trace(scenario, Draws.for_training(0, 8))), 200))
    return recorder.seen[::10]


class _Recorder:
    def __init__(self, policy: TorchPolicy) -> None:
        self._policy, self.memory_size = policy, policy.memory_size
        self.seen: list[Inputs] = []

    def __call__(self, uav: Floats, users: Floats, memory: Floats) -> tuple[Floats, Floats, Floats]:
        self.seen.append(tuple(map(np.ascontiguousarray, (uav, users, memory))))
        velocity, scores, memory = self._policy(uav, users, memory)
        return velocity, scores, memory


def _to_onnx(
    module: torch.nn.Module, sample: Inputs, mission: contract.Mission, policy: Exportable
) -> onnx.ModelProto:
    tied = policy.users is not None or policy.layout is not None
    axes = {"uav": "B", "users": "BK", "memory": "BK", "servers": "BS"}
    names = contract.INPUTS[mission]
    shapes = tuple(dict(enumerate("B" if tied else axes[name])) for name in names)
    # The exporter would take an axis of length 1 for a constant.
    example = tuple(
        torch.from_numpy(array).repeat(
            [2 if axis in shape and size == 1 else 1 for axis, size in enumerate(array.shape)]
        )
        for array, shape in zip(sample, shapes, strict=True)
    )
    with warnings.catch_warnings(action="ignore"), contextlib.ExitStack() as quiet:
        logging.disable(logging.WARNING)  # about packages that we do not use
        quiet.callback(logging.disable, logging.NOTSET)
        program = torch.onnx.export(
            module,
            example,
            input_names=names,
            output_names=contract.OUTPUTS[mission],
            dynamic_shapes=shapes,
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    body = graph.graph
    # They hold the exporting machine's paths.
    for item in (body, *body.node, *body.input, *body.output, *body.value_info, *body.initializer):
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
    return graph
