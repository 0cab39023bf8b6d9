"""Setting an alarm threshold on rows that the model was not fitted to."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone

from vedette.learn.cores import LARGE_ROWS, in_turn
from vedette.learn.encoding import Matrix
from vedette.learn.metrics import score_detection
from vedette.learn.splits import stratified_ranks
from vedette.learn.validation import fitting_input, later_input

Scores = NDArray[np.float64]

_FOLDS = 5
_ENOUGH_HELD_ROWS = 40_000


class ThresholdClassifier(ClassifierMixin, BaseEstimator):
    """Raises the alarm, the second class, where `estimator_` scores above `threshold_`.

    `held_out_` has the figures of the rows on which the threshold was set.
    """

    estimator_: Any
    threshold_: float

    def decision_function(self, X: ArrayLike) -> Scores:
        rows = later_input(self, X)
        return attack_scores(self.estimator_, rows) - self.threshold_

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        alarm = self.decision_function(X) > 0
        return np.asarray(self.classes_[alarm.astype(int)])

    def _two_classes(self, X: ArrayLike, y: ArrayLike) -> tuple[Matrix, NDArray[np.bool_]]:
        rows, classes = fitting_input(self, X, y)
        if len(self.classes_) > 2:
            raise ValueError("Only binary classification is supported.")
        if np.bincount(classes, minlength=2).min() < 2:
            raise ValueError("one class has fewer than two rows, so none can be held out")
        return rows, classes.astype(bool)

    def _fit_and_hold_out(
        self,
        fit: Callable[[NDArray[np.intp]], Any],
        choose: Callable[[Scores, Scores], float],
        rows: Matrix,
        attack: NDArray[np.bool_],
        seed: int | None,
        run: Callable[[Callable[[Any], Any], list[Any]], list[Any]] = in_turn,
    ) -> None:
        """`fit` takes row numbers. `choose` takes benign rows' scores, and attacks'."""
        folds = (stratified_ranks(attack, seed) * _FOLDS).astype(int)
        scores = np.full(len(rows), np.nan)

        def fit_without(fold: int | None) -> Any:
            model, held = fit(np.flatnonzero(folds != fold)), folds == fold
            if fold is not None:
                scores[held] = attack_scores(model, rows[held])
            return model

        jobs: list[int | None] = [None, *np.unique(folds)]
        if np.bincount(attack).min() >= _FOLDS:  # so each fold has both classes, and some may do
            jobs = jobs[: 1 + ceil(_FOLDS * _ENOUGH_HELD_ROWS / len(rows))]
            jobs = jobs[1:] if len(rows) >= LARGE_ROWS else jobs  # the last fifth would add little
        self.estimator_ = run(fit_without, jobs)[0]
        held = ~np.isnan(scores)
        self.threshold_ = choose(scores[held & ~attack], scores[held & attack])
        self.held_out_ = score_detection(attack[held], scores[held] > self.threshold_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@dataclass(repr=False, eq=False)
class BudgetedClassifier(MetaEstimatorMixin, ThresholdClassifier):
    """Any classifier, with the threshold at which this share of held-out benign rows alarm."""

    estimator: Any
    false_alarms: float = 0.01
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, attack = self._two_classes(X, y)
        self._fit_and_hold_out(
            lambda chosen: clone(self.estimator).fit(rows[chosen], attack[chosen].astype(int)),
            lambda benign, _: threshold_for(benign, self.false_alarms),
            rows,
            attack,
            self.random_state,
        )
        return self


def attack_scores(estimator: Any, rows: Matrix) -> Scores:
    """Between 0 and 1. A margin, such as an SVM's, goes through the logistic function."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(rows)[:, 1], float)
    return np.asarray(expit(estimator.decision_function(rows)), float)


def threshold_for(benign: Scores, false_alarms: float) -> float:
    """The lowest threshold that no more than this share of the scores pass."""
    ordered = np.sort(benign)
    last_quiet = ordered[max(0, len(ordered) - 1 - int(false_alarms * len(ordered)))]
    # Many rows can share a score, and a graph's 32-bit sums must not tip them all over.
    return float(last_quiet + 1e-3 * last_quiet * (1 - last_quiet) + 1e-6)


def share_above(scores: Scores, thresholds: Scores) -> Scores:
    return 1 - np.searchsorted(np.sort(scores), thresholds, side="right") / len(scores)
