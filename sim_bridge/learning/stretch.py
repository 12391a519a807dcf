"""The slots that the gradient trainer plays on one thought of the network."""

import torch
from torch import Tensor, nn

from sim_bridge.learning.set_network import SetNetwork, Thought
from sim_bridge.missions import serve
from sim_bridge.missions.trace import Slot
from sim_bridge.physics.arrays import one_hot
from sim_bridge.scenario import ServeScenario

_SHARPNESS = 1.5  # of the softmax
_UNCUT_SHARE = 0.95  # of the episodes


class Stretch(nn.Module):
    def __init__(self, scenario: ServeScenario, actor: SetNetwork) -> None:
        super().__init__()
        self.scenario, self.actor = scenario, actor

    def forward(
        self, state: serve.State, memory: Tensor, slots: tuple[Slot, ...]
    ) -> tuple[serve.State, Tensor, Tensor]:
        """The state and the memory after the slots, and each episode's cost in them."""
        scenario, actor, thought, cost = self.scenario, self.actor, None, 0
        for slot in slots:
            known = serve.known(state)
            memory = actor.remember(known.offered_mbit[..., None], memory)
            thought = thought or self._think(state, memory)
            weights = self._choose(thought, known.backlog_mbit, state.backlog_mbit)
            state, sums = serve.step(scenario, state, thought.velocity_m_s, weights, slot)
            cost = cost + scenario.objective.cost(scenario, sums)
        return state, memory, torch.as_tensor(cost)

    def _think(self, state: serve.State, memory: Tensor) -> Thought:
        thought = self.actor.think(*serve.observe(state), memory)
        for output in (thought.velocity_m_s, thought.priority, thought.bonus):
            if output.requires_grad:
                output.register_hook(_cut_outliers)  # type: ignore[no-untyped-call]
        return thought

    def _choose(self, thought: Thought, known_mbit: Tensor, backlog_mbit: Tensor) -> Tensor:
        """One-hot weights, with the gradient of a softmax."""
        # Backlog moves the choice, which moves the backlog. At its full gain, or through stale
        # reports, that loop would overshoot in every slot and the gradient grow without bound.
        # So the gradient leaves out the bonus, and follows the true backlog.
        scores = self.actor.scores(thought, known_mbit.detach())
        sendable = torch.minimum(backlog_mbit + 1e-3, thought.link_mbit.detach()).log()
        scores = scores + (sendable - sendable.detach())
        soft = (_SHARPNESS * scores.T).softmax(0).T
        weights: Tensor = soft + (one_hot(scores.detach()) - soft.detach())
        return weights


def _cut_outliers(gradient: Tensor) -> Tensor:
    """Shorten the longest of the episodes' gradients (B, ...).

    An episode on the brink between two courses has one that grows with every thought, and would
    drown the rest. The mean is a floor, or a light load would leave nothing to learn from.
    """
    lengths = (gradient * gradient).sum(1, keepdim=True).sqrt()
    usual = lengths.kthvalue(max(1, int(_UNCUT_SHARE * len(lengths))), dim=0).values
    longest = torch.maximum(usual, lengths.mean())
    return gradient * (longest / (lengths + 1e-12)).clamp(max=1)
