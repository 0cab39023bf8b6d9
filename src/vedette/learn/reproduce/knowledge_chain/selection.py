"""Three selectors and four classifiers, on the subtypes of reflection."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedette.errors import VedetteError
from vedette.learn import progress
from vedette.learn.captures.boosting import taught
from vedette.learn.cores import cores
from vedette.learn.encoding import Matrix
from vedette.learn.graph import CombinedSelector
from vedette.learn.loop.traffic import Traffic
from vedette.learn.methods import make_classifier
from vedette.learn.reproduce import Finding, Study
from vedette.learn.reproduce.datasets import CIC_2019, Library, matrices
from vedette.learn.splits import random_split
from vedette.learn.tables.sources import list_files
from vedette.records.recordings import TRUTHS
from vedette.records.taxonomy import Family

_KEPT = 20
_SELECTORS = {"Forest": (1.0, 0.9970), "PageRank": (0.0, 0.9603), "Combined": (0.2, 0.9999)}


@dataclass(frozen=True)
class _Split:
    rows: Matrix
    labels: NDArray[Any]
    test_rows: Matrix
    test_labels: NDArray[Any]

    def score(self, classifier: Any, scores: NDArray[np.float64]) -> tuple[float, float]:
        """Its accuracy on the features that score best, and the seconds that it took to train."""
        kept = np.sort(np.argsort(-scores, kind="stable")[:_KEPT])
        names, classes = np.unique(self.labels, return_inverse=True)
        began = time.perf_counter()
        classifier.fit(self.rows[:, kept], classes)
        seconds = time.perf_counter() - began
        right = names[classifier.predict(self.test_rows[:, kept])] == self.test_labels
        return float(right.mean()), seconds


def compare(rehearsal: Traffic, unseen: Traffic, study: Study) -> Iterator[Finding]:
    split = _Split(*_windows(rehearsal), *_windows(unseen))
    protocol = "Windows that are ripe for reflection; tested on other seeds of the simulator."
    yield from _compare("simulated windows", protocol, lambda _: split, study)

    table = Library(list(filter(_has_tables, study.data)), study.quick).merged(CIC_2019)
    if table is None:
        return
    wanted = [name for name, family in table.families.items() if family == Family.REFLECTION_DDOS]
    reflection = table.take(np.flatnonzero(table.subtypes.is_in(["benign", *wanted]).to_numpy()))

    def flows(seed: int) -> _Split:
        parts = [reflection.take(rows) for rows in random_split(reflection, 0.3, seed)]
        rows, test_rows = matrices(*parts)
        labels, test_labels = (part.subtypes.to_numpy().astype(str) for part in parts)
        return _Split(rows, labels, test_rows, test_labels)

    protocol = f"{len(reflection):,} distinct flows, split 7:3 at random, without their ports."
    if wanted:
        yield from _compare(f"real flows of {CIC_2019}", protocol, flows, study)


def _has_tables(folder: Path) -> bool:
    """One may hold only captures."""
    with suppress(VedetteError):
        return bool(list_files([folder]))
    return False


def _windows(traffic: Traffic) -> tuple[Matrix, NDArray[Any]]:
    rows = taught(traffic.examples, Family.REFLECTION_DDOS)
    rows = rows[
        (rows.targets[:, tuple(Family).index(Family.REFLECTION_DDOS)] == 1) | (rows.truth == 0)
    ]
    return rows.features, np.array(TRUTHS)[rows.truth]


def _classifiers() -> dict[str, Callable[[int], Any]]:
    names = {"LightGBM": "boosted", "KNN": "knn", "Stacking": "stacking"}
    makers: dict[str, Callable[[int], Any]] = {}
    if find_spec("xgboost"):
        from xgboost import XGBClassifier

        makers["XGBoost"] = lambda seed: XGBClassifier(n_jobs=cores(), random_state=seed)
    return makers | {name: partial(make_classifier, method) for name, method in names.items()}


def _compare(
    name: str, protocol: str, split_for: Callable[[int], _Split], study: Study
) -> Iterator[Finding]:
    makers = dict(list(_classifiers().items())[: 1 if study.quick else None])
    notes = [protocol, f"Each selector keeps {_KEPT} features. The claims are for XGBoost."]
    notes += [] if find_spec("xgboost") else ["XGBoost is left out: pip install '.[papers]'."]
    formats = {f"{maker} s": ".2f" for maker in makers}
    table = Finding(f"Reflection subtypes and benign, on {name}", notes, formats)
    sweep = Finding(f"The forest's weight, on {name}", [f"{next(iter(makers))}'s accuracy."])
    for seed in study.seeds:
        progress.begin(f"Selecting features on {name}")
        split = split_for(seed)
        selector = CombinedSelector(benign="benign", random_state=seed)
        selector.fit(split.rows, split.labels)
        for row, (weight, claim) in _SELECTORS.items():
            table.record(row, {"claim": claim})
            for maker, make in makers.items():
                accuracy, seconds = split.score(make(seed), selector.mixed(weight))
                table.record(row, {maker: accuracy, f"{maker} s": seconds})
        for tenths in range(1, 10, 8 if study.quick else 1):
            first = next(iter(makers.values()))(seed)
            accuracy = split.score(first, selector.mixed(tenths / 10))[0]
            sweep.record("accuracy", {f"{tenths / 10}": accuracy})
    yield from (table, sweep)
