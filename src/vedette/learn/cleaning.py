"""The papers' cleaning and resampling, as steps that are fitted on training rows alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MetaEstimatorMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
    clone,
)
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from vedette.learn.encoding import stand_ins
from vedette.learn.validation import fitting_input, later_input

_FLOATS = (np.float64, np.float32)
_FITTING_ROWS = 100_000


class FiniteImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replaces a missing value by its column's median, and an infinity by the column's extreme."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=_FLOATS, ensure_all_finite=False)
        self.stand_ins_ = np.transpose([stand_ins(column) for column in rows.T])
        return self

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=_FLOATS, ensure_all_finite=False, reset=False)
        faults = [np.isnan(rows), np.isneginf(rows), np.isposinf(rows)]
        return np.select(faults, list(self.stand_ins_.astype(rows.dtype)), rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class SignedLog(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """sign(x) log(1 + |x|), so that one huge flow does not set the scale of a column."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        validate_data(self, X)
        return self

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=_FLOATS, reset=False)
        return np.asarray(np.sign(rows) * np.log(1 + np.abs(rows)))


@dataclass(repr=False, eq=False)
class RedundancyFilter(SelectorMixin, BaseEstimator):
    """Drops constant columns, and each column that is correlated with an earlier one kept."""

    correlation: float = 0.99

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=_FLOATS)
        self.support_ = rows.min(0) < rows.max(0)
        sample = rows[:: 1 + len(rows) // _FITTING_ROWS].astype(np.float64)
        sample -= sample.mean(0)
        sample /= np.maximum(np.linalg.norm(sample, axis=0), 1e-300)
        alike = np.abs(sample.T @ sample) > self.correlation
        for place in range(rows.shape[1]):
            if self.support_[place]:
                self.support_[place + 1 :] &= ~alike[place, place + 1 :]
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.asarray(self.support_)


@dataclass(repr=False, eq=False)
class Resampled(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Fits an estimator on a random resample of the rows, and predicts on rows as they come."""

    estimator: Any
    max_rows: int | None = None  # the largest classes are cut, evenly, until this many are left
    undersample: bool = False  # cut the largest class to the size of all the others together
    min_rows: int = 0  # a smaller class is repeated up to this size
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, classes = fitting_input(self, X, y)
        sizes = np.bincount(classes)
        if self.undersample and len(sizes) > 1:
            sizes = np.minimum(sizes, sizes.sum() - sizes.max())
        if self.max_rows and sizes.sum() > self.max_rows:
            ordered = np.sort(sizes)
            room = (self.max_rows - (ordered.cumsum() - ordered)) // np.arange(len(sizes), 0, -1)
            sizes = np.minimum(sizes, max(1, room[np.argmax(room < ordered)]))
        random = np.random.default_rng(self.random_state)
        drawn = [
            np.resize(random.permutation(np.flatnonzero(classes == place)), size)
            for place, size in enumerate(np.maximum(sizes, self.min_rows))
        ]
        chosen = np.sort(np.concatenate(drawn))
        self.rows_given_, self.rows_used_ = len(rows), int(sizes.sum())
        self.estimator_ = clone(self.estimator).fit(rows[chosen], self.classes_[classes[chosen]])
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        rows = later_input(self, X)
        return np.asarray(self.estimator_.predict(rows))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> NDArray[Any]:
        rows = later_input(self, X)
        return np.asarray(self.estimator_.predict_proba(rows))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: ArrayLike) -> NDArray[Any]:
        rows = later_input(self, X)
        return np.asarray(self.estimator_.decision_function(rows))
