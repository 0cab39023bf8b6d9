"""The EDT-PPO paper: its comparison of models, its ablations, and adapting to other data sets."""

import time
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import make_pipeline

from vedette.learn import progress
from vedette.learn.choices import Method, Selection
from vedette.learn.cleaning import RedundancyFilter
from vedette.learn.encoding import Matrix, encode, fit_columns
from vedette.learn.methods import SELECTORS, make_classifier
from vedette.learn.metrics import score_detection
from vedette.learn.neural.rewarded import RewardedClassifier
from vedette.learn.reproduce import Finding, Study, datasets
from vedette.learn.reproduce.datasets import Library, Trial
from vedette.learn.splits import balanced, codes, stratified_ranks
from vedette.learn.tables import Table, screen

ADAPTING_BATCH = 64

# Each model's method, and its claimed accuracy and F1: on the test rows, then on merged sets.
_MODELS = {
    "EDT-PPO": (Method.PPO, (0.9917, 0.9923), (0.9089, 0.9111)),
    "DQN": (Method.DQN, (0.9843, 0.9854), (0.8976, 0.9043)),
    "LSTM": (Method.LSTM, (0.9823, 0.9796), (0.8624, 0.8566)),
    "CNN": (Method.CNN, (0.9816, 0.9830), (0.8364, 0.8425)),
    "boosted (baseline)": (Method.BOOSTED, (None, None), (None, None)),
}
_CLAIMED_LOSS_WITHOUT_SELECTION = 0.0308


@dataclass(frozen=True, slots=True)
class Variant:
    method: Method = Method.PPO
    selection: Selection = Selection.ENTROPY_TREE
    count: int = 32
    settings: dict[str, Any] = field(default_factory=dict)


_ABLATIONS = {
    "no selection": Variant(selection=Selection.NONE),
    "Fisher score": Variant(selection=Selection.FISHER),
    "variance": Variant(selection=Selection.VARIANCE),
    "no attention": Variant(settings={"attention": False}),
    "no entropy bonus": Variant(settings={"entropy": 0, "final_entropy": 0}),
    "entropy bonus never decays": Variant(settings={"entropy": 0.3, "final_entropy": 0.3}),
    "plain 0-1 scaling": Variant(settings={"steps": 0}),
}
_BRIEF: dict[str, Any] = {"samples": 200_000}
_CHOICES = {
    **{f"at most {n} features": Variant(count=n, settings=_BRIEF) for n in (8, 16, 24, 32)},
    "gamma 0.5, lambda 0.95": Variant(settings=_BRIEF | {"gamma": 0.5}),
    "gamma 0.99, lambda 0.95": Variant(settings=_BRIEF | {"gamma": 0.99}),
}


def run(study: Study) -> Iterator[Finding]:
    library = Library(study.data, study.quick)
    original, corrected = map(library.merged, (datasets.CIC_2017, datasets.CIC_CORRECTED))
    if not (original or corrected):
        raise library.lacks(datasets.CIC_2017)
    if original:
        bench = _Bench(datasets.at_random(original.finite()), study)
        comparison, models = _compare(bench, "CIC-IDS2017")
        yield comparison
        others = [library.merged(name) for name in (datasets.CIC_2018, datasets.CIC_2019)]
        if tables := [table.finite() for table in others if table]:
            yield from _adapt(bench, models, tables)
    if corrected:
        other = _Bench(datasets.at_random(corrected.finite()), study)
        yield _compare(other, "CIC-IDS2017, corrected")[0]
    if original:
        yield _ablate(bench, comparison)
        yield _choose(bench)


@dataclass
class _Bench:
    trial: Trial
    study: Study

    def __post_init__(self) -> None:
        training = self.trial.training
        self.columns = fit_columns(screen(training).features)
        self.rows, self.attack = encode(self.columns, training.features), training.attack
        self.types = codes(training.subtypes)

    def fit(self, name: str, variant: Variant, seed: int, used: Any = slice(None)) -> Any:
        """A pipeline of cleaning, selection and the model, all fitted to the `used` rows alone."""
        progress.begin(f"{name}, seed {seed}")
        steps: list[Any] = [RedundancyFilter()]
        if variant.selection != Selection.NONE:
            steps.append(SELECTORS[variant.selection](count=variant.count, random_state=seed))
        model = make_classifier(variant.method, seed).set_params(**variant.settings)
        if self.study.quick:
            datasets.shortened(model)
        rows = make_pipeline(*steps).fit_transform(self.rows[used], self.types[used])
        return make_pipeline(*steps, model.fit(rows, self.attack[used]))

    def balanced(self, table: Table, seed: int) -> tuple[Matrix, NDArray[np.bool_]]:
        chosen = balanced(table.attack, seed)
        return encode(self.columns, table.features, chosen), table.attack[chosen]

    def test(self, model: Any, seed: int) -> dict[str, float | None]:
        rows, attack = self.balanced(self.trial.test, seed)
        scores = score_detection(attack, model.predict(rows))
        return {
            "accuracy": scores.accuracy,
            "F1": scores.f1,
            "false alarms": scores.false_alarm_rate,
        }


def _compare(bench: _Bench, title: str) -> tuple[Finding, dict[tuple[str, int], Any]]:
    notes = [bench.trial.description, "Scored on as many attacks as benign rows, drawn at random."]
    finding, models = Finding(f"{title}: the models", notes, {"CPU seconds": ".0f"}), {}
    for seed in bench.study.seeds:
        for name, (method, (accuracy, f1), _) in _MODELS.items():
            selection = Selection.NONE if method == Method.BOOSTED else Selection.ENTROPY_TREE
            start = time.process_time()
            model = models[name, seed] = bench.fit(
                f"{title}: {name}", Variant(method, selection), seed
            )
            cost = {"CPU seconds": time.process_time() - start}
            claims = {"claimed": accuracy, "accuracy": None, "claimed F1": f1}
            finding.record(name, claims)
            finding.record(name, bench.test(model, seed) | cost)
    return finding, models


def _ablate(bench: _Bench, comparison: Finding) -> Finding:
    finding = Finding(
        "CIC-IDS2017: EDT-PPO with one thing changed",
        ["Rows as in the first table. The change is against EDT-PPO with the same seed."],
        {"features": ".0f"},
    )
    for seed, whole in zip(bench.study.seeds, comparison.cells["EDT-PPO"]["accuracy"], strict=True):
        for name, variant in _ABLATIONS.items():
            model = bench.fit(name, variant, seed)
            accuracy = bench.test(model, seed)["accuracy"] or 0
            claim = -_CLAIMED_LOSS_WITHOUT_SELECTION if name == "no selection" else None
            figures = {"accuracy": accuracy, "change": accuracy - whole, "claimed change": claim}
            finding.record(name, {"features": model[-1].n_features_in_, **figures})
    return finding


def _choose(bench: _Bench) -> Finding:
    finding = Finding(
        "CIC-IDS2017: choosing the feature count and the discount",
        ["Protocol: a quarter of the training rows, held out, after a short training."],
        {"features": ".0f"},
    )
    for seed in bench.study.seeds:
        held = stratified_ranks(bench.types, seed) < 0.25
        for name, variant in _CHOICES.items():
            model = bench.fit(name, variant, seed, ~held)
            scores = score_detection(bench.attack[held], model.predict(bench.rows[held]))
            figures = {"balanced accuracy": scores.balanced_accuracy}
            finding.record(name, {"features": model[-1].n_features_in_, **figures})
    return finding


def _adapt(
    bench: _Bench, models: dict[tuple[str, int], Any], others: list[Table]
) -> Iterator[Finding]:
    streams = {table.layout.dataset: [table] for table in others}
    streams["all of them and CIC-IDS2017's test rows"] = [*others, bench.trial.test]
    for title, tables in streams.items():
        finding = Finding(f"From CIC-IDS2017 to {title}")
        for (name, seed), model in models.items():
            progress.begin(f"{name} on {title}, seed {seed}")
            parts = [bench.balanced(table, seed) for table in tables]
            rows, attack = (np.concatenate(sides) for sides in zip(*parts, strict=True))
            order = np.random.default_rng(seed).permutation(len(rows))
            rows, attack = model[:-1].transform(rows[order]), attack[order]
            finding.record(name, {"claimed": _MODELS[name][2][0]})
            finding.record(name, _follow(model[-1], rows, attack))
        finding.notes += [
            f"Protocol: cross-data-set. {len(rows):,} distinct rows, balanced and shuffled.",
            f"An agent judges {ADAPTING_BATCH} rows, is scored, then learns which verdicts were "
            "right. The claims are for a merge that includes CIC-IDS2017.",
        ]
        yield finding


def _follow(model: Any, rows: Matrix, attack: NDArray[np.bool_]) -> dict[str, float | None]:
    figures = {"frozen": score_detection(attack, model.predict(rows)).accuracy}
    if not isinstance(model, RewardedClassifier):
        return figures
    alarm = deepcopy(model).predict_online(rows, attack, ADAPTING_BATCH)
    scores, late = score_detection(attack, alarm), (alarm == attack)[-len(rows) // 4 :].mean()
    return figures | {"adapting": scores.accuracy, "its F1": scores.f1, "last quarter": late}
