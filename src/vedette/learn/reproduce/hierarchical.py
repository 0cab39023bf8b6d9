"""The hierarchical paper: attack or benign first, then the type, against one flat classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedette.learn import progress
from vedette.learn.choices import Method
from vedette.learn.encoding import row_hashes
from vedette.learn.hierarchy import HierarchicalClassifier
from vedette.learn.methods import make_classifier, make_detector
from vedette.learn.metrics import score_detection, score_naming
from vedette.learn.reproduce import Finding, Study, datasets
from vedette.learn.reproduce.datasets import Library, Trial
from vedette.learn.splits import codes, representatives, subsample
from vedette.learn.tables import BENIGN

Names = NDArray[np.str_]

SAMPLE_ROWS = 25_000
_SAMPLE_DRAWS = 60_000  # of rows, by a network

METHODS = (
    Method.NAIVE_BAYES,
    Method.KNN,
    Method.SVM,
    Method.FOREST,
    Method.MLP,
    Method.CNN,
    Method.BOOSTED,
)
# The best accuracy of any method: flat, level 1, level 2.
CLAIMS = {
    "KDD99": (0.53, 0.84, 0.61),
    "NSL-KDD": (0.73, 0.82, 0.75),
    "UNSW-NB15": (0.71, 0.86, 0.79),
    "CIC-IDS2017": (0.88, 0.92, 0.95),
}
_ROWS = {Method.BOOSTED: "boosted (baseline)", Method.AUTO: "auto (Vedette's default)"}


def run(study: Study) -> Iterator[Finding]:
    library, found = Library(study.data, study.quick), False
    for name, trial in _trials(library):
        if trial:
            found = True
            yield from _compare(name, trial, study)
    if not found:
        raise library.lacks(", ".join(CLAIMS))


def _trials(library: Library) -> Iterator[tuple[str, Trial | None]]:
    yield "KDD99", library.official(datasets.KDD99_TRAIN, datasets.KDD99_TEST)
    yield "NSL-KDD", library.official(datasets.NSL_TRAIN, datasets.NSL_TEST)
    yield "UNSW-NB15", library.unsw()
    table = library.merged(datasets.CIC_2017, only_named=True)
    yield "CIC-IDS2017", datasets.at_random(table) if table else None


def _compare(name: str, trial: Trial, study: Study) -> Iterator[Finding]:
    levels = Finding(
        f"{name}: accuracy at each level",
        [trial.description, "Flat and level 2 name the category. Level 2 sees only true attacks."],
    )
    whole = Finding(
        f"{name}: the category, end to end",
        ["Unseen: the share caught of the attacks whose type is not in the training rows."],
    )
    levels.record("claimed", dict(zip(("flat", "level 1", "level 2"), CLAIMS[name], strict=True)))
    bench = _Bench(trial, study)
    levels.notes.insert(
        1, f"Learnt from {len(bench.rows):,} distinct rows, and scored on {len(bench.truth):,}."
    )
    for seed in study.seeds:
        answers: dict[Method, tuple[NDArray[np.bool_], Names]] = {}
        for method in (*METHODS, Method.AUTO):
            progress.begin(f"{name}: {method}, seed {seed}")
            with progress.part(0, 1):
                flat = None if method == Method.AUTO else bench.flat(method, seed)
                answers[method] = bench.levels(method, seed)
            bench.record(levels, whole, _ROWS.get(method, method), *answers[method], flat)
        alarm, named = answers[Method.CNN][0], answers[Method.KNN][1]
        bench.record(levels, whole, "cnn, then knn", alarm, named, None)
    yield from (levels, whole)


@dataclass
class _Bench:
    """Fits on the distinct training rows, and judges each distinct test row once."""

    trial: Trial
    study: Study

    def __post_init__(self) -> None:
        training, test = self.trial.training, self.trial.test
        kept = representatives(row_hashes(training.features), codes(training.subtypes))
        if not self.study.full:
            kept = kept[subsample(codes(training.subtypes)[kept], SAMPLE_ROWS)]
            test = test.take(np.random.default_rng(0).permutation(len(test))[:SAMPLE_ROWS])
        _, first, self.twins = np.unique(row_hashes(test.features), True, True)
        self.rows, self.tests = datasets.matrices(training.take(kept), test.take(first))
        self.labels = training.subtypes.gather(kept).to_numpy().astype(str)
        self.truth, self.attack = test.subtypes.to_numpy().astype(str), test.attack
        self.families = training.families | test.families

    def flat(self, method: Method, seed: int) -> Names:
        model = self._sized(make_classifier(method, seed)).fit(self.rows, self.labels)
        return np.asarray(model.predict(self.tests)[self.twins])

    def levels(self, method: Method, seed: int) -> tuple[NDArray[np.bool_], Names]:
        """Whether each test row raises the alarm, and its name if it is taken for an attack."""
        parts = map(self._sized, (make_detector(method, seed), make_classifier(method, seed)))
        model = HierarchicalClassifier(*parts).fit(self.rows, self.labels)
        alarm, named = model.predict_attack(self.tests), model.predict_type(self.tests)
        return alarm[self.twins], named[self.twins]

    def record(
        self,
        levels: Finding,
        whole: Finding,
        row: str,
        alarm: NDArray[np.bool_],
        named: Names,
        flat: Names | None,
    ) -> None:
        attack, truth, said = self.attack, self._true_categories, self._categories(named)
        first = score_detection(attack, alarm)
        both = score_naming(truth, np.where(alarm, said, BENIGN))
        one = None if flat is None else score_naming(truth, self._categories(flat))
        unseen = attack & ~np.isin(self.truth, np.unique(self.labels))
        levels.record(
            row,
            {
                "flat": one.accuracy if one else None,
                "level 1": first.accuracy,
                "level 2": (said == truth)[attack].mean(),
                "level 2 by name": (named == self.truth)[attack].mean(),
            },
        )
        whole.record(
            row,
            {
                "accuracy": both.accuracy,
                "macro-F1": both.macro_f1,
                "flat macro-F1": one.macro_f1 if one else None,
                "false alarms": first.false_alarm_rate,
                **({"unseen": alarm[unseen].mean()} if unseen.any() else {}),
            },
        )

    @cached_property
    def _true_categories(self) -> Names:
        return self._categories(self.truth)

    def _categories(self, names: Names) -> Names:
        distinct, places = np.unique(names, return_inverse=True)
        return np.array([self.families[name] for name in distinct])[places]

    def _sized(self, estimator: Any) -> Any:
        if hasattr(estimator, "samples") and not self.study.full:
            estimator.set_params(samples=_SAMPLE_DRAWS)
        return datasets.shortened(estimator) if self.study.quick else estimator
