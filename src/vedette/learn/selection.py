"""Choosing features by rank, and choosing how many to keep."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from vedette.learn import progress
from vedette.learn.encoding import Matrix
from vedette.learn.splits import stratified_ranks, subsample
from vedette.learn.validation import fitting_input

Scores = NDArray[np.float64]


@dataclass(repr=False, eq=False, kw_only=True)
class RankingSelector(SelectorMixin, BaseEstimator):
    """Keeps the best features by `scores_`, which add up to 1. A subclass gives `_score`."""

    count: int | None = 32  # the most to keep
    floor: float = 0.0  # a feature that scores less is dropped whatever the count
    max_rows: int = 200_000  # a larger table is sampled
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, classes = fitting_input(self, X, y)
        sample = subsample(classes, self.max_rows, self.random_state)
        scores = self._score(rows[sample], classes[sample])
        self.scores_ = scores / (scores.sum() or 1)
        return self

    @property
    def ranking(self) -> NDArray[np.intp]:
        """The features at or above the floor, best first. The best is there in any case."""
        order = np.argsort(-self.scores_, kind="stable")
        return order[: max(1, np.count_nonzero(self.scores_ >= self.floor))]

    def _score(self, rows: Matrix, classes: NDArray[Any]) -> Scores:
        raise NotImplementedError

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.isin(np.arange(len(self.scores_)), self.ranking[: self.count])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class EntropyTreeSelector(RankingSelector):
    """Ranks by the information that each feature gains in a fully grown decision tree."""

    floor: float = 0.001

    def _score(self, rows: Matrix, classes: NDArray[Any]) -> Scores:
        tree = DecisionTreeClassifier(criterion="entropy", random_state=self.random_state)
        return np.asarray(tree.fit(rows, classes).feature_importances_)


class FisherSelector(RankingSelector):
    """Ranks by each feature's variance between the classes, over its variance within them."""

    def _score(self, rows: Matrix, classes: NDArray[Any]) -> Scores:
        scaled = _between_0_and_1(rows)
        groups = (scaled[classes == name] for name in np.unique(classes))
        within = sum(len(group) * group.var(0) for group in groups) / len(rows)
        return np.asarray(np.maximum(scaled.var(0) - within, 0) / (within + 1e-12))


class VarianceSelector(RankingSelector):
    """Ranks by each feature's variance once it is scaled to between 0 and 1."""

    def _score(self, rows: Matrix, classes: NDArray[Any]) -> Scores:
        return np.asarray(_between_0_and_1(rows).var(0))


@dataclass(repr=False, eq=False)
class CountSweep(SelectorMixin, BaseEstimator):
    """Keeps as many of a selector's best features as serve an estimator best.

    Each count is tried on a quarter of the rows given to `fit`, held out. `accuracies_` has the
    results, and the smallest count wins a tie.
    """

    selector: RankingSelector
    estimator: Any
    counts: tuple[int, ...] = (4, 8, 12, 16, 20, 24, 28, 32, 36)
    max_rows: int = 50_000
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, classes = fitting_input(self, X, y)
        sample = subsample(classes, self.max_rows, self.random_state)
        held = stratified_ranks(classes[sample], self.random_state) < 0.25
        train, test = sample[~held], sample[held] if held.any() else sample
        ranking = clone(self.selector).fit(rows[train], classes[train]).ranking
        counts = sorted({min(count, len(ranking)) for count in self.counts})
        self.accuracies_: dict[int, float] = {}
        for count in counts:
            chosen = np.sort(ranking[:count])
            model = clone(self.estimator).fit(rows[np.ix_(train, chosen)], classes[train])
            self.accuracies_[count] = model.score(rows[np.ix_(test, chosen)], classes[test])
            progress.advance(len(self.accuracies_) / len(counts))
        self.count_ = max(counts, key=self.accuracies_.__getitem__)
        self.selector_ = clone(self.selector).set_params(count=self.count_).fit(rows, classes)
        self.scores_ = self.selector_.scores_
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.asarray(self.selector_.get_support())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _between_0_and_1(rows: Matrix) -> Scores:
    shifted = rows.astype(np.float64) - rows.min(0)
    spans = shifted.max(0)
    return np.asarray(shifted / np.where(spans > 0, spans, 1))
