"""A policy for any number of users, whose answer turns with the site.

Inside, tensors are (channel, K, B): with the batch innermost, torch and onnxruntime run long
loops, and each layer is one matrix product. Like channels share an operation, since for one
drone the time goes by the count of operations.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sim_bridge.learning.networks.layers import ChannelLinear, serving_scores
from sim_bridge.missions.serve.scenario import ServeScenario

_RATE_CELLS = 256
_USER_FEATURES, _SITE_FEATURES = 12, 6


class ActorOutput(NamedTuple):
    """The velocity, and the terms of each user's score."""

    velocity_m_s: Tensor  # (B, 2)
    priority: Tensor  # (B, K): the logarithm of what a full slot from each user is worth
    bonus: Tensor  # (B, K): for filling the slot
    link_mbit: Tensor  # (B, K): what fills a slot
    summary: Tensor  # (B, width): of the whole site, for a critic


class SetNetwork(nn.Module):
    """Each user passes through the same two layers, with a summary of all users between them.

    Each gets a score, and a pull on the drone. Its memory is two running means of its demand.
    """

    memory_size = 2
    rate_lines: Tensor
    typical_mbit_s: Tensor
    top_speed_m_s: Tensor
    forgetting: Tensor
    frame: Tensor

    def __init__(self, scenario: ServeScenario, width: int = 32, favour_quiet: float = 0) -> None:
        """`favour_quiet` acts in `forward` alone, so training neither sees nor undoes it."""
        super().__init__()
        self.favour_quiet = favour_quiet
        self.slot_s, self.height_m = scenario.slot_s, scenario.site.altitude_m
        self.reach_m = scenario.site.size_m / 4
        self.buffer_mbit = scenario.computing.buffer_mbit
        # The channel as straight lines over distance / (distance + reach), so that any exports.
        far = np.linspace(0, 1, _RATE_CELLS + 1).clip(max=0.999)
        rates = scenario.channel.rate_mbit_s(self.reach_m * far / (1 - far), self.height_m)
        slopes = np.diff(rates) / np.diff(far)
        constants = {
            "rate_lines": np.stack([rates[:-1] - slopes * far[:-1], slopes]),
            "typical_mbit_s": max(rates[_RATE_CELLS // 2], rates.max() / 10, 1e-3),
            "top_speed_m_s": scenario.limited_airframe.top_speed_m_s,
            "forgetting": -np.expm1(-self.slot_s / np.array([0.3, 3.0]))[:, None, None],
            "frame": [[1, 0], [0, 1], [0, -1], [1, 0]],  # a vector, and its quarter turn left
        }
        for name, constant in constants.items():
            self.register_buffer(name, torch.tensor(constant, dtype=torch.float32))

        self.first = ChannelLinear(_USER_FEATURES, width)
        self.site = ChannelLinear(2 * width + _SITE_FEATURES, width)
        self.context = nn.Linear(width, width, bias=False)
        self.second = ChannelLinear(width, width)
        self.user_head = ChannelLinear(width, 4)
        self.site_head = ChannelLinear(width, 2)
        with torch.no_grad():
            self.user_head.weight.mul_(0.1)
            self.site_head.weight.mul_(0.1)
            self.user_head.bias.copy_(torch.tensor([0, -0.5, 0.33, 0]))
            self.site_head.bias.zero_()

    def forward(self, uav: Tensor, users: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        memory = self.remember(users, memory)
        output = self.act(uav, users, memory)
        scores = self.scores(output, users[..., 2])
        if self.favour_quiet:  # a quiet user's buffer stays empty for longer
            scores = scores - self.favour_quiet * (memory[..., 1] + self.typical_mbit_s / 100).log()
        return output.velocity_m_s, scores, memory

    def remember(self, users: Tensor, memory: Tensor) -> Tensor:
        """The next memory, from the last column of `users`. It has no parameters."""
        old, offered_mbit = memory.permute(2, 1, 0), users.permute(2, 1, 0)[-1:]
        return (old + self.forgetting * (offered_mbit / self.slot_s - old)).permute(2, 1, 0)

    def scores(self, output: ActorOutput, backlog_mbit: Tensor) -> Tensor:
        scores: Tensor = serving_scores(
            output.priority, output.bonus, backlog_mbit, output.link_mbit
        )
        return scores

    def act(self, uav: Tensor, users: Tensor, memory: Tensor) -> ActorOutput:
        """`memory` is what `remember` gave for these users."""
        drone_m, velocity, server_mbit = torch.split(uav.T.contiguous(), [2, 2, 1])
        users_m, backlog, _ = torch.split(users.permute(2, 1, 0).contiguous(), [2, 1, 1])
        demand = memory.permute(2, 1, 0).contiguous()
        offset = users_m - drone_m[:, None]
        squared = (offset * offset).sum(0, keepdim=True)
        distance = (squared + 1e-2).sqrt()
        towards = offset / (squared + self.height_m**2).sqrt()
        speed = ((velocity * velocity).sum(0, keepdim=True) + 1).sqrt()
        heading = velocity / speed
        bearing = ((self.frame @ heading).view(2, 2, 1, -1) * towards).sum(1)  # ahead, left

        rate = self._rate_mbit_s(distance)
        quality, far = (rate / self.typical_mbit_s).log(), (distance / self.reach_m).clamp(max=8.0)
        airtime = torch.cat([demand, backlog]) / rate  # twice a share of the time, then seconds
        need = demand.sum(0, keepdim=True) + backlog / 2 + self.typical_mbit_s / 100
        share = need / need.sum(1, keepdim=True)
        full = (backlog * (4 / self.buffer_mbit)).clamp(max=4.0)
        loads = (torch.cat([airtime, 2 * need / self.typical_mbit_s]) * 4 + 1).log()
        features = torch.cat(
            [bearing, bearing * far / 2, far - 1.5, 2 * quality, full, loads, share]
        )
        hidden = self.first(features.flatten(1)).relu()

        each = hidden.view(-1, *distance.shape[1:])
        totals = torch.cat([airtime, torch.full_like(share, 1 / 8)]).sum(1)
        site = (torch.cat([totals, server_mbit / self.typical_mbit_s]) + 0.25).log()
        pooled = [each.mean(1), (each * share).sum(1), site, speed / self.top_speed_m_s]
        summary = self.site(torch.cat(pooled)).relu()
        each = self.second(hidden).view(each.shape) + (self.context.weight @ summary)[:, None]
        outputs = self.user_head(each.relu().flatten(1)).view(4, *distance.shape[1:])
        priority, bonus, pulls = outputs.split([1, 1, 2])

        # Along and across the way to each user, and along and across the heading.
        wishes = ((pulls * (3 * share))[:, None] * towards).sum(2)
        wish = self.frame.T @ (wishes + self.site_head(summary)[:, None] * heading).view(4, -1)
        command = wish * (self.top_speed_m_s / ((wish * wish).sum(0) + 0.01).sqrt())
        priority, bonus, link_mbit = (
            row.squeeze(0).T
            for row in (priority + quality, 10 * bonus.sigmoid(), rate * self.slot_s)
        )
        return ActorOutput(command.T, priority, bonus, link_mbit, summary.T)

    def _rate_mbit_s(self, distance_m: Tensor) -> Tensor:
        far = distance_m / (distance_m + self.reach_m)
        cell = (far.detach() * _RATE_CELLS).long().clamp(0, _RATE_CELLS - 1).flatten()
        start, slope = (line.index_select(0, cell).view(far.shape) for line in self.rate_lines)
        return torch.clamp(start + slope * far, min=1e-3)
