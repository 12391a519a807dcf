"""From a torch module to an ONNX file that keeps the contract, checked before it is written."""

import contextlib
import copy
import inspect
import logging
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx
import torch
from torch.distributions import Distribution
from torch.overrides import TorchFunctionMode

from sim_bridge.learning import starting_point
from sim_bridge.learning.checkpoint import load_checkpoint
from sim_bridge.learning.threads import one_thread
from sim_bridge.learning.trainer import Exportable, find_trainer
from sim_bridge.missions import find_mission
from sim_bridge.missions.scenario import Scenario
from sim_bridge.scenario import scenario_from_dict, scenario_to_dict
from sim_bridge.scenario.building import build
from uav_agent.errors import RunError
from uav_agent.policy import model as onnx_model
from uav_agent.policy.contract import Contract, Floats
from uav_agent.system.files import replacing

Inputs = tuple[Floats, ...]

_ANY_SIZE = "BDKS"  # the batch, the drones, the users and the servers


class _DetachedCopies(TorchFunctionMode):
    """Lets a module be copied that keeps a result of its last pass, with that result's graph.

    Stable-Baselines3's policies keep their last action distribution.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


class TorchPolicy:
    """A module of the contract as a `Policy` or `RelayPolicy`: to evaluate it without export."""

    def __init__(self, policy: Exportable) -> None:
        with _DetachedCopies():
            self.module = copy.deepcopy(policy.module).cpu().eval()
        self.memory_size, self.columns = policy.memory_size, getattr(self.module, "columns", None)

    @torch.no_grad()
    @one_thread()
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
    out: Path | str,
    command: str = "",
    seed: int | None = None,
    samples: list[Inputs] | None = None,
) -> float:
    """Wrap any module in the contract. Gives the largest difference between ONNX and torch.

    They are compared on `samples`: by default simulated states, or the policy's one layout.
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
    reference, mission = TorchPolicy(policy), find_mission(scenario.mission)
    contract = mission.contract.given(reference.columns)
    samples = samples or _samples(policy, reference, scenario)
    graph = _to_onnx(reference.module, samples[-1], contract, policy)
    probes = [tuple(array[:1] for array in sample) for sample in samples[-3:]]
    info = onnx_model.ModelInfo(
        software=f"uav-mec {version('uav-mec')}",
        mission=scenario.mission,
        slot_s=scenario.slot_s,
        users=policy.users,
        layout=policy.layout
        and onnx_model.TrainedLayout(*(side.tolist() for side in policy.layout)),
        columns=reference.columns,
        ranges=policy.ranges,
        scenario=stored_scenario,
        command=command,
        seed=seed,
        self_test=[onnx_model.Probe(_lists(probe), _lists(reference(*probe))) for probe in probes],
    )
    metadata = {onnx_model.METADATA_KEY: msgspec.json.encode(info).decode()}
    if policy.start:
        metadata[starting_point.METADATA_KEY] = starting_point.encode(policy.start)
    onnx.helper.set_model_props(graph, metadata)
    data = graph.SerializeToString()
    model = onnx_model.Model(str(out), data, onnx_model.open_session(data), info, mission.contract)
    differences = (
        np.abs(onnx_model.storable(got) - onnx_model.storable(wanted)).max()
        for sample in samples + probes
        for got, wanted in zip(model.run(*sample), reference(*sample), strict=True)
    )
    max_error = float(np.max(list(differences)))
    if not max_error <= onnx_model.TOLERANCE:
        raise RunError(f"the ONNX outputs differ from torch's by {max_error:.2g}; nothing written")
    with replacing(out) as draft:
        draft.write_bytes(data)
    return max_error


def _lists(arrays: Inputs) -> list[list[object]]:
    return [onnx_model.storable(array).tolist() for array in arrays]


def _samples(policy: Exportable, reference: TorchPolicy, scenario: Scenario) -> list[Inputs]:
    if policy.layout is None:
        return find_mission(scenario.mission).example_inputs(scenario, reference)
    return [tuple(np.array([side, side], np.float32) for side in policy.layout)]


def _takes_any_inputs(module: torch.nn.Module) -> bool:
    return inspect.getfullargspec(module.forward).varargs is not None


def _to_onnx(
    module: torch.nn.Module, sample: Inputs, contract: Contract, policy: Exportable
) -> onnx.ModelProto:
    tied = policy.users is not None or policy.layout is not None
    shapes = tuple(
        {axis: size for axis, size in enumerate(shape) if size in ("B" if tied else _ANY_SIZE)}
        for shape in (map(str, shape) for shape in contract.inputs.values())
    )
    # The exporter would take an axis of length 1 for a constant.
    example = tuple(
        torch.from_numpy(array).repeat(
            [2 if axis in shape and size == 1 else 1 for axis, size in enumerate(array.shape)]
        )
        for array, shape in zip(sample, shapes, strict=True)
    )
    with warnings.catch_warnings(action="ignore"), contextlib.ExitStack() as restore:
        logging.disable(logging.WARNING)  # about packages that we do not use
        restore.callback(logging.disable, logging.NOTSET)
        # A distribution checks its arguments by branching on their values, which no graph can.
        restore.callback(Distribution.set_default_validate_args, Distribution._validate_args)
        Distribution.set_default_validate_args(False)
        program = torch.onnx.export(
            module,
            example,
            input_names=list(contract.inputs),
            output_names=list(contract.outputs),
            dynamic_shapes=(shapes,) if _takes_any_inputs(module) else shapes,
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
