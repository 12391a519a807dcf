"""A differentiable module of many small operations, replayed on the GPU as one launch.

The backward graph runs the module again from its inputs. So one recording serves any number of
calls before a backward pass, and only their inputs are kept in between.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from sim_bridge.physics.arrays import leaves, with_leaves
from uav_agent.errors import InputError

Result = TypeVar("Result")


def record(work: Callable[[], Result]) -> tuple[Result, Callable[[], None]]:
    """The tensors that `work` gives, and a function that computes them again in place."""
    graph, aside = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    aside.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(aside):
        work()  # libraries set themselves up in a first call, which cannot be recorded
    torch.cuda.current_stream().wait_stream(aside)
    try:
        with torch.cuda.graph(graph, stream=aside):
            result = work()
    except RuntimeError:
        raise InputError(
            "a part of the scenario moves numbers between the GPU and the CPU, which a CUDA "
            "graph cannot hold; train with --tune graphs=false"
        ) from None
    return result, graph.replay


class Graphed:
    """Stands in for a module that takes and gives nested tuples of tensors."""

    def __init__(self, module: nn.Module) -> None:
        self._module, self._parameters = module, tuple(module.parameters())
        self._recordings: dict[object, _Recording] = {}

    def __call__(self, *arguments: Any) -> Any:
        inputs = leaves(arguments)
        kind = tuple((tensor.shape, tensor.requires_grad) for tensor in inputs)
        if kind not in self._recordings:
            self._recordings[kind] = _Recording(self._module, arguments)
        recording = self._recordings[kind]
        outputs = _Replay.apply(recording, *inputs, *self._parameters)  # type: ignore[no-untyped-call]
        return with_leaves(recording.result, outputs)


class _Recording:
    """The forward and the backward graph, with the tensors that they read and write."""

    def __init__(self, module: nn.Module, arguments: tuple[Any, ...]) -> None:
        given = leaves(arguments)
        self.inputs = [tensor.detach().clone() for tensor in given]

        def traced() -> tuple[list[Tensor], list[Tensor]]:
            inputs = [
                own.detach().requires_grad_(its.requires_grad)
                for own, its in zip(self.inputs, given, strict=True)
            ]
            # Aliases: a parameter's own place in autograd is tied to a stream that is not recorded.
            aliases = {name: p.detach().requires_grad_() for name, p in module.named_parameters()}
            result = torch.func.functional_call(module, aliases, with_leaves(arguments, inputs))
            return [*inputs, *aliases.values()], leaves(result)

        def gradients() -> list[Tensor | None]:
            sources, outputs = traced()
            wanted = [source for source in sources if source.requires_grad]
            moving = [output for output in outputs if output.requires_grad]
            seeds = [seed for seed in self.seeds if seed is not None]
            found = iter(torch.autograd.grad(moving, wanted, seeds, allow_unused=True))
            return [next(found) if source.requires_grad else None for source in sources]

        self.seeds = [torch.zeros_like(out) if out.requires_grad else None for out in traced()[1]]
        with torch.no_grad():
            self.result, self.forward = record(lambda: module(*with_leaves(arguments, self.inputs)))
        self.gradients, self.backward = record(gradients)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: _Recording, *sources: Tensor) -> tuple[Tensor, ...]:
        inputs = sources[: len(recording.inputs)]
        ctx.recording = recording
        ctx.save_for_backward(*inputs)
        _fill(recording.inputs, inputs)
        recording.forward()
        outputs = tuple(output.clone() for output in leaves(recording.result))
        fixed = (out for out, seed in zip(outputs, recording.seeds, strict=True) if seed is None)
        ctx.mark_non_differentiable(*fixed)
        return outputs

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor) -> tuple[Tensor | None, ...]:
        recording: _Recording = ctx.recording
        _fill([*recording.inputs, *recording.seeds], [*ctx.saved_tensors, *seeds])
        recording.backward()
        return None, *(None if found is None else found.clone() for found in recording.gradients)


def _fill(targets: Sequence[Tensor | None], values: Sequence[Tensor]) -> None:
    for target, value in zip(targets, values, strict=True):
        if target is not None:
            target.copy_(value)
