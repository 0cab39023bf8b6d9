"""Verdicts that correct the detectors, as rows to train them on."""

import numpy as np

from vedette.detect.model import GATE
from vedette.detect.ripeness import ripeness
from vedette.knowledge.lessons import Lesson
from vedette.learn.captures.examples import IGNORED, STAGES, Examples
from vedette.records.recordings import TRUTHS
from vedette.records.taxonomy import DETECTED_FAMILIES

_WEIGHT = 40  # one verdict counts for about seven simulated recordings


def corrects(lesson: Lesson) -> bool:
    """Whether it says that an attack was missed, or was of another family."""
    verdict = lesson.verdict
    return verdict.family in DETECTED_FAMILIES and verdict.family != verdict.alerted


def examples_from(lesson: Lesson) -> Examples:
    """Only the windows that are ripe for its family, since no detector is asked about others."""
    family, alerted = lesson.verdict.family, lesson.verdict.alerted
    assert family is not None
    ripe = ripeness(lesson.features)
    own = ripe[:, STAGES.index(family)]
    targets = np.full((len(own), len(STAGES)), IGNORED, np.int8)
    targets[:, [STAGES.index(family), STAGES.index(GATE)]] = 1
    if alerted in DETECTED_FAMILIES and alerted != family:
        targets[ripe[:, STAGES.index(alerted)], STAGES.index(alerted)] = 0
    truth = np.full(len(own), TRUTHS.index(family), np.int8)
    examples = Examples(lesson.features, targets, truth, np.ones(len(own), np.float32))[own]
    return examples.weighted(_WEIGHT / max(len(examples), 1))
