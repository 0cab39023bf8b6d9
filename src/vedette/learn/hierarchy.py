"""First whether a row is an attack, then which kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from vedette.learn import progress
from vedette.learn.encoding import Matrix
from vedette.learn.validation import fitting_input, later_input


@dataclass(repr=False, eq=False)
class HierarchicalClassifier(ClassifierMixin, BaseEstimator):
    """Any classifier at any level. `fit` takes the finest labels, and `predict` gives them.

    `detector` tells attack from benign, and `namer` names what it flags. With a `family_namer`
    between them, that one picks the family, and each family has its own copy of `namer`.
    """

    detector: Any
    namer: Any
    family_namer: Any = None
    families: Mapping[Any, str] | None = None  # of each label; by default, the label itself
    benign: Any = None  # the benign label; by default "benign", or else the commonest

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, classes = fitting_input(self, X, y)
        self.benign_ = self._find_benign(classes)
        attack = classes != self.benign_
        if not attack.any():
            raise ValueError("there is only one class, and so no attack to learn")
        progress.begin("Learning attack from benign")
        given = {"types": classes} if has_fit_parameter(self.detector, "types") else {}
        self.detector_ = clone(self.detector).fit(rows, attack.astype(int), **given)

        progress.begin("Learning the kinds of attack")
        rows, classes = rows[attack], classes[attack]
        names = [str((self.families or {}).get(name, name)) for name in self.classes_]
        family = np.unique(names, return_inverse=True)[1][classes]
        if self.family_namer is None:
            family[:] = 0
        self.family_namer_ = _fitted(self.family_namer, rows, family)
        self.namers_ = {
            int(place): _fitted(self.namer, rows[family == place], classes[family == place])
            for place in np.unique(family)
        }
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        rows = later_input(self, X)
        alarm = self.detector_.predict(rows).astype(bool)
        places = np.full(len(rows), self.benign_)
        places[alarm] = self._name(rows[alarm])
        return np.asarray(self.classes_[places])

    def predict_attack(self, X: ArrayLike) -> NDArray[np.bool_]:
        """The first level alone."""
        rows = later_input(self, X)
        return np.asarray(self.detector_.predict(rows), bool)

    def predict_type(self, X: ArrayLike) -> NDArray[Any]:
        """The later levels alone: each row's label, given that it is an attack."""
        places = self._name(later_input(self, X))
        return np.asarray(self.classes_[places])

    def _name(self, rows: Matrix) -> NDArray[np.intp]:
        places = np.zeros(len(rows), np.intp)
        family = self.family_namer_.predict(rows) if len(rows) else places
        for place in np.unique(family):
            places[family == place] = self.namers_[place].predict(rows[family == place])
        return places

    def _find_benign(self, classes: NDArray[Any]) -> int:
        labels: Sequence[Any] = self.classes_.tolist()
        wanted = "benign" if self.benign is None else self.benign
        if wanted in labels:
            return labels.index(wanted)
        if self.benign is not None:
            raise ValueError(f"no row has the benign label {self.benign!r}")
        return int(np.bincount(classes).argmax())


def _fitted(estimator: Any, rows: Matrix, classes: NDArray[Any]) -> Any:
    only_one = classes.min() == classes.max()
    return (DummyClassifier() if only_one else clone(estimator)).fit(rows, classes)
