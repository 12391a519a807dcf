"""SOAP (Vyas and others, 2024): Adam, along the principal axes of each layer's gradients.

A step is far cheaper than the window of simulation behind it, so the axes are found anew each time.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MEAN_DECAY, _SQUARE_DECAY = 0.8, 0.95


class Soap:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._layers = [_Layer(parameter) for parameter in parameters]

    def step(self, learning_rate: float) -> None:
        for layer in self._layers:
            layer.step(learning_rate)

    def state_dict(self) -> dict[str, Any]:
        return {"layers": [layer.kept for layer in self._layers]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for layer, saved in zip(self._layers, state["layers"], strict=True):
            for name, own in layer.kept.items():
                own.copy_(saved[name])


class _Layer:
    """One parameter as a matrix. What it keeps is on the CPU, which is the faster at this size."""

    def __init__(self, parameter: Tensor) -> None:
        self._parameter = parameter
        rows, columns = parameter.view(len(parameter), -1).shape
        self.kept = {
            "steps": torch.zeros(()),
            "mean": torch.zeros(rows, columns),
            "square": torch.zeros(rows, columns),  # along the axes
            "rows": torch.zeros(rows, rows),  # the covariances that give the axes
            "columns": torch.zeros(columns, columns),
        }

    def step(self, learning_rate: float) -> None:
        parameter, kept = self._parameter, self.kept
        if parameter.grad is None:
            return
        gradient = parameter.grad.cpu().view_as(kept["mean"])
        left = _axes(kept["rows"].lerp_(gradient @ gradient.T, 1 - _SQUARE_DECAY))
        right = _axes(kept["columns"].lerp_(gradient.T @ gradient, 1 - _SQUARE_DECAY))
        steps = kept["steps"].add_(1).item()
        mean = kept["mean"].lerp_(gradient, 1 - _MEAN_DECAY) / (1 - _MEAN_DECAY**steps)
        square = kept["square"].lerp_((left.T @ gradient @ right) ** 2, 1 - _SQUARE_DECAY)
        spread = (square / (1 - _SQUARE_DECAY**steps)).sqrt() + 1e-6
        change = left @ (left.T @ mean @ right / spread) @ right.T
        parameter.detach().sub_(change.view_as(parameter).to(parameter.device), alpha=learning_rate)


def _axes(covariance: Tensor) -> Tensor:
    """In double precision, where the solver copes with units that never fire."""
    axes: Tensor = torch.linalg.eigh(covariance.double()).eigenvectors
    return axes.float()
