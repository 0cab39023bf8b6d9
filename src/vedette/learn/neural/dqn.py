"""Deep Q-learning (Mnih et al., 2015), plain or double, and a classifier that learns by it."""

from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vedette.learn.neural.base import Diagnostics, descend, set_rate
from vedette.learn.neural.layers import dense
from vedette.learn.neural.rewarded import REWARD, RewardedClassifier


@dataclass(repr=False, eq=False, kw_only=True)
class DQNSettings:
    learning_rate: float = 2e-3  # falls to a tenth over training
    gamma: float = 0.0
    double: bool = False  # the learning network picks the next action, and the target values it
    exploration: float = 0.05  # the chance of a random action falls from 1 to this by half-way
    memory: int = 20_000  # transitions kept for replay
    batch_size: int = 256
    target_period: int = 100  # updates between copies to the target network


class DQNAgent:
    """A network from states to each action's value. States are any tensor with rows first."""

    def __init__(self, network: nn.Module, settings: DQNSettings) -> None:
        self.network, self.settings = network, settings
        self.target = deepcopy(network).requires_grad_(False)
        self.optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
        self.memory: list[Tensor] = []
        self.remembered = self.updates = 0

    @torch.no_grad()
    def act(self, states: Tensor, done: float = 1.0) -> Tensor:
        """The best action for each state, or sometimes a random one."""
        values: Tensor = self.network(states)
        chance = max(self.settings.exploration, 1 - 2 * done)
        exploring = torch.rand(len(states), 1, device=states.device) < chance
        return torch.where(exploring, torch.rand_like(values), values).argmax(1)

    def remember(
        self, states: Tensor, actions: Tensor, rewards: Tensor, after: Tensor, ended: Tensor
    ) -> None:
        """Keep transitions for replay, in place of the oldest."""
        size = self.settings.memory
        fields = [states, actions, rewards, *((after, ended) if self.settings.gamma else ())]
        if not self.memory:
            self.memory = [field.new_empty(size, *field.shape[1:]) for field in fields]
        count = min(size, len(states))
        places = (self.remembered + torch.arange(count, device=states.device)) % size
        for kept, field in zip(self.memory, fields, strict=True):
            kept[places] = field[-count:]
        self.remembered += count

    def learn(self, updates: int, done: float = 1.0, latest: int | None = None) -> Diagnostics:
        """Replay batches from memory, or its `latest` transitions, `done` of the way through."""
        settings = self.settings
        set_rate(self.optimizer, settings.learning_rate * (1 - 0.9 * done))
        reach = min(self.remembered, settings.memory, latest or settings.memory)
        for _ in range(updates):
            ages = torch.randint(reach, (settings.batch_size,))
            rows = (self.remembered - 1 - ages) % settings.memory
            states, actions, aims, *future = (field[rows] for field in self.memory)
            if future:
                aims = aims + settings.gamma * self._future_value(*future)
            values = self.network(states).gather(1, actions[:, None])[:, 0]
            loss = nn.functional.mse_loss(values, aims)
            descend(self.optimizer, loss)
            self.updates += 1
            if self.updates % settings.target_period == 0:
                self.target.load_state_dict(self.network.state_dict())
        return {"loss": loss.item()}

    @torch.no_grad()
    def _future_value(self, after: Tensor, ended: Tensor) -> Tensor:
        values: Tensor = self.target(after)
        best = (self.network(after) if self.settings.double else values).argmax(1, keepdim=True)
        return values.gather(1, best)[:, 0].masked_fill(ended, 0)


@dataclass(repr=False, eq=False, kw_only=True)
class DQNClassifier(DQNSettings, RewardedClassifier):
    """Three dense layers. Its probabilities are a softmax of the actions' values."""

    hidden: tuple[int, ...] = (64, 64)

    def _build(self, features: int, ramps: int, classes: int) -> nn.Module:
        network = dense([features * ramps, *self.hidden, classes]).to(self.device_)
        self.agent_, self.reinforced_ = DQNAgent(network, self), 0
        return network

    def _train(self, states: Tensor, answers: Tensor, done: float) -> Diagnostics:
        actions = self.agent_.act(states, done)
        right = (actions == answers).float()
        found = self._replay(states, actions, REWARD * right, done)
        return {"accuracy": right.mean().item(), **found}

    def _reinforce(self, states: Tensor, actions: Tensor, rewards: Tensor) -> None:
        # What it remembers from training may be just what is no longer true.
        self.reinforced_ += len(states)
        self._replay(states, actions, rewards, done=0.5, latest=self.reinforced_)

    def _replay(
        self,
        states: Tensor,
        actions: Tensor,
        rewards: Tensor,
        done: float,
        latest: int | None = None,
    ) -> Diagnostics:
        last = torch.arange(len(states), device=states.device) == len(states) - 1
        self.agent_.remember(states, actions, rewards, states.roll(-1, 0), last)
        return self.agent_.learn(max(4, 2 * len(states) // self.batch_size), done, latest)
