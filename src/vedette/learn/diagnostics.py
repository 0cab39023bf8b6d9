"""What a model's report shows of its training: the features' ranking and the learning curves."""

from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn.base import clone

from vedette.learn.encoding import Matrix
from vedette.learn.export import unwrapped
from vedette.learn.metrics import score_detection
from vedette.learn.model import Curve
from vedette.learn.selection import CountSweep, EntropyTreeSelector
from vedette.learn.splits import stratified_ranks, subsample

_RANKING_ROWS = 20_000
_CURVE_ROWS = 8000
_MAX_POINTS = 100


def feature_ranking(
    selector: Any, selection: str, detector: Any, rows: Matrix, attack: NDArray[np.bool_]
) -> tuple[list[float], str]:
    """Each input's share of the importance, and what measured it."""
    if selector is not None:
        return selector.scores_.tolist(), f"selection by {selection}"
    scores = getattr(unwrapped(detector), "feature_importances_", None)
    if scores is None:
        tree = EntropyTreeSelector(max_rows=_RANKING_ROWS).fit(rows, attack)
        return tree.scores_.tolist(), "an entropy tree fitted to the training rows"
    return (scores / (scores.sum() or 1)).tolist(), "the gain of the detector's splits"


def learning_curves(
    selector: Any, detector: Any, rows: Matrix, attack: NDArray[np.bool_], seed: int
) -> list[Curve]:
    estimator = unwrapped(detector)
    if hasattr(estimator, "history_"):
        history = estimator.history_[:: 1 + len(estimator.history_) // _MAX_POINTS]
        points = [(entry["samples"], entry["accuracy"]) for entry in history]
        series = {"each batch, before learning from it": points}
        curves = [Curve(x="Rows drawn", y="Accuracy", series=series)]
    else:
        curves = [_by_size(estimator, rows, attack, seed)]
    if isinstance(selector, CountSweep):
        points = list(selector.accuracies_.items())
        curves.append(Curve(x="Features kept", y="Accuracy of naming", series={"held out": points}))
    return curves


def _by_size(estimator: Any, rows: Matrix, attack: NDArray[np.bool_], seed: int) -> Curve:
    """Refit on growing samples, which are small so that the curve costs little."""
    sample = subsample(attack, _CURVE_ROWS, seed)
    rows, attack = rows[sample], attack[sample]
    ranks = stratified_ranks(attack, seed)
    held = ranks >= 0.75
    series: dict[str, list[tuple[float, float]]] = {"training": [], "held out": []}
    for share in (0.03, 0.09, 0.25, 0.75):
        used = ranks < share
        if np.bincount(attack[used], minlength=2).min() < 3:
            continue
        model = clone(estimator)
        if isinstance(model, LGBMClassifier):
            model.set_params(n_jobs=1)  # threads only wait for each other on so few rows
        model.fit(rows[used], attack[used])
        for name, chosen in (("training", used), ("held out", held)):
            accuracy = score_detection(attack[chosen], model.predict(rows[chosen])).accuracy
            series[name].append((int(used.sum()), accuracy or 0))
    return Curve(x="Training rows", y="Accuracy", series=series)
