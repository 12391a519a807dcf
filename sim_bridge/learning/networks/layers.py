"""What the serving networks share."""

import torch
from torch import Tensor, nn

from sim_bridge.physics.arrays import Array, namespace

BONUS_POWER = 6.0  # of the share of the slot that is filled


class ChannelLinear(nn.Linear):
    """A linear layer on the first axis. With `start`, it begins so much smaller, and unbiased."""

    def __init__(self, inputs: int, outputs: int, start: float | None = None) -> None:
        super().__init__(inputs, outputs)
        if start is not None:
            with torch.no_grad():
                self.weight.mul_(start)
                self.bias.zero_()

    def forward(self, input: Tensor) -> Tensor:
        return torch.addmm(self.bias[:, None], self.weight, input)


def serving_scores(worth: Array, bonus: Array, backlog_mbit: Array, link_mbit: Array) -> Array:
    """The more a user can send the better, with a bonus for wasting none of the slot.

    `worth` is the logarithm of what a full slot from each user is worth.
    """
    xp = namespace(worth)
    fill = xp.log((backlog_mbit / link_mbit).clip(1e-3, 1.0))
    return worth + fill + bonus * xp.exp(BONUS_POWER * fill)
