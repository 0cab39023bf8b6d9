"""The chain: the gate, the family detectors on what it flags, and last the verdict policy."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from vedette.detect.feedback import Feedback
from vedette.detect.model import GATE, VERDICTS, Model
from vedette.detect.paths import Mask, PathPolicy, Rows
from vedette.detect.ripeness import may_be_strange, ripeness
from vedette.features.behaviour.catalogue import Matrix, select
from vedette.records.taxonomy import DETECTED_FAMILIES, Family

BENIGN = -1
PATH_POLICY, VERDICT_POLICY = "path-policy", "verdict-policy"  # as in `Verdicts.seconds`
AUDIT_EVERY = 32  # one window in so many takes the full chain whatever the policy says
_ALERTS_AT_ONCE = 256  # the verdict policy sets each beside thousands of judged windows
_LEANING = 0.2  # two families that share a window between them each fall short of a threshold
_UNKNOWN = tuple(Family).index(Family.UNKNOWN)


@dataclass(frozen=True, slots=True)
class Verdicts:
    gate: Matrix  # 0 for a window that is ripe for no family
    suspicion: Matrix  # of a flagged window that no detector claims; otherwise the gate's score
    scores: Matrix  # a column for each of DETECTED_FAMILIES; NaN where not run
    families: NDArray[np.int8]  # an index into `tuple(Family)`, or BENIGN
    seconds: dict[str, float]
    turns: NDArray[np.int8] | None = None  # like `scores`: each one's place on a learned path

    def confidence(self, rows: Rows) -> Matrix:
        every = np.column_stack([self.scores[rows], self.suspicion[rows]])
        return every[np.arange(len(rows)), self.families[rows]]

    def path(self, row: int) -> tuple[str, ...]:
        """The stages that a window passed, in order."""
        ran = [n for n, score in enumerate(self.scores[row].tolist()) if score == score]
        if self.turns is None:
            return (GATE, *(DETECTED_FAMILIES[n].value for n in ran))
        ran.sort(key=self.turns[row].tolist().__getitem__)
        return (GATE, *(DETECTED_FAMILIES[n].value for n in ran), "firewall")


def judge(
    model: Model,
    features: Matrix,
    policy: PathPolicy | None = None,
    feedback: Feedback | None = None,
) -> Verdicts:
    """Without a policy, a flagged window passes every detector that it is ripe for."""
    ripe, seconds = ripeness(features), {}
    gate, scores = np.zeros(len(features), np.float32), np.full(ripe.shape, np.nan, np.float32)
    families = np.full(len(features), BENIGN, np.int8)
    turns = np.zeros(ripe.shape, np.int8) if policy else None
    if (judged := ripe.any(axis=1)).any():
        began = perf_counter()
        gate[judged] = model.score(GATE, features[judged])
        seconds[GATE] = perf_counter() - began
    verdicts = Verdicts(gate, gate.copy(), scores, families, seconds, turns)
    flagged = np.flatnonzero(gate >= model.manifest.stages[GATE].threshold)
    if len(flagged):
        passage = Passage(model, features[flagged], ripe[flagged], seconds)
        passage.run(policy, feedback or Feedback())
        scores[flagged] = passage.scores
        if len(left := flagged[~passage.claims.any(axis=1)]):
            verdicts.suspicion[left] = model.landmarks.suspicion(gate[left], features[left])
        families[flagged] = decide(model, verdicts.suspicion[flagged], passage.scores)
        if len(unknown := np.flatnonzero(families == _UNKNOWN)):
            families[unknown[~may_be_strange(features[unknown])]] = BENIGN
        if turns is not None:
            turns[flagged] = passage.turns
        _suppress(model, features, verdicts)
    return verdicts


class Passage:
    """Flagged windows on their way through the detectors."""

    def __init__(
        self, model: Model, features: Matrix, ripe: Mask, seconds: dict[str, float]
    ) -> None:
        self._model, self._features, self._ripe, self._seconds = model, features, ripe, seconds
        self._thresholds = thresholds_of(model)
        self.scores = np.full(ripe.shape, np.nan, np.float32)
        self.claims = np.zeros(ripe.shape, np.float32)  # the scores that reach their threshold
        self.turns = np.zeros(ripe.shape, np.int8)
        self._taken = np.zeros(len(ripe), np.int8)

    def run(self, policy: PathPolicy | None, feedback: Feedback) -> None:
        if policy is None:
            self.complete(np.ones(len(self._ripe), bool))
            feedback.note_claims(self.claims)
        else:
            began, spent = perf_counter(), sum(self._seconds.values())
            rows = select(self._features, policy.columns)
            policy.walk(rows, feedback.conditions(), self._ripe, self.ask)
            self._audit(feedback)
            in_detectors = sum(self._seconds.values()) - spent
            self._seconds[PATH_POLICY] = perf_counter() - began - in_detectors
        feedback.note_costs(np.count_nonzero(self.turns, axis=0), self._seconds)

    def ask(self, detector: int, rows: Rows) -> Matrix:
        name, began = DETECTED_FAMILIES[detector].value, perf_counter()
        self.scores[rows, detector] = scores = self._model.score(name, self._features[rows])
        self._seconds[name] = self._seconds.get(name, 0) + perf_counter() - began
        self.claims[rows, detector] = claims = scores * (scores >= self._thresholds[detector])
        self._taken[rows] += 1
        self.turns[rows, detector] = self._taken[rows]
        return claims  # type: ignore[no-any-return]

    def complete(self, chosen: Mask) -> None:
        """Take these windows through the rest of the chain."""
        waiting = self._ripe & (self.turns == 0) & chosen[:, None]
        for detector in np.flatnonzero(waiting.any(axis=0)).tolist():
            self.ask(detector, np.flatnonzero(waiting[:, detector]))

    def _audit(self, feedback: Feedback) -> None:
        # A window's own numbers draw the lot, so that batching changes nothing.
        mixed = self._features.view(np.uint32).sum(axis=1, dtype=np.uint32) * np.uint32(2654435761)
        audited = (mixed < 2**32 // AUDIT_EVERY) | (not feedback.path_is_sound)
        if audited.any():
            named = self.claims[audited].argmax(axis=1)
            self.complete(audited)
            feedback.note_claims(self.claims[audited])
            feedback.note_audit(named != self.claims[audited].argmax(axis=1))


def thresholds_of(model: Model) -> Matrix:
    stages = model.manifest.stages
    return np.array([stages[family].threshold for family in DETECTED_FAMILIES], np.float32)


def decide(model: Model, suspicion: Matrix, scores: Matrix) -> NDArray[np.int8]:
    """The surest detector over its threshold.

    Failing that, a window under heavy suspicion goes to the detector that leans most towards it.
    If none does it is `unknown`, for which the suspicion must be three times as sure.
    """
    sure = suspicion > model.manifest.unknown_threshold
    claims = np.where(scores >= thresholds_of(model), 1 + scores.astype(float), 0)
    claims = np.maximum(claims, np.where(sure[:, None] & (scores >= _LEANING), scores, 0))
    certain = 1 - suspicion < (1 - model.manifest.unknown_threshold) / 3
    unclaimed = np.where(certain, _UNKNOWN, BENIGN)
    return np.where(claims.any(axis=1), claims.argmax(axis=1), unclaimed).astype(np.int8)


def alert_rows(features: Matrix, verdicts: Verdicts, columns: tuple[str, ...]) -> Matrix:
    """What the verdict policy sees of each hostile window: its columns, family and two scores."""
    rows = np.flatnonzero(verdicts.families != BENIGN)
    judged = (verdicts.families[rows], verdicts.confidence(rows), verdicts.gate[rows])
    return np.column_stack((select(features[rows], columns), *judged)).astype(np.float32)


def _suppress(model: Model, features: Matrix, verdicts: Verdicts) -> None:
    hostile = np.flatnonzero(verdicts.families != BENIGN)
    if VERDICTS in model.scorers and len(hostile):
        began = perf_counter()
        rows = alert_rows(features, verdicts, model.manifest.verdict_columns)
        for at in range(0, len(rows), _ALERTS_AT_ONCE):
            part = slice(at, at + _ALERTS_AT_ONCE)
            suppressed = model.scorers[VERDICTS](rows[part])[:, -1] > 0.5
            verdicts.families[hostile[part][suppressed]] = BENIGN
        verdicts.seconds[VERDICT_POLICY] = perf_counter() - began
