"""What makes a network a scikit-learn classifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from torch import Tensor, nn

from vedette.learn import progress
from vedette.learn.neural.layers import Ramps, best_device
from vedette.learn.validation import fitting_input, later_input

_CHUNK_ROWS = 512
_LEAST_ROUND_ROWS = 64

Diagnostics = dict[str, float]


@dataclass(repr=False, eq=False, kw_only=True)
class NeuralClassifier(ClassifierMixin, BaseEstimator):
    """After fitting, `network_` maps rows to logits and `history_` holds the learning curve."""

    samples: int = 200_000  # rows drawn for training, with replacement
    max_epochs: int = 100  # a small table is drawn from no more than this many times over
    steps: int = 15  # for each feature, besides its scaled value; see `Ramps`
    balance: float = 0.5  # 0 draws rows as they come, and 1 draws each class equally often
    device: str | None = None  # a GPU where there is one
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, classes = fitting_input(self, X, y)
        seed = check_random_state(self.random_state).randint(2**31)
        self.device_ = torch.device(self.device) if self.device else best_device()
        self.random_ = np.random.default_rng(seed)
        self.ramps_ = Ramps(rows, classes, self.steps, seed).to(self.device_)
        self.history_: list[Diagnostics] = []
        with self._seeded():
            body = self._build(rows.shape[1], 1 + self.steps, len(self.classes_))
            self.network_ = nn.Sequential(self.ramps_, body.to(self.device_))
            total, drawn = min(self.samples, self.max_epochs * len(rows)), 0
            size = min(self._round_rows(), max(_LEAST_ROUND_ROWS, total // 200))
            chances = np.cumsum(np.bincount(classes)[classes] ** -float(self.balance))
            while drawn < total:
                chosen = np.searchsorted(chances, self.random_.random(size) * chances[-1])
                answers = torch.as_tensor(classes[chosen], device=self.device_)
                found = self._train(self._states(rows[chosen]), answers, drawn / total)
                drawn += size
                self.history_.append({"samples": drawn, **found})
                progress.advance(drawn / total)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        rows = later_input(self, X)
        # In 32 bits, a row's last digits would depend on how many rows came with it.
        body = deepcopy(self.network_[1]).double()
        with torch.no_grad():
            logits = [
                body(self._states(rows[start : start + _CHUNK_ROWS]).double())
                for start in range(0, len(rows), _CHUNK_ROWS)
            ]
        return torch.cat(logits).cpu().softmax(1).numpy()

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])

    def _build(self, features: int, ramps: int, classes: int) -> nn.Module:
        """Make what training needs, and give the network from `Ramps` to logits."""
        raise NotImplementedError

    def _train(self, states: Tensor, answers: Tensor, done: float) -> Diagnostics:
        """Learn from one round of rows, `done` of the way through training."""
        raise NotImplementedError

    def _round_rows(self) -> int:
        return 2048

    def _states(self, rows: NDArray[Any]) -> Tensor:
        states: Tensor = self.ramps_(torch.tensor(rows, device=self.device_))
        return states

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Seed PyTorch from this estimator, and give the caller's generator back afterwards."""
        with torch.random.fork_rng([self.device_] if self.device_.type == "cuda" else []):
            torch.manual_seed(int(self.random_.integers(2**31)))
            yield


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    optimizer.step()


def set_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate
