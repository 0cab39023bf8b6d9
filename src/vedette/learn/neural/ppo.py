"""Proximal policy optimisation (Schulman et al., 2017), and the EDT-PPO paper's classifier."""

from dataclasses import dataclass

import torch
from scipy.signal import lfilter
from torch import Tensor, nn

from vedette.learn.neural.base import Diagnostics, descend, set_rate
from vedette.learn.neural.layers import Attention, dense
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


@dataclass(repr=False, eq=False, kw_only=True)
class PPOClassifier(PPOSettings, RewardedClassifier):
    """An actor and a critic of three dense layers each, behind attention over the features."""

    samples: int = 600_000
    hidden: tuple[int, ...] = (64, 64)
    attention: bool = True
    rollout: int = 2048  # rows judged between updates

    def _build(self, features: int, ramps: int, classes: int) -> nn.Module:
        def network(outputs: int) -> nn.Module:
            attention = Attention(features) if self.attention else nn.Identity()
            layers = dense([features * ramps, *self.hidden, outputs])
            return nn.Sequential(attention, layers).to(self.device_)

        self.agent_ = PPOAgent(network(classes), network(1), self)
        return self.agent_.actor

    def _train(self, states: Tensor, answers: Tensor, done: float) -> Diagnostics:
        actions, log_chances = self.agent_.act(states)
        right = (actions == answers).float()
        found = self.agent_.learn(states, actions, REWARD * right, log_chances, done)
        return {"accuracy": right.mean().item(), **found}

    def _reinforce(self, states: Tensor, actions: Tensor, rewards: Tensor) -> None:
        self.agent_.learn(states, actions, rewards, done=0.5)

    def _round_rows(self) -> int:
        return self.rollout
