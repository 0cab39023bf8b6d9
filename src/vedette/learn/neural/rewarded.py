"""Classifiers that go on learning from being told only whether they were right."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_consistent_length
from torch import Tensor

from vedette.learn import progress
from vedette.learn.neural.base import NeuralClassifier
from vedette.learn.validation import later_input

REWARD = 10.0  # for the right class; a wrong one earns 0


@dataclass(repr=False, eq=False, kw_only=True)
class RewardedClassifier(NeuralClassifier):
    def reinforce(self, X: ArrayLike, verdicts: ArrayLike, right: ArrayLike) -> Self:
        """Learn from the classes just predicted for these rows, and whether each was right."""
        rows, given = later_input(self, X), np.asarray(verdicts)
        check_consistent_length(rows, given, right)
        if not np.isin(given, self.classes_).all():
            raise ValueError(f"each verdict must be one of {self.classes_.tolist()}")
        actions = torch.tensor(np.searchsorted(self.classes_, given), device=self.device_)
        rewards = REWARD * torch.tensor(np.asarray(right, bool), device=self.device_)
        with self._seeded():
            self._reinforce(self._states(rows), actions, rewards)
        return self

    def predict_online(self, X: ArrayLike, y: ArrayLike, batch: int = 64) -> NDArray[Any]:
        """Predict each batch before learning from it. `y` only says which verdicts were right."""
        rows, truth = later_input(self, X), np.asarray(y)
        check_consistent_length(rows, truth)
        verdicts = np.empty(len(rows), self.classes_.dtype)
        for start in range(0, len(rows), batch):
            span = slice(start, start + batch)
            verdicts[span] = self.predict(rows[span])
            self.reinforce(rows[span], verdicts[span], verdicts[span] == truth[span])
            progress.advance(start / len(rows))
        return verdicts

    def _reinforce(self, states: Tensor, actions: Tensor, rewards: Tensor) -> None:
        raise NotImplementedError
