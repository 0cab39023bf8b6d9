"""The chain: the gate, then each family's detector on what the gate flags."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from vedette.detect.model import GATE, Matrix, Model
from vedette.detect.ripeness import ripeness
from vedette.records.taxonomy import DETECTED_FAMILIES, Family

BENIGN = -1
_UNKNOWN = tuple(Family).index(Family.UNKNOWN)


@dataclass(frozen=True, slots=True)
class Verdicts:
    gate: Matrix  # 0 for a window that is ripe for no family
    scores: Matrix  # a column for each of DETECTED_FAMILIES; NaN where not run
    families: NDArray[np.int8]  # an index into `tuple(Family)`, or BENIGN
    seconds: dict[str, float]

    def confidence(self, rows: NDArray[np.intp]) -> Matrix:
        every = np.column_stack([self.scores[rows], self.gate[rows]])
        return every[np.arange(len(rows)), self.families[rows]]

    def path(self, row: int) -> tuple[str, ...]:
        """The stages that a window passed, in order."""
        ran = ~np.isnan(self.scores[row])
        return (GATE, *(f.value for f, run in zip(DETECTED_FAMILIES, ran, strict=True) if run))


def judge(model: Model, features: Matrix) -> Verdicts:
    stages, seconds = model.manifest.stages, {}

    def score(stage: str, chosen: NDArray[np.bool_], into: Matrix) -> None:
        if chosen.any():
            began = perf_counter()
            into[chosen] = model.score(stage, features[chosen])
            seconds[stage] = perf_counter() - began

    ripe = ripeness(features)
    gate = np.zeros(len(features), np.float32)
    score(GATE, np.asarray(ripe.any(axis=1)), gate)
    flagged = gate >= stages[GATE].threshold
    scores = np.full(ripe.shape, np.nan, np.float32)
    for column, family in enumerate(DETECTED_FAMILIES):
        score(family.value, flagged & ripe[:, column], scores[:, column])
    return Verdicts(gate, scores, decide(model, gate, scores), seconds)


def decide(model: Model, gate: Matrix, scores: Matrix) -> NDArray[np.int8]:
    """The surest detector over its threshold; failing that, `unknown` if the gate is sure."""
    thresholds = [model.manifest.stages[family].threshold for family in DETECTED_FAMILIES]
    claims = np.where(scores >= np.array(thresholds, np.float32), scores, 0)
    unclaimed = np.where(gate > model.manifest.unknown_threshold, _UNKNOWN, BENIGN)
    return np.where(claims.any(axis=1), claims.argmax(axis=1), unclaimed).astype(np.int8)
