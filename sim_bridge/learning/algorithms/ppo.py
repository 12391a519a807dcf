"""Proximal policy optimisation for continuous or hybrid actions.

Equation numbers are those of Wang et al. (2025). The same code trains `ppo-dc`, `ppo` and `pbjo`.
"""

import math
from collections import defaultdict
from typing import Annotated, Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from sim_bridge.physics.part import key
from sim_bridge.schema import Section

Observation = tuple[Tensor, ...]

# Named, so that an algorithm's settings can give them other defaults.
LearningRate = Annotated[float, key(1e-8, 1, "Adam's")]
RolloutSlots = Annotated[int, key(2, 8192, "Of each environment, in one update")]
Epochs = Annotated[int, key(1, 100, "Passes over each rollout")]
Minibatch = Annotated[int, key(2, 65_536, "Slots in one step of the optimiser")]
Discount = Annotated[float, key(0, 0.9999, "γ")]
GaeWeight = Annotated[float, key(0, 1, "λ of eq. 29")]
Clip = Annotated[float, key(0.001, 1, "ε of eq. 27")]
EntropyWeight = Annotated[float, key(0, 1, "Of the bonus for a spread of actions")]
Share = Annotated[float, key(0, 1, "ω of eq. 28; without it, the joint ratio")]


class PpoSettings(Section, frozen=True):
    learning_rate: LearningRate = 3e-4
    rollout_slots: RolloutSlots = 128
    epochs: Epochs = 4
    minibatch: Minibatch = 256
    discount: Discount = 0.99
    gae_weight: GaeWeight = 0.95
    clip: Clip = 0.2
    entropy_weight: EntropyWeight = 0.0
    value_weight: Annotated[float, key(0.001, 100, "Of the critic's loss")] = 0.5
    max_gradient_norm: Annotated[float, key(0.001, 1000, "Longer gradients are cut")] = 0.5
    continuous_share: Share | None = None


class Heads(NamedTuple):
    """What a network makes of a batch of observations."""

    mean: Tensor  # (B, A), of a diagonal Gaussian
    log_std: Tensor  # (A,) or (B, A)
    logits: Tensor | None  # (B, K); None if the action has no discrete part
    value: Tensor  # (B,)


class StepResult(NamedTuple):
    reward: Tensor
    terminated: Tensor  # nothing follows
    truncated: Tensor  # cut by a time limit: the future still counts
    final: Observation | None  # the observation before any restart; needed only if one was cut


class Environment(Protocol):
    """A batch of environments that restart by themselves."""

    def observe(self) -> Observation: ...

    def step(self, action: Tensor, choice: Tensor | None) -> StepResult: ...


class RolloutBuffer(NamedTuple):
    observation: Observation
    action: Tensor
    choice: Tensor
    log_probability: Tensor  # (N, 2): of the continuous and the discrete part
    advantage: Tensor
    target: Tensor  # for the value

    def take(self, rows: Tensor) -> RolloutBuffer:
        return RolloutBuffer(tuple(x[rows] for x in self.observation), *(x[rows] for x in self[1:]))


def log_probability(heads: Heads, action: Tensor, choice: Tensor) -> Tensor:
    """(B, 2): of the continuous and the discrete part."""
    z = (action - heads.mean) * (-heads.log_std).exp()
    continuous = (-0.5 * z * z - heads.log_std - 0.5 * math.log(math.tau)).sum(-1)
    if heads.logits is None:
        return torch.stack([continuous, torch.zeros_like(continuous)], -1)
    discrete = heads.logits.log_softmax(-1).gather(-1, choice[:, None])[:, 0]
    return torch.stack([continuous, discrete], -1)


def entropy(heads: Heads) -> Tensor:
    gaussian = (heads.log_std + 0.5 * math.log(math.tau * math.e)).sum(-1).mean()
    if heads.logits is None:
        return gaussian
    log_p = heads.logits.log_softmax(-1)
    return gaussian - (log_p.exp() * log_p).sum(-1).mean()


def hybrid_ratio(log_ratio: Tensor, continuous_share: float | None) -> Tensor:
    """Eq. 28, the weighted mean of the two parts' ratios; without a weight, their product."""
    if continuous_share is None:
        return log_ratio.sum(-1).exp()
    return torch.lerp(log_ratio[:, 1].exp(), log_ratio[:, 0].exp(), continuous_share)


def clipped_objective(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """Eq. 27, to be maximised."""
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def advantages(
    reward: Tensor, value: Tensor, ended: Tensor, discount: float, gae_weight: float
) -> Tensor:
    """Eq. 29 and 30 over (slots, environments). `value` has one more slot than the others."""
    goes_on = discount * ~ended
    advantage = reward + goes_on * value[1:] - value[:-1]
    for slot in reversed(range(len(reward) - 1)):
        advantage[slot] += gae_weight * goes_on[slot] * advantage[slot + 1]
    return advantage


class Ppo:
    """Algorithm 1. Each `update` collects one rollout and learns from it."""

    def __init__(
        self, network: nn.Module, task: Environment, settings: PpoSettings, seed: int
    ) -> None:
        # Batch norm stays in evaluation mode, or the ratio would differ from 1 before any step.
        self.network, self.task, self.settings = network.eval(), task, settings
        self.optimizer = torch.optim.Adam(
            network.parameters(), settings.learning_rate, eps=1e-5, fused=True
        )
        first = task.observe()[0]
        self.steps_per_update = settings.rollout_slots * len(first)
        self._random = torch.Generator(first.device).manual_seed(seed)

    def update(self, progress: float = 0.0) -> dict[str, float]:
        """The learning rate falls to nothing as `progress` goes from 0 to 1."""
        self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * (1 - progress)
        rollout, mean_reward = self.collect()
        logged: dict[str, list[Tensor]] = defaultdict(list)
        for _ in range(self.settings.epochs):
            order = torch.randperm(
                self.steps_per_update, generator=self._random, device=self._random.device
            )
            for rows in order.tensor_split(max(1, len(order) // self.settings.minibatch)):
                for name, figure in self._learn(rollout.take(rows)).items():
                    logged[name].append(figure.detach())
        self._refresh_batch_norm(rollout.take(rows).observation)
        return {
            "reward": mean_reward,
            "explained_variance": float(
                1 - rollout.advantage.var() / (rollout.target.var() + 1e-8)
            ),
            **{name: float(torch.stack(figures).mean()) for name, figures in logged.items()},
        }

    @torch.no_grad()
    def collect(self) -> tuple[RolloutBuffer, float]:
        """One rollout, and its mean reward."""
        settings, observations, slots = self.settings, [], []
        for _ in range(settings.rollout_slots):
            observations.append(self.task.observe())
            heads = self.network(*observations[-1])
            action, choice = self._sample(heads)
            outcome = self.task.step(action, None if heads.logits is None else choice)
            credit = outcome.reward
            if outcome.final is not None:
                cut = outcome.truncated & ~outcome.terminated
                credit = credit + settings.discount * cut * self.network(*outcome.final).value
            ended = outcome.terminated | outcome.truncated
            log_p = log_probability(heads, action, choice)
            slots.append((action, choice, log_p, heads.value, outcome.reward, credit, ended))
        action, choice, log_p, value, reward, credit, ended = map(
            torch.stack, zip(*slots, strict=True)
        )
        value = torch.cat([value, self.network(*self.task.observe()).value[None]])
        advantage = advantages(credit, value, ended, settings.discount, settings.gae_weight)
        columns = (action, choice, log_p, advantage, advantage + value[:-1])
        observation = tuple(map(torch.cat, zip(*observations, strict=True)))
        return RolloutBuffer(observation, *(x.flatten(0, 1) for x in columns)), float(reward.mean())

    def _sample(self, heads: Heads) -> tuple[Tensor, Tensor]:
        noise = torch.empty_like(heads.mean).normal_(generator=self._random)
        action = heads.mean + heads.log_std.exp() * noise
        if heads.logits is None:
            return action, torch.zeros_like(heads.value, dtype=torch.long)
        return action, heads.logits.softmax(-1).multinomial(1, generator=self._random)[:, 0]

    def _learn(self, batch: RolloutBuffer) -> dict[str, Tensor]:
        """Eq. 32 to 34: one step of the actor and the critic."""
        settings, heads = self.settings, self.network(*batch.observation)
        log_ratio = log_probability(heads, batch.action, batch.choice) - batch.log_probability
        ratio = hybrid_ratio(log_ratio, settings.continuous_share)
        advantage = (batch.advantage - batch.advantage.mean()) / (batch.advantage.std() + 1e-8)
        objective = clipped_objective(ratio, advantage, settings.clip)
        value_loss = (heads.value - batch.target).square().mean()
        spread = entropy(heads)
        loss = settings.value_weight * value_loss - objective - settings.entropy_weight * spread
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(
            self.network.parameters(), settings.max_gradient_norm, foreach=True
        )
        self.optimizer.step()
        joint = log_ratio.detach().sum(-1)
        return {
            "kl": (joint.expm1() - joint).mean(),
            "clip_fraction": ((ratio - 1).abs() > settings.clip).float().mean(),
            "value_loss": value_loss,
            "entropy": spread,
        }

    @torch.no_grad()
    def _refresh_batch_norm(self, observation: Observation) -> None:
        """Between an update and the next rollout: the one time that its statistics move."""
        self.network.train()
        self.network(*observation)
        self.network.eval()

    def state_dict(self) -> dict[str, Any]:
        """All but the network's weights and the task."""
        return {"optimizer": self.optimizer.state_dict(), "random": self._random.get_state()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        if state["random"].shape == self._random.get_state().shape:  # a GPU's is of another kind
            self._random.set_state(state["random"])
