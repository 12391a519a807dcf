"""A policy for any site: it is given link rates, scores the places around, and heads for the best.

It has no channel, height, buffer or speed of its own: every feature is a ratio of its inputs.
Inside, tensors are (channel, K, N) for N drones of all episodes. With N innermost, torch and
onnxruntime run long loops, and each layer is one matrix product.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sim_bridge.learning.networks.layers import ChannelLinear, serving_scores
from sim_bridge.missions.serve.links import BEARINGS, DIRECTIONS, LEVEL_POINTS, RINGS_M
from sim_bridge.missions.serve.settings import PolicySettings
from sim_bridge.physics.arrays import Array, namespace
from uav_agent.flight.airspace import CLIMB_M_S, DESCENT_M_S
from uav_agent.policy.contract import Columns

COLUMNS: Columns = {
    "drones": ("x_m", "y_m", "z_m", "vx_m_s", "vy_m_s", "vz_m_s", "server_backlog_mbit"),
    "users": ("x_m", "y_m", "backlog_mbit", "offered_mbit"),
    "links": ("rate_mbit_s",),
    "points": ("x_m", "y_m", "open"),
    "point_links": ("rate_mbit_s",),
    "settings": PolicySettings._fields,
}
MEAN_TIMES_S = 0.3, 3.0, 30.0  # its memory: running means of each user's demand

_USER_FEATURES, _SITE_FEATURES = 19, 22
_RINGS = len(RINGS_M)
_BEARING_UNITS = 16
_LEAST_MBIT_S = 1e-4


class Features(NamedTuple):
    users: Tensor  # (features, K, N)
    site: Tensor  # (features, N)
    share: Tensor  # (1, K, N): of all the users' need
    towards: Tensor  # (2, K, N): the way to each user, shorter where it is below
    heading: Tensor  # (2, N)
    ratio: Tensor  # (P, K, N): each surveyed rate over the typical one
    log_ratio: Tensor
    open: Tensor  # (P, N)
    ways_m: Tensor  # (2, rings × bearings, N)
    top_m_s: Tensor  # (1, N)
    cruise_share: Tensor  # (1, N): the speed of least power, over that


class Choice(NamedTuple):
    """The velocity, and the terms of each user's score."""

    velocity_m_s: Tensor  # (B, D, 3)
    priority: Tensor  # (B, D, K): the logarithm of what a Mbit from each user is worth
    bonus: Tensor  # (B, D, K): for filling the slot


def remember(offered_mbit: Tensor, slot_s: Tensor | float, memory: Tensor) -> Tensor:
    """The next memory (B, K, M), from `offered_mbit` (B, K) and a slot's length, or each's (B,)."""
    old = memory.permute(2, 1, 0)
    kept = (slot_s / -memory.new_tensor(MEAN_TIMES_S)[:, None, None]).exp()
    offered_mbit_s = offered_mbit.T / slot_s
    return (offered_mbit_s + kept * (old - offered_mbit_s)).permute(2, 1, 0)


def features(inputs: list[Tensor], memory: Tensor) -> Features:
    """`inputs` are those of `COLUMNS`, and `memory` has taken this slot in."""
    drones, users, links, points, point_links, settings = inputs

    def columns(tensor: Tensor) -> Tensor:
        """From (B, D, ...) to (..., N), with the axes reversed."""
        flat = tensor.flatten(0, 1)
        return flat.permute(*reversed(range(flat.ndim))).contiguous()

    def shared(tensor: Tensor) -> Tensor:
        return columns(tensor[:, None].expand(-1, drones.shape[1], *tensor.shape[1:]))

    place_m, height_m, velocity, climb, server_mbit = torch.split(columns(drones), [2, 1, 2, 1, 1])
    users_m, backlog, _ = torch.split(shared(users), [2, 1, 1])
    demand, rate = shared(memory), columns(links) + _LEAST_MBIT_S
    points_m, is_open = torch.split(columns(points), [2, 1])
    given = dict(zip(PolicySettings._fields, torch.split(shared(settings), 1), strict=True))
    top_m_s, hover_w = given["max_speed_m_s"], given["hover_w"] + 1e-3

    surveyed = point_links.squeeze(-1).flatten(0, 1).permute(1, 2, 0).contiguous() + _LEAST_MBIT_S
    logs = surveyed.log()
    log_typical = logs.mean((0, 1))
    typical, log_ratio = log_typical.exp(), logs - log_typical
    quality = rate.log() - log_typical
    near = log_ratio[1 : 1 + 2 * BEARINGS].mean(0, keepdim=True)
    gaps = torch.cat([near, log_ratio.amax(0, keepdim=True)]) - quality

    offset_m = users_m - place_m[:, None]
    squared = (offset_m * offset_m).sum(0, keepdim=True)
    per_range = (squared + height_m * height_m).rsqrt()
    towards = offset_m * per_range
    speed = ((velocity * velocity).sum(0, keepdim=True) + 1).sqrt()
    heading = velocity / speed
    bearing = (_frame(heading)[:, :, None] * towards).sum(1)  # ahead, left
    far = ((squared + 1).sqrt() / (10 * top_m_s) + 1).log()

    airtime = torch.cat([demand, backlog]) / rate  # thrice a share of the time, then seconds
    need = demand[:2].sum(0, keepdim=True) + backlog / 10 + typical / 250
    all_need = need.sum(1, keepdim=True)
    share, count = need / all_need, torch.ones_like(need).sum(1)
    loads = [
        4 * airtime,
        airtime[3:] / given["slot_s"],
        demand[1:2] / (given["local_mbit_s"] + demand[1:2] / 20 + _LEAST_MBIT_S),
        share * count,
    ]
    full = backlog * (4 / given["buffer_mbit"])
    each = [bearing, bearing * far, 2 * far - 1.5, height_m * per_range, 2 * quality, 2 * gaps]
    each += [(torch.cat(loads) + 1).log(), full, share, 4 * (demand[:1] - demand[1:2]) / all_need]

    load_mbit_s = demand[1:2].sum(1) + typical / 50
    waiting_per_s = load_mbit_s / (given["user_mbit_s"] * count)  # the cost of 1 s of delay
    sizes = [
        airtime.sum(1),
        count / 8,
        torch.cat([4 * server_mbit, 2 * load_mbit_s, typical[None]]) / given["server_mbit_s"],
        given["buffer_mbit"] / (4 * typical),
        given["drop_penalty_s"] / 60,
        2 * given["energy_weight_per_j"] * hover_w / waiting_per_s,
        torch.cat([10 * given["slot_s"], top_m_s / 10, height_m / 60]),
    ]
    cruise_share = given["cruise_m_s"] / top_m_s
    watts = torch.cat([given[name] for name in ("cruise_w", "max_speed_w")]) / hover_w - 0.8
    room_m = torch.cat([given["ceiling_m"] - height_m, height_m - given["floor_m"]])
    site = [(torch.cat(sizes) + 0.25).log(), speed / top_m_s, climb / 3, cruise_share, 3 * watts]
    site += [10 * given["turn_w"] / hover_w, (room_m / 30).tanh()]
    return Features(
        torch.cat(each).clamp(-6, 6),
        torch.cat(site).clamp(-4, 4),
        share,
        towards,
        heading,
        surveyed / typical,
        log_ratio,
        is_open[0],
        points_m[:, 1:LEVEL_POINTS] - place_m[:, None],
        top_m_s,
        cruise_share,
    )


def _frame(vectors: Tensor) -> Tensor:
    """(2, 2, N): each vector (2, N), and its quarter turn to the left."""
    return (vectors.new_tensor([[1, 0], [0, 1], [0, -1], [1, 0]]) @ vectors).view(2, 2, -1)


class UserLayers(nn.Module):
    """Every user passes through the same two layers, with a summary of all between them."""

    def __init__(self, width: int, each_user: int, for_site: int) -> None:
        super().__init__()
        self.first = ChannelLinear(_USER_FEATURES, width)
        self.site = ChannelLinear(2 * width + _SITE_FEATURES, width)
        self.context = nn.Linear(width, width, bias=False)
        self.second = ChannelLinear(width, width)
        self.user_head = ChannelLinear(width, each_user, start=0.1)
        self.site_head = ChannelLinear(width, for_site, start=0.1)

    def forward(self, seen: Features) -> tuple[Tensor, Tensor, Tensor]:
        """The outputs for each user (·, K, N) and for the site (·, N), and the summary."""
        hidden = self.first(seen.users.flatten(1)).relu()
        each = hidden.view(-1, *seen.users.shape[1:])
        summary = self.site(torch.cat([each.mean(1), (each * seen.share).sum(1), seen.site])).relu()
        each = self.second(hidden).view(each.shape) + (self.context.weight @ summary)[:, None]
        outputs = self.user_head(each.relu().flatten(1)).view(-1, *seen.users.shape[1:])
        return outputs, self.site_head(summary), summary


class PlaceNetwork(nn.Module):
    """It starts out much like `lookout`, and learns the users' weights and each place's worth."""

    columns = COLUMNS
    memory_size = len(MEAN_TIMES_S)
    directions: Tensor
    neighbours: Tensor
    reluctance: Tensor

    def __init__(self, width: int = 32, favour_quiet: float = 0) -> None:
        """`favour_quiet` acts in `forward` alone, so training neither sees nor undoes it."""
        super().__init__()
        self.favour_quiet = favour_quiet
        self.users = UserLayers(width, each_user=7, for_site=2 + _BEARING_UNITS)
        self.bearing = ChannelLinear(6 * _RINGS + 2, _BEARING_UNITS)
        self.ring_head = ChannelLinear(_BEARING_UNITS, _RINGS, start=0.1)
        self.motion = ChannelLinear(width + 12, 16)
        self.motion_head = ChannelLinear(16, 6, start=0.1)
        same = torch.eye(BEARINGS)
        constants = {
            "directions": torch.from_numpy(DIRECTIONS),
            "neighbours": (same.roll(1, 0) + same.roll(-1, 0)) / 2,
            "reluctance": 0.0007 * torch.tensor(RINGS_M)[:, None, None],
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        *named, memory = inputs
        _, users, links, _, _, settings = named
        slot_s = settings[:, 0]
        memory = remember(users[..., 3], slot_s, memory)
        choice = self.act(features(named, memory), links.shape[1])
        link_mbit = links.squeeze(-1) * slot_s[:, None, None] + 1e-9
        scores = self.scores(*choice[1:], users[:, None, :, 2], link_mbit)
        if self.favour_quiet:  # a quiet user's buffer stays empty for longer
            least_mbit_s = links.mean((2, 3))[..., None] / 100
            scores = scores - self.favour_quiet * (memory[:, None, :, 1] + least_mbit_s).log()
        return choice.velocity_m_s, scores, memory

    @staticmethod
    def scores(priority: Array, bonus: Array, backlog_mbit: Array, link_mbit: Array) -> Array:
        worth = priority + namespace(link_mbit).log(link_mbit)
        return serving_scores(worth, bonus, backlog_mbit, link_mbit)

    def act(self, seen: Features, drones: int = 1) -> Choice:
        each, site, summary = self.users(seen)
        priority, bonus, pulls, stress = each.split([1, 1, 2, 3])
        gains = self._gains(seen, stress)
        way, promise = self._best_way(seen, gains, site)

        above_and_below = gains[:, LEVEL_POINTS:]
        found = [summary, 4 * promise, 10 * above_and_below.flatten(0, 1)]
        found += [(_frame(seen.heading) * way).sum(1), (way * way).sum(0, keepdim=True)]
        motion = self.motion_head(self.motion(torch.cat(found)).relu())
        trust, steering, haste, lift, slope = motion.split([1, 2, 1, 1, 1])

        # Along and across the way to each user and the heading, and along the way to the places.
        onward = steering + steering.new_tensor([[0.15], [0.0]])
        pull = (pulls + pulls.new_tensor([[[0.15]], [[0.0]]])) * (3 * seen.share)
        along, across = (pull[:, None] * seen.towards).sum(2) + onward[:, None] * seen.heading
        wish = along + _frame(across)[1] + (0.7 + trust) * way
        cruise = (0.97 * seen.cruise_share).clamp(min=0.4)
        speed_m_s = seen.top_m_s * (3 * haste + (cruise / (1 - cruise)).log()).sigmoid()
        level = wish * (speed_m_s * ((wish * wish).sum(0) + 0.005).rsqrt())
        rise = above_and_below[:1, 0] - above_and_below[:1, 1]
        # It starts out inclined to climb: a descent gains a little at once, and loses links later.
        rise = (2 * lift + 0.6 + 3 * (1 + slope) * rise).tanh()
        climb = rise * ((CLIMB_M_S + DESCENT_M_S) / 2 + (CLIMB_M_S - DESCENT_M_S) / 2 * rise)
        rows = torch.cat([level, climb]), priority[0], 10 * (bonus[0] - 0.5).sigmoid()
        return Choice._make(row.T.unflatten(0, (-1, drones)) for row in rows)

    def _gains(self, seen: Features, stress: Tensor) -> Tensor:
        """(3, P, N): each point over the drone's own, by three weighted means of the rates."""
        weights = seen.share * (2 * stress.clamp(-4, 4)).exp()
        harmonic, geometric, plain = weights / weights.sum(1, keepdim=True)
        means = [
            -(harmonic / seen.ratio).sum(1).log(),
            (geometric * seen.log_ratio).sum(1),
            (plain * seen.ratio).sum(1).log(),
        ]
        logs = torch.stack(means)
        return (logs - logs[:, :1]).clamp(-2, 2) * seen.open

    def _best_way(self, seen: Features, gains: Tensor, site: Tensor) -> tuple[Tensor, Tensor]:
        """The direction (2, N) to the points, weighted by a softmax, and their gains (3, N)."""
        sharpness, staying, context = torch.split(site, [1, 1, _BEARING_UNITS])
        ringed = gains[:, 1:LEVEL_POINTS]
        along = ringed.reshape(3 * _RINGS, BEARINGS, -1)
        is_open = seen.open[1:LEVEL_POINTS].view(_RINGS, BEARINGS, -1)
        beside = self.neighbours @ along[: 2 * _RINGS]
        turn = self.directions @ _frame(seen.heading)
        hidden = self.bearing(torch.cat([3 * along, 3 * beside, is_open, turn]).flatten(1))
        hidden = (hidden.view(_BEARING_UNITS, BEARINGS, -1) + context[:, None]).relu()
        worth = (
            along[:_RINGS]
            - self.reluctance
            + 0.3 * self.ring_head(hidden.flatten(1)).view_as(is_open)
        )
        logits = (worth * (12 * sharpness.clamp(-3, 2).exp()) - 100 * (1 - is_open)).flatten(0, 1)
        chances = torch.cat([3 * staying + 1, logits]).softmax(0)[1:]
        per_m = ((seen.ways_m * seen.ways_m).sum(0) + 100).rsqrt()
        return (seen.ways_m * (chances * per_m)).sum(1), (ringed * chances).sum(1)
