"""Thresholds for a budget of false alarms."""

from collections.abc import Sequence

import numpy as np

from vedette.detect.chain import judge
from vedette.detect.model import GATE, Model
from vedette.features.behaviour.catalogue import Matrix
from vedette.records.taxonomy import Family

BUDGET = 0.01  # the share of benign captures that may alert
_FLOORS = np.array([0.99 if family is Family.UNKNOWN else 0.7 for family in Family])
_MARGIN = 0.1  # of the way from the worst benign score to certainty


def peaks(model: Model, features: Matrix) -> Matrix:
    """The highest score that each family, and last suspicion, gives to a capture's windows."""
    verdicts = judge(model, features)
    # Even where a detector claims the window: under its new threshold it may not.
    flagged = verdicts.gate >= model.manifest.stages[GATE].threshold
    suspicion = model.landmarks.suspicion(verdicts.gate[flagged], features[flagged])
    scores = np.nan_to_num(np.column_stack([verdicts.scores[flagged], suspicion]))
    return scores.max(axis=0, initial=0)  # type: ignore[no-any-return]


def within_budget(benign: Sequence[Matrix], budget: float = BUDGET) -> dict[str, float]:
    """From the peaks of benign captures that the model was not fitted to.

    The budget goes to the captures that would push a detector's threshold highest.
    """
    table = np.array(benign, float).reshape(-1, len(Family))
    worst_first = np.argsort(-table[:, :-1].max(axis=1), kind="stable")
    highest = table[worst_first[int(budget * len(table)) :]].max(axis=0, initial=0)
    thresholds = np.maximum(highest + _MARGIN * (1 - highest), _FLOORS).round(6)
    return dict(zip(map(str, Family), thresholds.tolist(), strict=True))
