"""The network of PPO-DC (section 3.2): the site as a three-channel picture, and two CNNs."""

import math

import torch
from torch import Tensor, nn

from sim_bridge.missions.serve.scenario import ServeScenario

MIN_GRID_CELLS = 36  # the least that the three convolutions leave one cell of
_FEATURES = 512
_MODULUS, _MULTIPLIER = 65_537, 3_847  # of a generator whose state is exact in float32
_DRONE_SPOT = 0.12  # of the site's side; a user's is one cell


class Picture(nn.Module):
    """Eq. 24 as (B, 3, cells, cells): who is where, their backlogs, and the drone.

    The logits are by user, so the first channel must tell users apart: user k has the height
    (k + 1) / K. Each mark is a Gaussian spot, so that a move within one cell still shows.
    """

    centres: Tensor

    def __init__(self, scenario: ServeScenario, cells: int) -> None:
        super().__init__()
        self.size_m, self.buffer_mbit = scenario.site.size_m, scenario.computing.buffer_mbit
        self.register_buffer("centres", (torch.arange(cells) + 0.5) / cells)

    def forward(self, uav: Tensor, users: Tensor) -> Tensor:
        backlog = users[..., 2] / self.buffer_mbit
        rank = torch.ones_like(backlog).cumsum(-1) / users.shape[1]
        east, north = self._profiles(users[..., :2], 1 / len(self.centres))
        drone_east, drone_north = self._profiles(uav[:, None, :2], _DRONE_SPOT)
        channels = [(north * height[..., None]).mT @ east for height in (rank, backlog)]
        picture = torch.stack([*channels, drone_north.mT @ drone_east], -1)
        return picture.permute(0, 3, 1, 2)  # channels last in memory, which convolves faster

    def _profiles(self, position_m: Tensor, width: float) -> tuple[Tensor, ...]:
        offset = ((position_m / self.size_m).clamp(0, 1)[..., None] - self.centres) / width
        # The cut keeps far tails from becoming denormal numbers, which are slow.
        return (-0.5 * offset.square().clamp(max=32)).exp().unbind(-2)


class Cnn(nn.Module):
    """Three convolutions, 512 features and a linear head."""

    def __init__(self, cells: int, extras: int, outputs: int) -> None:
        super().__init__()
        self.convolutions, channels = nn.Sequential(), 3
        for filters, kernel, stride in ((32, 8, 4), (64, 4, 2), (32, 3, 1)):
            self.convolutions.append(nn.Conv2d(channels, filters, kernel, stride))
            self.convolutions.append(nn.ReLU())
            self.convolutions.append(nn.BatchNorm2d(filters, eps=1e-3, momentum=None))
            channels, cells = filters, (cells - kernel) // stride + 1
        self.convolutions.to(memory_format=torch.channels_last)
        self.features = nn.Linear(channels * cells**2 + extras, _FEATURES)
        self.head = nn.Linear(_FEATURES, outputs)
        with torch.no_grad():
            self.head.weight.mul_(0.01)
            self.head.bias.zero_()

    def forward(self, picture: Tensor, extras: Tensor) -> Tensor:
        seen = torch.cat([self.convolutions(picture).flatten(1), extras], -1)
        outputs: Tensor = self.head(self.features(seen).relu())
        return outputs


class GridActor(nn.Module):
    def __init__(self, scenario: ServeScenario, cells: int, sees_velocity: bool) -> None:
        super().__init__()
        self.picture = Picture(scenario, cells)
        self.extras = 2 * sees_velocity  # eq. 24 leaves the velocity out
        self.cnn = Cnn(cells, self.extras, 2 + scenario.users.count)
        self.top_speed_m_s = nn.Buffer(torch.tensor(float(scenario.airframe.max_speed_m_s)))

    def view(self, uav: Tensor, users: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs of a `Cnn`."""
        return self.picture(uav, users), uav[:, 2 : 2 + self.extras] * (4 / self.top_speed_m_s)


class GridPolicy(nn.Module):
    """The actor in the ONNX contract. Memory: each user's credit, and a generator's state.

    Algorithm 1 draws its actions, and the policy comes to rely on that: its mean velocity has
    points at which the drone stays, and its likeliest user would starve the others. A model must
    replay exactly, so the velocity's noise is pseudo-random. Users gather credit by their
    probabilities; the richest is served, which costs it one.
    """

    memory_size = 2

    def __init__(self, actor: GridActor, log_std: nn.Parameter) -> None:
        super().__init__()
        self.actor, self.log_std = actor, log_std

    def forward(self, uav: Tensor, users: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs, credit = self.actor.cnn(*self.actor.view(uav, users)), memory[..., 0]
        last_served = torch.arange(credit.shape[1]) == credit.argmax(-1, keepdim=True)
        credit = credit - last_served.float() + outputs[:, 2:].softmax(-1)
        # A user's position is stirred in, so that episodes differ.
        noise, state = _normal_pair(memory[..., 1].amax(-1).long() + users[:, 0, 0].abs().long())
        action = (outputs[:, :2] + self.log_std.exp() * noise).clamp(-1, 1)
        memory = torch.stack([credit, state[:, None].float().expand_as(credit)], -1)
        return action * self.actor.top_speed_m_s, credit, memory


def _normal_pair(state: Tensor) -> tuple[Tensor, Tensor]:
    """Two standard normal numbers (B, 2) by Box and Muller's method, and the next state."""
    first = (_MULTIPLIER * state + 1) % _MODULUS
    second = (_MULTIPLIER * first + 1) % _MODULUS
    radius = (-2 * ((first + 0.5) / (_MODULUS + 100)).log()).sqrt()  # the root is ill-posed near 0
    angle = second * (math.tau / _MODULUS)
    return radius[:, None] * torch.stack([angle.cos(), angle.sin()], -1), second
