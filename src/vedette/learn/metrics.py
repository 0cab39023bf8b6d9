"""Scores with 95% intervals, which allow for the luck of the test rows but not for new traffic."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

Interval = tuple[float, float]
Counts = NDArray[Any]  # a row for each truth, and a column for each prediction

_Z = 1.959964
_RESAMPLES = 500


class Detection(BaseModel):
    """Attack against benign. A figure is None where the rows cannot give it."""

    rows: int
    accuracy: float | None
    balanced_accuracy: float | None  # as if there were as many attacks as benign rows
    precision: float | None
    recall: float | None
    f1: float | None
    false_alarm_rate: float | None
    intervals: dict[str, Interval]
    confusion: list[list[int]]  # benign then attack; a row for each truth


class ClassFigures(BaseModel):
    name: str
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None
    intervals: dict[str, Interval]


class Naming(BaseModel):
    """Many classes. Macro-F1 is the mean over the classes that the truth holds."""

    accuracy: float
    macro_f1: float
    intervals: dict[str, Interval]
    classes: list[ClassFigures]
    confusion: list[list[int]]  # in the order of `classes`; a row for each truth


def score_detection(attack: ArrayLike, alarm: ArrayLike) -> Detection:
    pairs = 2 * np.asarray(attack, np.int8) + np.asarray(alarm, np.int8)
    counts = np.bincount(pairs, minlength=4).reshape(2, 2)
    (quiet, false), (missed, caught) = counts.tolist()
    shares = {
        "accuracy": (quiet + caught, len(pairs)),
        "precision": (caught, caught + false),
        "recall": (caught, caught + missed),
        "false_alarm_rate": (false, false + quiet),
    }
    figures = {name: _share(*share) for name, share in shares.items()}
    intervals = {name: wilson(*share) for name, share in shares.items() if share[1]}
    figures["f1"] = _share(2 * caught, 2 * caught + false + missed)
    if figures["f1"] is not None:
        intervals["f1"] = _f1_interval(caught, false + missed)
    figures["balanced_accuracy"] = None
    if counts.sum(1).all():
        recalls = counts.diagonal() / counts.sum(1)
        figures["balanced_accuracy"] = float(recalls.mean())
        bounds = [wilson(quiet, quiet + false), intervals["recall"]]
        intervals["balanced_accuracy"] = _interval_of_mean(recalls, bounds)
    return Detection(rows=len(pairs), intervals=intervals, confusion=counts.tolist(), **figures)


def score_naming(truth: Iterable[Any], predicted: Iterable[Any]) -> Naming:
    sides = [pl.Series(side).cast(pl.String) for side in (truth, predicted)]
    pairs = pl.DataFrame({"truth": sides[0], "predicted": sides[1]}).group_by(pl.all()).len()
    names = sorted({*pairs["truth"], *pairs["predicted"]})
    counts = np.zeros((len(names), len(names)), int)
    for true, said, count in pairs.iter_rows():
        counts[names.index(true), names.index(said)] = count

    classes = []
    for place, name in enumerate(names):
        right, rows, said = counts[place, place], counts[place].sum(), counts[:, place].sum()
        shares = {"precision": (right, said), "recall": (right, rows)}
        intervals = {key: wilson(*share) for key, share in shares.items() if share[1]}
        intervals["f1"] = _f1_interval(right, rows + said - 2 * right)
        figures = {key: _share(*share) for key, share in shares.items()}
        f1 = _share(2 * right, rows + said)
        classes.append(ClassFigures(name=name, rows=rows, f1=f1, intervals=intervals, **figures))

    # Redrawing allows for errors that classes share, but finds no doubt where there was no error.
    present = [one for one in classes if one.rows]
    apart = _interval_of_mean([one.f1 for one in present], [one.intervals["f1"] for one in present])
    ends = (*apart, *_bootstrap(counts, _macro_f1))

    return Naming(
        accuracy=counts.trace() / counts.sum(),
        macro_f1=_macro_f1(counts),
        intervals={
            "accuracy": wilson(counts.trace(), counts.sum()),
            "macro_f1": (min(ends), max(ends)),
        },
        classes=classes,
        confusion=counts.tolist(),
    )


def wilson(hits: int, trials: int) -> Interval:
    """Wilson's interval for a share, which stays honest at 0 and at 1."""
    centre, size = hits + _Z**2 / 2, trials + _Z**2
    spread = _Z * (hits * (1 - hits / trials) + _Z**2 / 4) ** 0.5
    return max(0.0, float((centre - spread) / size)), min(1.0, float((centre + spread) / size))


def _share(hits: int, trials: int) -> float | None:
    return float(hits / trials) if trials else None


def _f1_interval(right: int, wrong: int) -> Interval:
    """F1 is a rising function of the share right / (right + wrong), so of its bounds too."""
    low, high = wilson(right, right + wrong)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def _interval_of_mean(figures: Iterable[Any], intervals: list[Interval]) -> Interval:
    """For independent figures, whose margins on each side add as squares."""
    values = np.array(list(figures))
    below, above = np.linalg.norm(np.transpose(intervals) - values, axis=1) / len(values)
    return float(values.mean() - below), float(values.mean() + above)


def _macro_f1(counts: Counts) -> float:
    present = counts.sum(1) > 0
    return float(np.mean(2 * counts.diagonal()[present] / (counts.sum(0) + counts.sum(1))[present]))


def _bootstrap(counts: Counts, figure: Callable[[Counts], float]) -> Interval:
    """Redrawing the cells of the confusion matrix is redrawing the rows, at a cost of nothing."""
    random, total = np.random.default_rng(0), counts.sum()
    draws = (random.multinomial(total, counts.ravel() / total) for _ in range(_RESAMPLES))
    low, high = np.quantile([figure(draw.reshape(counts.shape)) for draw in draws], [0.025, 0.975])
    return float(low), float(high)
