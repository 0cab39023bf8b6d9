"""The distributed-agents paper's perception agents: small networks that share hyper-parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from torch import Tensor, nn

from vedette.learn import progress
from vedette.learn.neural.base import Diagnostics, descend, set_rate
from vedette.learn.neural.layers import Ramps, dense
from vedette.learn.sharing import Junction, Parameters, Rule, on_broadcast
from vedette.learn.splits import stratified_ranks
from vedette.learn.validation import fitting_input, later_input

_VALIDATION_SHARE = 0.15


class _Agent:
    def __init__(self, sizes: Sequence[int], parameters: Parameters) -> None:
        self.network, self.parameters = dense(sizes), parameters
        self._optimizer = torch.optim.Adam(self.network.parameters(), fused=True)
        self._credit = 0

    def train(self, states: Tensor, answers: Tensor, rows: int) -> None:
        """Rows that do not fill a batch are saved for the next round."""
        size = int(self.parameters["batch_size"])
        steps, self._credit = divmod(self._credit + rows, size)
        set_rate(self._optimizer, self.parameters["learning_rate"])
        for _ in range(steps):
            drawn = torch.randint(len(states), (size,))
            logits = self.network(states.index_select(0, drawn))
            descend(self._optimizer, nn.functional.cross_entropy(logits, answers[drawn]))

    def accuracy(self, states: Tensor, answers: Tensor) -> float:
        with torch.no_grad():
            return float((self.network(states).argmax(1) == answers).float().mean())


@dataclass(repr=False, eq=False, kw_only=True)
class DistributedAgentsClassifier(ClassifierMixin, BaseEstimator):
    """Each agent starts with its own learning rate and batch size, and reports after each round.

    The agent that ends best on validation rows predicts. After fitting, `networks_` holds every
    agent's network, the best first, and `history_` the learning curve.
    """

    agents: int = 20
    sharing: Rule = "error"
    hidden: tuple[int, ...] = (20, 60, 30, 20)
    learning_rates: tuple[float, ...] = (1e-4, 1e-3, 1e-2, 1e-1)  # an agent draws one of each
    batch_sizes: tuple[int, ...] = (1000, 2000, 5000, 20_000)
    samples: int = 5_000_000  # rows drawn by all agents together, however many they are
    rounds: int = 10
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, classes = fitting_input(self, X, y)
        seed = int(check_random_state(self.random_state).randint(2**31))
        self.ramps_ = Ramps(rows, classes, 0, seed)
        held = torch.as_tensor(stratified_ranks(classes, seed) < _VALIDATION_SHARE)
        states, answers = self.ramps_(torch.tensor(rows)), torch.as_tensor(classes)
        training = states[~held], answers[~held]
        validation = (states[held], answers[held]) if held.any() else training
        sizes = [rows.shape[1], *self.hidden, len(self.classes_)]
        random, junction = Random(seed), Junction(self.sharing)
        self.history_: list[Diagnostics] = []
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            agents = [_Agent(sizes, self._draw(random)) for _ in range(self.agents)]
            for done in range(1, self.rounds + 1):
                for agent in agents:
                    agent.train(*training, self.samples // (self.rounds * self.agents))
                scores = [agent.accuracy(*validation) for agent in agents]
                best = int(np.argmax(scores))
                if junction.offer(scores[best], shared := agents[best].parameters):
                    for agent in agents:
                        agent.parameters = on_broadcast(agent.parameters, shared, random)
                self.history_.append(
                    {
                        "samples": self.samples * done // self.rounds,
                        "accuracy": scores[best],
                        "mean_accuracy": float(np.mean(scores)),
                        "broadcasts": junction.broadcasts,
                    }
                )
                progress.advance(done / self.rounds)
        self.networks_ = [agents[place].network for place in np.argsort(scores)[::-1]]
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        return self._probabilities(later_input(self, X), self.networks_[0])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])

    def predict_each(self, X: ArrayLike) -> NDArray[Any]:
        """A row of predictions for each agent."""
        rows = later_input(self, X)
        best = [self._probabilities(rows, network).argmax(1) for network in self.networks_]
        return np.asarray(self.classes_[np.stack(best)])

    def _draw(self, random: Random) -> Parameters:
        rate, size = random.choice(self.learning_rates), random.choice(self.batch_sizes)
        return {"learning_rate": rate, "batch_size": size}

    def _probabilities(self, rows: NDArray[Any], network: nn.Module) -> NDArray[np.float64]:
        with torch.no_grad():
            logits: Tensor = network(self.ramps_(torch.tensor(rows)))
        return logits.double().softmax(1).numpy()
