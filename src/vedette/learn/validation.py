"""The checks on input that every classifier here makes, as scikit-learn asks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from vedette.learn.encoding import Matrix


def fitting_input(
    estimator: Any, rows: ArrayLike, labels: ArrayLike
) -> tuple[Matrix, NDArray[Any]]:
    """Set the estimator's `classes_`, and give the rows with each one's place among them."""
    matrix, checked = validate_data(estimator, rows, labels, dtype=np.float32)
    check_classification_targets(checked)
    estimator.classes_, classes = np.unique(checked, return_inverse=True)
    return matrix, classes


def later_input(estimator: Any, rows: ArrayLike) -> Matrix:
    check_is_fitted(estimator)
    matrix: Matrix = validate_data(estimator, rows, dtype=np.float32, reset=False)
    return matrix
