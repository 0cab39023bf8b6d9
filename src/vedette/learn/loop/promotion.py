"""Whether a new model may be used: it is compared with version 0, so losses cannot add up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.detect.chain import BENIGN, judge
from vedette.detect.model import Model
from vedette.knowledge.lessons import Lesson
from vedette.learn.loop.traffic import Traffic
from vedette.records.recordings import TRUTHS
from vedette.records.verdicts import Ruling
from vedette.records.wording import counted

PLAIN = 0.95  # an attack is plain if version 0 is this sure of one of its windows


@dataclass(frozen=True)
class Assessment:
    objection: str  # empty if it passed
    scores: dict[str, float]
    lost: NDArray[np.bool_]  # the reference windows of the attacks that it lost


def assess(
    base: Model, candidate: Model, reference: Traffic, lessons: Sequence[Lesson], tolerated: float
) -> Assessment:
    """A recording counts as found, or as alerting, if any one of its windows is called hostile."""
    features, hostile = reference.examples.features, reference.families >= 0
    before, after = judge(base, features), judge(candidate, features)
    attacks, harmless = reference.any_of(hostile), ~reference.any_of(reference.examples.truth > 0)
    called = [verdicts.families != BENIGN for verdicts in (before, after)]
    found_before, found = (reference.any_of(rows & hostile) for rows in called)
    alerting_before, alerting = (reference.any_of(rows) & harmless for rows in called)
    sure = np.nan_to_num(before.scores).max(axis=1) >= PLAIN
    plain, lost = reference.any_of(called[0] & hostile & sure), found_before & ~found
    lost_rows = lost[reference.recordings] & hostile & called[0]
    noisier = int(alerting.sum() - alerting_before.sum())

    objections = []
    if (lost & plain).any() or lost.sum() > tolerated * attacks.sum():
        pairs = zip(
            reference.recordings[lost_rows], reference.examples.truth[lost_rows], strict=True
        )
        kinds = Counter(TRUTHS[truth] for truth in dict(pairs).values())
        named = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(4))
        objections.append(f"it loses {counted(int(lost.sum()), 'attack')} ({named})")
    if noisier > max(tolerated * harmless.sum(), tolerated > 0):
        objections.append(f"it alerts on {counted(noisier, 'more harmless recording')}")
    for lesson in lessons:
        if lesson.verdict.ruling is Ruling.TRUE and alerts(base, lesson) > alerts(
            candidate, lesson
        ):
            objections.append(f"it loses the attack that verdict {lesson.verdict.key} confirmed")
    right = found.sum() + harmless.sum() - alerting.sum()
    counts = {"attacks": attacks, "found": found, "harmless": harmless, "alerting": alerting}
    counts |= {"found_before": found_before, "alerting_before": alerting_before}
    scores: dict[str, float] = {name: int(rows.sum()) for name, rows in counts.items()}
    scores["accuracy"] = round(float(right / (attacks.sum() + harmless.sum())), 5)
    return Assessment("; ".join(objections), scores, lost_rows)


def alerts(model: Model, lesson: Lesson) -> bool:
    return bool((judge(model, lesson.features).families != BENIGN).any())
