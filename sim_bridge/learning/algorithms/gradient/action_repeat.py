"""Action repeat: the slots that the gradient trainer plays on one call of the actor."""

import torch
from torch import Tensor, nn

from sim_bridge.learning.networks.set_network import ActorOutput, SetNetwork
from sim_bridge.missions.serve import dynamics
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import Slot
from sim_bridge.physics.arrays import one_hot

_SHARPNESS = 1.5  # of the softmax
_UNCLIPPED_SHARE = 0.95  # of the episodes


class ActionRepeat(nn.Module):
    def __init__(self, scenario: ServeScenario, actor: SetNetwork) -> None:
        super().__init__()
        self.scenario, self.actor = scenario, actor

    def forward(
        self, state: dynamics.State, memory: Tensor, slots: tuple[Slot, ...]
    ) -> tuple[dynamics.State, Tensor, Tensor]:
        """The state and the memory after the slots, and each episode's cost in them."""
        scenario, actor, output, cost = self.scenario, self.actor, None, 0
        for slot in slots:
            known = dynamics.known(state)
            memory = actor.remember(known.offered_mbit[..., None], memory)
            output = output or self._act(state, memory)
            weights = self._choose(output, known.backlog_mbit, state.backlog_mbit)
            state, sums = dynamics.step(scenario, state, output.velocity_m_s, weights, slot)
            cost = cost + scenario.objective.cost(scenario, sums)
        return state, memory, torch.as_tensor(cost)

    def _act(self, state: dynamics.State, memory: Tensor) -> ActorOutput:
        output = self.actor.act(*dynamics.observe(state), memory)
        for part in (output.velocity_m_s, output.priority, output.bonus):
            if part.requires_grad:
                part.register_hook(_clip_per_episode)  # type: ignore[no-untyped-call]
        return output

    def _choose(self, output: ActorOutput, known_mbit: Tensor, backlog_mbit: Tensor) -> Tensor:
        """A straight-through estimator: one-hot weights, with the gradient of a softmax."""
        # Backlog moves the choice, which moves the backlog. At its full gain, or through stale
        # reports, that loop would overshoot in every slot and the gradient grow without bound.
        # So the gradient leaves out the bonus, and follows the true backlog.
        scores = self.actor.scores(output, known_mbit.detach())
        sendable = torch.minimum(backlog_mbit + 1e-3, output.link_mbit.detach()).log()
        scores = scores + (sendable - sendable.detach())
        soft = (_SHARPNESS * scores.T).softmax(0).T
        weights: Tensor = soft + (one_hot(scores.detach()) - soft.detach())
        return weights


def _clip_per_episode(gradient: Tensor) -> Tensor:
    """Per-episode gradient clipping (B, ...), to the 95th percentile of the norms.

    Where a small change would flip an episode's course, its gradient explodes and would outweigh
    the rest. The mean norm is a floor, or a light load would leave nothing to learn from.
    """
    lengths = (gradient * gradient).sum(1, keepdim=True).sqrt()
    usual = lengths.kthvalue(max(1, int(_UNCLIPPED_SHARE * len(lengths))), dim=0).values
    longest = torch.maximum(usual, lengths.mean())
    return gradient * (longest / (lengths + 1e-12)).clamp(max=1)
