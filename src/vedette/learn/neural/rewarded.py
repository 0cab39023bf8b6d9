"""Classifiers that go on learning from being told only whether they were right."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from torch import Tensor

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

    def _reinforce(self, states: Tensor, actions: Tensor, rewards: Tensor) -> None:
        raise NotImplementedError
