"""EDT-PPO's training speed beside Stable-Baselines3's PPO, with the same networks and settings.

    pip install stable-baselines3
    python -m benchmarks.ppo TABLE... [--seconds S]

Stable-Baselines3 runs three ways: on one Gymnasium environment, as its manual starts; on 16, by
`make_vec_env`; and on a `VecEnv` written for this task, which gives a whole rollout in one step.
"""

import argparse
import time
from copy import deepcopy

import gymnasium
import numpy as np
import torch
from sklearn.pipeline import make_pipeline
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv

from vedette.learn import EntropyTreeSelector, PPOClassifier, RedundancyFilter, read_table
from vedette.learn.reproduce.datasets import matrices


class Rows(gymnasium.Env):
    """The state is a row's ramps, worked out beforehand at no cost to the peer."""

    def __init__(self, states, answers):
        self.states, self.answers = states, answers
        self.observation_space = gymnasium.spaces.Box(0, 1, states.shape[1:], np.float32)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row = self.np_random.integers(len(self.states))
        return self.states[self.row], {}

    def step(self, action):
        reward = float(action == self.answers[self.row])
        return self.reset()[0], reward, False, False, {}


class ManyRows(DummyVecEnv):
    def __init__(self, states, answers, count):
        super().__init__([lambda: Rows(states, answers)] * count)
        self.states, self.answers, self.random = states, answers, np.random.default_rng(0)

    def reset(self):
        self.rows = self.random.integers(len(self.states), size=self.num_envs)
        return self.states[self.rows]

    def step_wait(self):
        rewards = np.float32(self.actions == self.answers[self.rows])
        return self.reset(), rewards, np.zeros(self.num_envs, bool), [{}] * self.num_envs


def policy_like(model):
    """Our actor and critic, less their last layers, which the peer adds itself."""

    class Bodies(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.actor, self.critic = deepcopy((model.agent_.actor, model.agent_.critic))
            del self.actor[-1][-1], self.critic[-1][-1][-1]
            self.latent_dim_pi = self.latent_dim_vf = model.hidden[-1]

        def forward(self, states):
            return self.forward_actor(states), self.forward_critic(states)

        def forward_actor(self, states):
            return self.actor(states.unflatten(1, model.ramps_.starts.shape))

        def forward_critic(self, states):
            return self.critic(states.unflatten(1, model.ramps_.starts.shape))

    class Policy(ActorCriticPolicy):
        def _build_mlp_extractor(self):
            self.mlp_extractor = Bodies()

    return Policy


def peer_speed(model, environment, seconds):
    peer = PPO(
        policy_like(model),
        environment,
        learning_rate=model.learning_rate,
        n_steps=model.rollout // environment.num_envs,
        batch_size=model.batch_size,
        n_epochs=model.epochs,
        gamma=model.gamma,
        ent_coef=model.entropy,
        device="cpu",
    )
    weights = [*model.agent_.actor.parameters(), *model.agent_.critic.parameters()]
    assert sum(map(torch.numel, peer.policy.parameters())) == sum(map(torch.numel, weights))
    peer.learn(model.rollout)
    start, before = time.perf_counter(), peer.num_timesteps
    while time.perf_counter() - start < seconds:
        peer.learn(4 * model.rollout, reset_num_timesteps=False)
    return (peer.num_timesteps - before) / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--seconds", type=float, default=4, help="for each way to run the peer")
    given = parser.parse_args()
    table = read_table(*given.tables).labelled()
    selection = make_pipeline(RedundancyFilter(), EntropyTreeSelector())
    rows = selection.fit_transform(*matrices(table), table.subtypes.to_numpy())

    PPOClassifier(samples=2000).fit(rows, table.attack)  # PyTorch loads much on first use
    start = time.perf_counter()
    model = PPOClassifier(device="cpu").fit(rows, table.attack)
    ours = model.history_[-1]["samples"] / (time.perf_counter() - start)
    print(f"{rows.shape[1]} features, {torch.get_num_threads()} threads")
    print(f"{'Vedette, the whole of fit':<44}{ours:>9,.0f} samples a second")

    task = {"states": model.ramps_(torch.tensor(rows)).numpy(), "answers": table.attack}
    environments = {
        "one environment": make_vec_env(Rows, 1, env_kwargs=task),
        "16 environments": make_vec_env(Rows, 16, env_kwargs=task),
        "a VecEnv of 2,048 rows": ManyRows(**task, count=model.rollout),
    }
    for name, environment in environments.items():
        speed = peer_speed(model, environment, given.seconds)
        print(f"{'Stable-Baselines3, ' + name:<44}{speed:>9,.0f}; Vedette is {ours / speed:.1f}x")


if __name__ == "__main__":
    main()
