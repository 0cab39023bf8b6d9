import numpy as np
import pytest
import torch
from sklearn.base import clone

from tests.flow_tables import measures
from vedette.learn import DQNClassifier, PPOClassifier
from vedette.learn.neural.dqn import DQNAgent, DQNSettings
from vedette.learn.neural.layers import Ramps, dense
from vedette.learn.neural.ppo import PPOAgent, PPOSettings, estimate_advantages


def test_advantages_follow_the_papers_sum():
    rewards, values, gamma, decay = [1, 0, 1], [0.5, 0.25, 0.75], 0.9, 0.8
    errors = [1 + 0.9 * 0.25 - 0.5, 0.9 * 0.75 - 0.25, 1 - 0.75]
    expected = [sum((gamma * decay) ** n * e for n, e in enumerate(errors[t:])) for t in range(3)]
    found = estimate_advantages(torch.tensor(rewards), torch.tensor(values), gamma, decay)
    assert found.tolist() == pytest.approx(expected)


def test_clipping_limits_how_far_one_rollout_moves_the_policy():
    def chance_after(clip):
        torch.manual_seed(0)
        actor, states = dense([1, 2]), torch.zeros(64, 1)
        torch.nn.init.zeros_(actor[1].bias)
        settings = PPOSettings(clip=clip, epochs=150, learning_rate=0.01, entropy=0)
        actions = torch.arange(64) % 2
        PPOAgent(actor, dense([1, 1]), settings).learn(states, actions, 10.0 * actions, done=0)
        return actor(states).softmax(1)[0, 1].item()

    assert 0.55 < chance_after(0.1) < 0.7 < 0.85 < chance_after(10)


def test_q_learning_credits_a_later_reward():
    torch.manual_seed(0)
    settings = DQNSettings(gamma=0.5, double=True, learning_rate=0.02, target_period=20)
    agent, states = DQNAgent(dense([2, 2]), settings), torch.eye(2)
    ended = torch.tensor([False, True, False, True])
    rewards = torch.tensor([0.0, 0, 0, 4])
    agent.remember(states[[0, 1] * 2], torch.tensor([0, 0, 1, 1]), rewards, states[[1] * 4], ended)
    agent.learn(500, done=0)
    assert agent.network(states).flatten().tolist() == pytest.approx([2, 2, 0, 4], abs=0.15)


def test_ramps_tell_close_values_apart_in_a_wide_column():
    rows = np.float32([0, 251, 255, 65535] * 10)[:, None]
    states = Ramps(rows, rows[:, 0] == 251, steps=3, seed=0)(torch.tensor(rows))
    assert (states[2] - states[1]).max() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("kind", [PPOClassifier, DQNClassifier])
def test_an_agent_adapts_to_a_new_attack_from_rewards_alone(kind):
    kinds, rows = measures(4000, 5)
    model = kind(samples=12_000, steps=3, batch_size=128).fit(rows[:1000], kinds[:1000] == 1)
    assert model.score(rows, kinds == 1) > 0.99
    hostile = np.isin(kinds, (1, 2))
    assert model.score(rows, hostile) < 0.9
    verdicts = model.predict_online(rows, hostile, batch=32)
    assert (verdicts == hostile)[:32].mean() < 1  # judged before it learnt
    assert (verdicts == hostile)[-500:].mean() > 0.97


def test_a_seed_repeats_a_run_and_spares_the_callers_generator():
    kinds, rows = measures(200, 5)
    model, before = PPOClassifier(samples=2000, steps=1), torch.get_rng_state()
    first, second = (clone(model).fit(rows, kinds) for _ in range(2))
    assert first.history_ == second.history_
    assert {"kl", "clip_fraction", "entropy"} <= first.history_[0].keys()
    assert torch.equal(before, torch.get_rng_state())
