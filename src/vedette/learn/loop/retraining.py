"""Teaching the gate and the detectors the attacks that they missed or misnamed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vedette.detect.model import GATE, VERDICTS, Model, Stage, graph_scorer
from vedette.detect.ripeness import ripeness
from vedette.knowledge.graph import Edge
from vedette.knowledge.lessons import Lesson
from vedette.learn import progress
from vedette.learn.captures import folders
from vedette.learn.captures.boosting import boost, taught
from vedette.learn.captures.examples import IGNORED, STAGES, Examples
from vedette.learn.loop.feature_graph import select_features
from vedette.records.recordings import TRUTHS
from vedette.records.taxonomy import DETECTED_FAMILIES, Family

_WEIGHT = 40  # one verdict counts for about seven simulated recordings


@dataclass(frozen=True)
class Retrained:
    model: Model
    files: dict[str, bytes]  # those that differ from version 0's
    selected: dict[Family, tuple[str, ...]]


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


def retrain(
    base: Model,
    source: Path | None,
    lessons: Sequence[Lesson],
    rehearsal: Examples,
    edges: Sequence[Edge],
    *,
    families: Collection[Family] = (),
    afresh: Collection[Family] = (),
    seed: int = 0,
) -> Retrained:
    """Retrain the stages that the lessons correct, and the detectors of `families` besides.

    A detector keeps its trees, which hold what it learned from real traffic, and gains more on the
    selected features. One trained `afresh` has only those features and forgets the rest.
    """
    corrections = Examples.joined(examples_from(lesson) for lesson in lessons if corrects(lesson))
    names = [s for s in STAGES if s in {*families, *afresh} or len(taught(corrections, s))]
    scorers = {name: scorer for name, scorer in base.scorers.items() if name != VERDICTS}
    stages, selected = dict(base.manifest.stages), {}
    files: dict[str, bytes] = {}
    ensemble = folders.load(source) if names else None
    for name in names:
        assert ensemble is not None
        progress.begin(f"Retraining the {name} {'detector' * (name != GATE)}".rstrip())
        rows = taught(Examples.joined([corrections, rehearsal]), name)
        columns = only = stages[name].columns
        if name != GATE:
            only = selected[Family(name)] = select_features(Family(name), edges, rows, only, seed)
        if name in afresh:
            stages[name] = Stage(columns=only, threshold=stages[name].threshold)
            booster = boost(name, only, rows, seed)
        else:
            booster = boost(name, columns, rows, seed, ensemble.boosters[name], only=only)
        files |= folders.stage_files(name, booster, stages[name])
        scorers[name] = graph_scorer(files[f"{name}.onnx"], f"the new {name}")
    manifest = base.manifest.model_copy(update={"stages": stages, "verdict_columns": ()})
    return Retrained(replace(base, manifest=manifest, scorers=scorers), files, selected)
