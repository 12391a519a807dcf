import pytest
import torch
from torch import nn

from sim_bridge.learning.algorithms import ppo
from sim_bridge.learning.algorithms.ppo import Heads, Ppo, PpoSettings, StepResult


class Table(nn.Module):
    """One policy for every state. A state's value is its own number."""

    def __init__(self, discrete=True):
        super().__init__()
        self.mean, self.log_std = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))
        self.logits = nn.Parameter(torch.zeros(3)) if discrete else None

    def forward(self, state):
        logits = None if self.logits is None else self.logits.expand(len(state), 3)
        return Heads(self.mean.expand(len(state), 1), self.log_std, logits, state)


class Bandit:
    def observe(self):
        return (torch.zeros(64),)

    def step(self, action, choice):
        reward = -((action[:, 0] - 0.7) ** 2) + (0 if choice is None else choice == 2)
        return StepResult(reward, torch.ones(64, dtype=bool), torch.zeros(64, dtype=bool), None)


def test_eq_27_clips_only_what_would_gain():
    ratio, advantage = torch.tensor([1.5, 1.5, 0.5, 0.5]), torch.tensor([2.0, -2, 2, -2])
    assert ppo.clipped_objective(ratio, advantage, 0.1) == pytest.approx((2.2 - 3 + 1 - 1.8) / 4)


def test_eq_28_weighs_the_two_ratios():
    log_ratio = torch.tensor([[1.2, 0.5]]).log()
    assert ppo.hybrid_ratio(log_ratio, 0.25) == pytest.approx(0.25 * 1.2 + 0.75 * 0.5)
    assert ppo.hybrid_ratio(log_ratio, None) == pytest.approx(0.6)


def test_eqs_29_and_30_stop_at_an_episodes_end():
    reward, value = torch.tensor([[1.0], [2], [3]]), torch.tensor([[4.0], [5], [6], [7]])
    ended = torch.tensor([[False], [True], [False]])
    # δ is 1 + 0.9 · 5 − 4, then 2 − 5, then 3 + 0.9 · 7 − 6.
    wanted = [1.5 + 0.45 * -3, -3, 3.3]
    assert ppo.advantages(reward, value, ended, 0.9, 0.5)[:, 0] == pytest.approx(wanted, abs=1e-5)


def test_eq_31_without_a_critic_the_advantage_is_the_return():
    never = torch.zeros(3, 1, dtype=bool)
    returns = ppo.advantages(torch.tensor([[1.0], [2], [4]]), torch.zeros(4, 1), never, 0.5, 1)
    assert returns[:, 0].tolist() == [3, 4, 4]


def test_probabilities_and_entropy_agree_with_torch():
    heads = Heads(torch.randn(5, 2), torch.randn(2), torch.randn(5, 3), torch.zeros(5))
    normal = torch.distributions.Normal(heads.mean, heads.log_std.exp())
    categorical = torch.distributions.Categorical(logits=heads.logits)
    action, choice = normal.sample(), categorical.sample()
    wanted = torch.stack([normal.log_prob(action).sum(-1), categorical.log_prob(choice)], -1)
    torch.testing.assert_close(ppo.log_probability(heads, action, choice), wanted)
    spread = (normal.entropy().sum(-1) + categorical.entropy()).mean()
    torch.testing.assert_close(ppo.entropy(heads), spread)


def test_a_time_out_is_worth_its_last_state_and_an_ending_nothing():
    class Ends:
        def observe(self):
            return (torch.full((3,), 100.0),)  # after the restart, which must not count

        def step(self, action, choice):
            terminated, truncated = torch.tensor([[True, False, True], [False, True, True]])
            return StepResult(torch.ones(3), terminated, truncated, (torch.full((3,), 10.0),))

    learner = Ppo(Table(), Ends(), PpoSettings(rollout_slots=2, discount=0.9), seed=0)
    assert learner.collect()[0].target.tolist() == [1, 10, 1] * 2
    assert learner.update()["value_loss"] == pytest.approx((99**2 + 90**2 + 99**2) / 3)  # eq. 33


@pytest.mark.parametrize(("discrete", "share"), [(True, 0.5), (True, None), (False, None)])
def test_eq_32_climbs_to_the_best_action(discrete, share):
    network = Table(discrete)
    settings = PpoSettings(learning_rate=0.05, rollout_slots=2, epochs=2, continuous_share=share)
    learner = Ppo(network, Bandit(), settings, seed=0)
    figures = [learner.update() for _ in range(30)]
    assert network.mean.item() == pytest.approx(0.7, abs=0.15)
    assert not discrete or network.logits.softmax(-1)[2] > 0.8
    assert figures[0]["kl"] > 0 and {"clip_fraction", "explained_variance"} < set(figures[0])
