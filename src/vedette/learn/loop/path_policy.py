"""Training the path policy: graph attention (Velickovic et al., 2018) feeding a double DQN.

An episode is one flagged window. Every detector's claim on it is known beforehand, so no detector
runs during training. Each episode draws its own conditions: detectors are made dearer, or degraded
so that they claim windows that are not theirs, and the policy is told what a sensor would be told.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn

from vedette.detect.chain import judge, thresholds_of
from vedette.detect.model import Model
from vedette.detect.paths import (
    FIREWALL,
    Mask,
    PathPolicy,
    Rows,
    allowed_actions,
    policy_of,
    situation,
)
from vedette.features.behaviour.catalogue import COLUMNS, Matrix, select
from vedette.learn import progress
from vedette.learn.graph import ForestSelector
from vedette.learn.loop.networks import Scaling, seeded
from vedette.learn.neural.dqn import DQNAgent, DQNSettings
from vedette.learn.neural.graphs import graph_of
from vedette.learn.neural.layers import dense


@dataclass(frozen=True, kw_only=True)
class PathSettings:
    attention: bool = True  # without it, the Q-network reads the features themselves
    double: bool = True
    features: int = 32
    anchors: int = 8  # reference windows for each family
    neighbours: int = 4
    embedding: int = 24
    hidden: tuple[int, ...] = (64, 32)
    rounds: int = 200
    episodes: int = 512  # in a round
    updates: int = 20  # after a round
    call_cost: float = 0.3  # of the typical detector, where finding the family earns 1
    miss_cost: float = 12.0
    # The paper's reward instead, with each detector's MTDC: it is paid for every one it adds.
    capabilities: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Flagged:
    """Windows that passed the gate, with what the full chain made of them."""

    features: Matrix
    ripe: Mask
    claims: Matrix  # a detector's score where it reaches its threshold, and 0 elsewhere

    @classmethod
    def of(cls, model: Model, features: Matrix) -> Self:
        scores = judge(model, features).scores
        every = cls(
            features, ~np.isnan(scores), np.where(scores >= thresholds_of(model), scores, 0)
        )
        return every[np.asarray(every.ripe.any(axis=1))]

    def __getitem__(self, rows: Mask | Rows) -> Self:
        return type(self)(self.features[rows], self.ripe[rows], self.claims[rows])

    @property
    def winners(self) -> Rows:
        """The surest claimant, or FIREWALL if there is none."""
        return np.where(self.claims.any(axis=1), self.claims.argmax(axis=1), FIREWALL)


@dataclass(frozen=True)
class TrainedPath:
    columns: tuple[str, ...]
    attention: bytes
    values: bytes

    def policy(self) -> PathPolicy:
        return policy_of(self.columns, self.attention, self.values, "a new path policy")


class GraphAttention(nn.Module):
    """A window attends to its nearest reference windows, whose families are known."""

    places: Tensor
    nodes: Tensor

    def __init__(self, rows: Tensor, winners: Rows, settings: PathSettings) -> None:
        super().__init__()
        self.scaling = Scaling(rows)
        scaled = self.scaling(rows)
        chosen = _typical(scaled.numpy(), winners, settings.anchors)
        self.neighbours = min(settings.neighbours, len(chosen))
        families = torch.eye(FIREWALL + 1)[winners[chosen]]
        self.register_buffer("places", scaled[chosen])
        self.register_buffer("nodes", torch.cat([scaled[chosen], families], 1))
        self.own = nn.Linear(rows.shape[1], settings.embedding)
        self.other = nn.Linear(self.nodes.shape[1], settings.embedding, bias=False)
        self.asking, self.offering = (nn.Linear(settings.embedding, 1) for _ in range(2))

    def forward(self, rows: Tensor) -> Tensor:
        scaled = self.scaling(rows)
        nearness = scaled @ self.places.T - self.places.square().sum(1) / 2
        near = nearness.topk(self.neighbours, sorted=False).indices
        own, others = self.own(scaled), self.other(self.nodes)
        scores = self.asking(own) + self.offering(others)[:, 0][near]
        weights = nn.functional.leaky_relu(scores, 0.2).softmax(1)
        return (own + (weights.unsqueeze(1) @ others[near])[:, 0]).relu()  # type: ignore[no-any-return]


class _Values(nn.Module):
    """A state is a window's features, its situation, and which actions are allowed."""

    def __init__(self, embed: nn.Module, features: int, settings: PathSettings) -> None:
        super().__init__()
        width = settings.embedding if settings.attention else features
        self.embed, self.width = embed, width + 4 * FIREWALL
        self.head = dense([self.width, *settings.hidden, FIREWALL + 1])
        self.parts = [features, 4 * FIREWALL, FIREWALL + 1]

    def forward(self, states: Tensor) -> Tensor:
        rows, facts, allowed = states.split(self.parts, 1)  # type: ignore[no-untyped-call]
        values: Tensor = self.head(torch.cat([self.embed(rows), facts], 1))
        return values.masked_fill(allowed == 0, -1e4)


def train_path(
    flagged: Flagged, conditions: Matrix, settings: PathSettings, seed: int = 0
) -> TrainedPath:
    """`conditions` are those that the knowledge base records, as `Feedback` gives them."""
    flagged = flagged[np.count_nonzero(flagged.ripe, axis=1) > 1]
    selector = ForestSelector(count=settings.features, trees=30, random_state=seed)
    kept = selector.fit(flagged.features, flagged.winners).get_support(indices=True)
    columns = tuple(COLUMNS[n] for n in kept)
    flagged = replace(flagged, features=select(flagged.features, columns))
    rng, rows = np.random.default_rng(seed), torch.tensor(flagged.features)
    with seeded(seed):
        plain = not settings.attention
        embed = Scaling(rows) if plain else GraphAttention(rows, flagged.winners, settings)
        network = _Values(embed, len(columns), settings)
        learning = DQNSettings(learning_rate=3e-3, gamma=0.95, double=settings.double)
        agent = DQNAgent(network, learning)
        for round in range(settings.rounds):
            done = round / settings.rounds
            windows = flagged[rng.integers(len(rows), size=settings.episodes)]
            _play(agent, *_weather(windows, conditions, rng), settings, done, rng)
            agent.learn(settings.updates, done)
            progress.advance(done)
    attention = graph_of(embed, len(columns), "features", "place")
    return TrainedPath(
        columns, attention, graph_of(network.head, network.width, "features", "values")
    )


def _weather(
    windows: Flagged, recorded: Matrix, rng: np.random.Generator
) -> tuple[Flagged, Matrix]:
    """Give each episode detectors of its own: mostly as recorded, and some degraded or slowed."""
    shape = windows.claims.shape
    wild = np.where(rng.random(shape) < 0.15, rng.uniform(0, 0.9, shape), 0)
    slowed = np.where(rng.random(shape) < 0.15, rng.uniform(0, 3.4, shape), 0)
    accuracy = recorded[:FIREWALL] * (1 - wild) * rng.uniform(0.9, 1, shape)
    costs = recorded[FIREWALL:] * np.exp(slowed + rng.normal(0, 0.4, shape))
    # A wild claim falls just short of the rightful one, so its score does not give it away.
    wrong = windows.claims.max(axis=1, keepdims=True) * np.float32(0.99999)
    astray = windows.ripe & (windows.claims == 0) & (rng.random(shape) < wild)
    windows = replace(windows, claims=np.where(astray, wrong, windows.claims))
    return windows, np.hstack([accuracy, costs.clip(1 / 30, 30)], dtype=np.float32)


def _play(
    agent: DQNAgent,
    windows: Flagged,
    conditions: Matrix,
    settings: PathSettings,
    done: float,
    rng: np.random.Generator,
) -> None:
    """Play all the episodes side by side, and remember every step."""
    waiting, claims = windows.ripe.copy(), np.zeros_like(windows.claims)
    winners, at = windows.winners, np.arange(len(waiting))

    def state() -> Tensor:
        allowed = allowed_actions(waiting[at], claims[at])
        if settings.capabilities:  # the paper forbids no repeat, and punishes it instead
            allowed[:, :FIREWALL] = windows.ripe[at]
        facts = situation(conditions[at], waiting[at], claims[at])
        return torch.tensor(np.hstack([windows.features[at], facts, allowed], dtype=np.float32))

    for step in range(1, FIREWALL + 2):
        states = state()
        with torch.no_grad():
            values = agent.network(states).numpy()
        exploring = rng.random((len(at), 1)) < max(0.15, 1 - 2 * done)
        draws = rng.random(values.shape) * states[:, -FIREWALL - 1 :].numpy()
        actions = np.where(exploring, draws, values).argmax(axis=1)
        ended, detector = actions == FIREWALL, actions % FIREWALL
        accuracy, cost = conditions[at, detector], conditions[at, FIREWALL + detector]
        if settings.capabilities:
            capability = np.array(settings.capabilities)[detector] / max(settings.capabilities)
            share = cost / conditions[at, FIREWALL:].sum(axis=1)
            rewards = np.where(waiting[at, detector], capability * (1 - share) / step, -1) * ~ended
        else:
            found = (actions == winners[at]) * accuracy - settings.call_cost * np.sqrt(cost)
            missed = (winners[at] != FIREWALL) & waiting[at, winners[at] % FIREWALL]
            rewards = np.where(ended, -settings.miss_cost * missed, found)
        moved, chosen = at[~ended], actions[~ended]
        waiting[moved, chosen], claims[moved, chosen] = False, windows.claims[moved, chosen]
        earned = torch.tensor(rewards, dtype=torch.float32)
        agent.remember(states, torch.tensor(actions), earned, state(), torch.tensor(ended))
        if not len(at := moved):
            break


def _typical(scaled: Matrix, winners: Rows, each: int) -> Rows:
    """For every outcome, the windows nearest to the centres of its clusters."""
    chosen = []
    for winner in np.unique(winners):
        own = np.flatnonzero(winners == winner)
        clusters = KMeans(min(each, len(np.unique(scaled[own], axis=0))), random_state=0)
        chosen += own[clusters.fit_transform(scaled[own]).argmin(axis=0)].tolist()
    return np.array(chosen)
