"""Choosing features by a graph of which features give each kind of attack away.

A subtype points at the features that separate it from harmless traffic. Features that share a
subtype are joined, and PageRank on that graph favours those that serve many subtypes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from vedette.learn.cores import cores
from vedette.learn.encoding import Matrix
from vedette.learn.selection import RankingSelector, Scores

Telltales: TypeAlias = Mapping[int, float]
"""The columns that separate one subtype, each with how well it does."""

_WEAKEST = 0.25  # a feature that separates less tells nothing by itself
_TOLERANCE, _ITERATIONS = 1e-5, 100


def telltales(rows: Matrix, others: Matrix, degree: int = 20) -> Telltales:
    """The columns whose distributions differ most, by Kolmogorov-Smirnov distance."""
    distances = np.zeros(rows.shape[1])
    for column in range(rows.shape[1] if len(rows) and len(others) else 0):
        ours, theirs = np.sort(rows[:, column]), np.sort(others[:, column])
        values = np.unique(np.concatenate([ours, theirs]))
        below = [np.searchsorted(side, values, "right") / len(side) for side in (ours, theirs)]
        distances[column] = np.abs(below[0] - below[1]).max()
    best = np.argsort(-distances, kind="stable")[:degree].tolist()
    return {column: float(distances[column]) for column in best if distances[column] >= _WEAKEST}


def page_ranks(subtypes: Sequence[Telltales], columns: int, damping: float = 0.85) -> Scores:
    """A join weighs the product of its two features' distances, summed over shared subtypes."""
    weights = np.zeros((columns, columns))
    for subtype in subtypes:
        for one, other in combinations(sorted(subtype), 2):
            weights[one, other] += subtype[one] * subtype[other]
    graph = nx.from_numpy_array(weights + weights.T)
    ranks = nx.pagerank(graph, damping, max_iter=_ITERATIONS, tol=_TOLERANCE / columns)
    return np.array([ranks[column] for column in range(columns)])


@dataclass(repr=False, eq=False, kw_only=True)
class ForestSelector(RankingSelector):
    """Ranks by each feature's mean decrease in impurity in a random forest."""

    count: int | None = 20
    max_rows: int = 50_000
    trees: int = 100

    def _score(self, rows: Matrix, classes: NDArray[Any]) -> Scores:
        forest = RandomForestClassifier(self.trees, n_jobs=cores(), random_state=self.random_state)
        return np.asarray(forest.fit(rows, classes).feature_importances_)


@dataclass(repr=False, eq=False, kw_only=True)
class PageRankSelector(RankingSelector):
    """Ranks by PageRank on the feature graph, which is derived from the rows unless it is given."""

    count: int | None = 20
    max_rows: int = 50_000
    graph: Sequence[Telltales] | None = None
    benign: Any = None  # the label of harmless rows; without it, each class is set against the rest
    degree: int = 20  # the most features that a class points at
    damping: float = 0.85

    def _score(self, rows: Matrix, classes: NDArray[Any]) -> Scores:
        graph = self.graph
        if graph is None:
            labels: Any = self.classes_
            harmless = np.isin(classes, [n for n, one in enumerate(labels) if one == self.benign])
            kinds = [classes == kind for kind in np.unique(classes[~harmless])]
            graph = [
                telltales(rows[own], rows[harmless if harmless.any() else ~own], self.degree)
                for own in kinds
            ]
        return page_ranks(graph, rows.shape[1], self.damping)


@dataclass(repr=False, eq=False, kw_only=True)
class CombinedSelector(PageRankSelector, ForestSelector):
    """Ranks by a weighted sum of forest importance and PageRank, each of which adds up to 1."""

    forest_weight: float = 0.2

    def _score(self, rows: Matrix, classes: NDArray[Any]) -> Scores:
        self.forest_scores_ = ForestSelector._score(self, rows, classes)
        self.page_ranks_ = PageRankSelector._score(self, rows, classes)
        return self.mixed(self.forest_weight)

    def mixed(self, forest_weight: float) -> Scores:
        """The scores under another weight, without fitting again."""
        return forest_weight * self.forest_scores_ + (1 - forest_weight) * self.page_ranks_
