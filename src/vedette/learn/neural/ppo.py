"""Proximal policy optimisation (Schulman et al., 2017), and the EDT-PPO paper's classifier."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.torch
import torch
from scipy.signal import lfilter
from torch import Tensor, nn

from vedette.learn.neural.base import Diagnostics, descend, set_rate
from vedette.learn.neural.layers import Attention, FirstRamp, dense
from vedette.learn.neural.rewarded import REWARD, RewardedClassifier


@dataclass(repr=False, eq=False, kw_only=True)
class PPOSettings:
    learning_rate: float = 2e-3  # falls to a tenth over training
    clip: float = 0.2  # how far one update may move an action's probability, as a ratio
    gamma: float = 0.0  # rows are independent, so a later reward says nothing about an action
    gae_lambda: float = 0.95
    entropy: float = 0.3  # weight of the entropy bonus at the start
    final_entropy: float = 0.05  # and at the end, from which learning online goes on
    epochs: int = 2  # passes over each rollout
    batch_size: int = 256
    reward_scale: float = 10.0  # rewards are divided by it


class PPOAgent:
    """An actor from states to logits, and a critic from states to one value, trained together."""

    def __init__(self, actor: nn.Module, critic: nn.Module, settings: PPOSettings) -> None:
        self.actor, self.critic, self.settings = actor, critic, settings
        weights = [*actor.parameters(), *critic.parameters()]
        self.optimizer = torch.optim.Adam(weights, settings.learning_rate, fused=True)

    @torch.no_grad()
    def act(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Draw an action for each state, and give its log-probability."""
        policy = self.actor(states).log_softmax(1)
        actions = torch.multinomial(policy.exp(), 1)
        return actions[:, 0], policy.gather(1, actions)[:, 0]

    def learn(
        self,
        states: Tensor,
        actions: Tensor,
        rewards: Tensor,
        log_chances: Tensor | None = None,
        done: float = 1.0,
    ) -> Diagnostics:
        """Update from one rollout, in order of time, `done` of the way through the schedules.

        Without `log_chances`, the actions are taken to be the present policy's.
        """
        settings = self.settings
        with torch.no_grad():
            if log_chances is None:
                log_chances = self.actor(states).log_softmax(1).gather(1, actions[:, None])[:, 0]
            values = self.critic(states)[:, 0]
        scaled = rewards / settings.reward_scale
        advantages = estimate_advantages(scaled, values, settings.gamma, settings.gae_lambda)
        returns = advantages + values
        bonus = settings.entropy + done * (settings.final_entropy - settings.entropy)
        set_rate(self.optimizer, settings.learning_rate * (1 - 0.9 * done))

        for _ in range(settings.epochs):
            order = torch.randperm(len(states), device=states.device)
            for rows in torch.split(order, settings.batch_size):
                batch, advantage = states.index_select(0, rows), advantages[rows]
                policy = self.actor(batch).log_softmax(1)
                shift = policy.gather(1, actions[rows, None])[:, 0] - log_chances[rows]
                ratio = shift.exp()
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                gain = torch.min(ratio * advantage, clipped * advantage).mean()
                entropy = -(policy.exp() * policy).sum(1).mean()
                value_loss = nn.functional.mse_loss(self.critic(batch)[:, 0], returns[rows])
                descend(self.optimizer, value_loss - gain - bonus * entropy)
        return {
            "kl": (ratio - 1 - shift).mean().item(),
            "clip_fraction": (ratio != clipped).float().mean().item(),
            "entropy": entropy.item(),
            "value_loss": value_loss.item(),
        }


def estimate_advantages(rewards: Tensor, values: Tensor, gamma: float, decay: float) -> Tensor:
    """Generalised advantage estimation over one episode, which ends with its last reward."""
    errors = rewards + gamma * nn.functional.pad(values[1:], (0, 1)) - values
    if gamma * decay == 0:
        return errors
    summed = lfilter([1], [1, -gamma * decay], errors.flip(0).cpu().numpy())
    return torch.as_tensor(summed).to(errors).flip(0)


class _FixedBaseline(nn.Module):
    """The critic online, where verdicts are not drawn at random.

    A learning one would come to expect each mistake, and so leave no advantage in mending it.
    """

    def forward(self, states: Tensor) -> Tensor:
        return states.new_full((len(states), 1), 0.7)


@dataclass(repr=False, eq=False, kw_only=True)
class PPOClassifier(PPOSettings, RewardedClassifier):
    """An actor and a critic of three dense layers each, behind attention over the features."""

    samples: int = 600_000
    steps: int = 23
    learning_rate: float = 4e-3
    epochs: int = 1  # fresh rows cost no more than old ones
    batch_size: int = 512
    online_spread: float = 3.0  # while learning online, the most that logits differ on average
    hidden: tuple[int, ...] = (64, 64)
    attention: bool = True
    rollout: int = 2048  # rows judged between updates

    def to_safetensors(self) -> bytes:
        return safetensors.torch.save(self.network_.state_dict())

    @classmethod
    def from_safetensors(cls, data: bytes, features: int, random_state: int = 0) -> Self:
        """An agent of the default shape and of the classes 0 and 1, ready to go on learning."""
        agent = cls(samples=0, random_state=random_state).fit(np.zeros((2, features)), [0, 1])
        try:
            agent.network_.load_state_dict(safetensors.torch.load(data))
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise ValueError("its weights are not those of a PPO detector") from error
        return agent

    def _build(self, features: int, ramps: int, classes: int) -> nn.Module:
        def network(ramps: int, outputs: int) -> nn.Module:
            attention = Attention(features) if self.attention else nn.Identity()
            layers = dense([features * ramps, *self.hidden, outputs])
            return nn.Sequential(attention, layers).to(self.device_)

        # The critic gives only a baseline. Sparing it the finer ramps nearly halves the work.
        critic = nn.Sequential(FirstRamp(), network(1, 1))
        self.agent_ = PPOAgent(network(ramps, classes), critic, self)
        # Online, rows are few, so each batch is gone over several times.
        online = PPOSettings(clip=self.clip, entropy=self.final_entropy, epochs=4)
        self.online_agent_ = PPOAgent(self.agent_.actor, _FixedBaseline(), online)
        return self.agent_.actor

    def _train(self, states: Tensor, answers: Tensor, done: float) -> Diagnostics:
        actions, log_chances = self.agent_.act(states)
        right = (actions == answers).float()
        found = self.agent_.learn(states, actions, REWARD * right, log_chances, done)
        return {"accuracy": right.mean().item(), **found}

    def _reinforce(self, states: Tensor, actions: Tensor, rewards: Tensor) -> None:
        self._soften(states)
        self.online_agent_.learn(states, actions, rewards, done=0)

    @torch.no_grad()
    def _soften(self, states: Tensor) -> None:
        """A sure policy has no gradient, even when wrong. Scaling the logits changes no verdict."""
        logits = self.agent_.actor(states)
        spread = (logits.amax(1) - logits.amin(1)).mean()
        *_, output = self.agent_.actor.modules()
        for weights in output.parameters():
            weights.mul_(self.online_spread / spread.clamp(min=self.online_spread))

    def _round_rows(self) -> int:
        return self.rollout
