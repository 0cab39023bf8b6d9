"""The stages as boosted trees: fitting them, adapting them, and running them without ONNX."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import lightgbm
import numpy as np

from vedette.detect.model import GATE, DetectorManifest, Model, Stage, subtype_stage
from vedette.detect.novelty import Landmarks
from vedette.features.behaviour.catalogue import COLUMNS, Matrix, select
from vedette.features.behaviour.tables import KINDS
from vedette.learn.captures.examples import IGNORED, STAGES, Examples
from vedette.learn.captures.inputs import NOVELTY_INPUTS, SUBTYPE_INPUTS, inputs_of
from vedette.records.recordings import TRUTHS
from vedette.records.taxonomy import DETECTED_FAMILIES, SUBTYPES, Family

# With few features for each tree, no verdict hangs on one feature that a new network may lack.
_TREES: dict[str, Any] = {
    "num_leaves": 31,
    "learning_rate": 0.15,
    "feature_fraction": 0.3,
    "lambda_l2": 1.0,
    "max_delta_step": 4.0,
    "max_bin": 63,
    "monotone_constraints_method": "intermediate",
    "min_data_in_leaf": 20,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
_ROUNDS, _MINING_ROUNDS, _ADAPTING_ROUNDS, _SUBTYPE_ROUNDS = 250, 80, 40, 40
_HARD_WEIGHT = 0.1
_GATE_THRESHOLD = 0.1
_REHEARSED = 12_000  # simulated rows that go with each stage's real ones


@dataclass(frozen=True)
class Ensemble:
    """A model in the form that can be trained further."""

    boosters: Mapping[str, lightgbm.Booster]
    stages: Mapping[str, Stage]
    unknown_threshold: float
    normal: Matrix
    landmarks: Landmarks

    def manifest(self, **facts: Any) -> DetectorManifest:
        return DetectorManifest(
            stages=dict(self.stages),
            unknown_threshold=self.unknown_threshold,
            ceilings=self.landmarks.ceilings,
            **facts,
        )

    def model(self) -> Model:
        scorers = {name: _Scorer(booster) for name, booster in self.boosters.items()}
        return Model(self.manifest(), scorers, self.normal, self.landmarks)

    def with_thresholds(self, thresholds: Mapping[str, float]) -> Self:
        """By family, `unknown` included."""
        stages = {
            name: stage.model_copy(update={"threshold": thresholds.get(name, stage.threshold)})
            for name, stage in self.stages.items()
        }
        return replace(self, stages=stages, unknown_threshold=thresholds[Family.UNKNOWN])


@dataclass(frozen=True)
class _Scorer:
    booster: lightgbm.Booster

    def __call__(self, rows: Matrix) -> Matrix:
        scores = np.asarray(self.booster.predict(rows, num_threads=1), np.float32)
        return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


def fit(simulated: Examples, seed: int) -> Ensemble:
    boosters = fit_detectors(simulated, seed)
    stages = {
        name: Stage(columns=inputs_of(name)[0], threshold=_GATE_THRESHOLD if name == GATE else 0.5)
        for name in STAGES
    }
    for family in DETECTED_FAMILIES:
        name = subtype_stage(family)
        boosters[name], stages[name] = _fit_subtypes(family, simulated, seed)
    harmless = np.random.default_rng(seed).permutation(simulated.harmless)
    landmarks = Landmarks.among(harmless, NOVELTY_INPUTS)
    return Ensemble(boosters, stages, 1.0, _normal_ranges(harmless), landmarks)


def fit_detectors(examples: Examples, seed: int) -> dict[str, lightgbm.Booster]:
    """And the gate."""
    rows = examples.blurred(np.random.default_rng(seed))
    return {name: boost(name, inputs_of(name)[0], taught(rows, name), seed) for name in STAGES}


def adapt(ensemble: Ensemble, real: Examples, simulated: Examples, seed: int) -> Ensemble:
    """Add trees that mend mistakes on real traffic, while rehearsal holds the rest still."""
    boosters, rng = dict(ensemble.boosters), np.random.default_rng(seed)
    for name in STAGES:
        rehearsed = taught(simulated, name)
        share = min(_REHEARSED / max(len(rehearsed), 1), 1)
        rehearsed = rehearsed[rng.random(len(rehearsed)) < share].weighted(share**-0.5)
        rows = Examples.joined([taught(real, name), rehearsed])
        boosters[name] = boost(name, ensemble.stages[name].columns, rows, seed, boosters[name])
    landmarks = ensemble.landmarks.covering(real.harmless)
    return replace(ensemble, boosters=boosters, landmarks=landmarks)


def taught(examples: Examples, stage: str) -> Examples:
    return examples[(examples.targets[:, STAGES.index(stage)] != IGNORED) & (examples.weights > 0)]


def with_hard_cases(examples: Examples, seed: int) -> Examples:
    """Bring in the harmless rows, of those held in reserve, that a first fit mistakes for attacks.

    One window in thousands is enough for a false alarm, and thinning would seldom keep it.
    """
    reserve = examples[examples.weights == 0]
    worst = np.zeros(len(reserve))
    for place, name in enumerate(STAGES):
        columns, asked = inputs_of(name)[0], reserve.targets[:, place] == 0
        booster = boost(name, columns, taught(examples, name), seed, rounds=_MINING_ROUNDS)
        scores = _Scorer(booster)(select(reserve.features[asked], columns))[:, 1]
        worst[asked] = np.maximum(worst[asked], scores)
    hard = replace(reserve, weights=np.full(len(reserve), _HARD_WEIGHT, np.float32))[worst > 0.2]
    return Examples.joined([examples[examples.weights > 0], hard])


def boost(
    stage: str,
    columns: tuple[str, ...],
    rows: Examples,
    seed: int,
    start: lightgbm.Booster | None = None,
    rounds: int | None = None,
    only: tuple[str, ...] = (),
) -> lightgbm.Booster:
    """Fit the gate or a detector to the rows that teach it, afresh or on top of `start`.

    With `only`, the new trees split on no other column.
    """
    directions = dict(zip(*inputs_of(stage), strict=True))
    settings = _TREES | {
        "objective": "binary",
        "monotone_constraints": [directions.get(name, 0) for name in columns],
        "seed": seed,
    }
    if only:
        settings["interaction_constraints"] = [[columns.index(name) for name in only]]
    labels = rows.targets[:, STAGES.index(stage)]
    data = lightgbm.Dataset(select(rows.features, columns), labels, weight=rows.weights)
    rounds = rounds or (_ADAPTING_ROUNDS if start else _ROUNDS)
    return lightgbm.train(settings, data, rounds, init_model=start)


def _fit_subtypes(family: Family, examples: Examples, seed: int) -> tuple[lightgbm.Booster, Stage]:
    classes = tuple(name for name, subtype in SUBTYPES.items() if subtype.family is family)
    rows = examples[examples.targets[:, STAGES.index(family)] == 1]
    labels = [classes.index(TRUTHS[truth]) for truth in rows.truth.tolist()]
    settings = _TREES | {"objective": "multiclass", "num_class": len(classes), "seed": seed}
    settings |= {"num_leaves": 8, "learning_rate": 0.25, "feature_fraction": 1.0}
    columns = tuple(SUBTYPE_INPUTS[family].split())
    data = lightgbm.Dataset(select(rows.features, columns), labels, weight=rows.weights)
    booster = lightgbm.train(settings, data, _SUBTYPE_ROUNDS)
    return booster, Stage(columns=columns, classes=classes)


def _normal_ranges(harmless: Matrix) -> Matrix:
    normal = np.zeros((KINDS, 3, len(COLUMNS)), np.float32)
    for kind in np.unique(harmless[:, 0]).astype(int).tolist():
        normal[kind] = np.quantile(harmless[harmless[:, 0] == kind], (0.05, 0.5, 0.95), axis=0)
    return normal
