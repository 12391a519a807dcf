"""The arrays that a mission's policies take and give, and the one check of their answers.

Models, baselines and researchers' own code all keep their mission's contract.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Shape = tuple[str | int, ...]  # a letter is a size that the inputs decide, such as B for the batch
Columns = Mapping[str, Sequence[str]]  # by input, the columns that a policy wants of it


class Contract(NamedTuple):
    """Arrays are float32, and go in and out in the order given here."""

    mission: str
    inputs: Mapping[str, Shape]
    outputs: Mapping[str, Shape]
    motion: str  # the output that moves the drone
    each_slot: bool  # it decides in every slot, so a model is tied to one slot length
    named: Callable[[Columns], Contract] | None = None  # its form for a policy with `columns`

    def given(self, columns: Columns | None) -> Contract:
        """The form kept by a policy that names these columns, or none. Raises on an unknown one."""
        return self.named(columns) if self.named and columns else self

    def call(self, policy: Callable[..., Any], *inputs: Floats) -> list[Floats]:
        """The policy's answer. Raises if the policy does, or if its answer cannot be used.

        Only the highest score counts, so an infinite one is allowed: −inf rules a choice out.
        The policy's memory is its own affair.
        """
        sizes = {
            axis: size
            for shape, array in zip(self.inputs.values(), inputs, strict=True)
            for axis, size in zip(shape, array.shape, strict=True)
        }
        arrays = [np.asarray(output, np.float32) for output in policy(*inputs)]
        wanted = [tuple(sizes.get(axis, axis) for axis in shape) for shape in self.outputs.values()]
        if (shapes := [array.shape for array in arrays]) != wanted:
            raise ValueError(f"its arrays have the shapes {shapes}, not {wanted}")
        named = dict(zip(self.outputs, arrays, strict=True))
        if not np.isfinite(named[self.motion]).all():
            raise ValueError(f"the {self.motion} is not finite")
        if "scores" in named and np.isnan(named["scores"]).any():
            raise ValueError("a score is NaN")
        return arrays


class Checked:
    """A policy whose every answer passes its contract's check."""

    def __init__(self, policy: Any, contract: Contract) -> None:
        self._policy = policy
        self._contract = contract.given(getattr(policy, "columns", None))

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._policy, attribute)

    def __call__(self, *inputs: Floats) -> Any:
        return self._contract.call(self._policy, *inputs)
