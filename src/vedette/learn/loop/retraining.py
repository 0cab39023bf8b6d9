"""Teaching the gate and the detectors the attacks that they missed or misnamed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vedette.detect.model import GATE, VERDICTS, Model, Stage, graph_scorer
from vedette.knowledge.graph import Edge
from vedette.knowledge.lessons import Lesson
from vedette.learn import progress
from vedette.learn.captures import folders
from vedette.learn.captures.boosting import boost, taught
from vedette.learn.captures.examples import STAGES, Examples
from vedette.learn.loop.corrections import corrects, examples_from
from vedette.learn.loop.feature_graph import select_features
from vedette.records.taxonomy import Family


@dataclass(frozen=True)
class Retrained:
    model: Model
    files: dict[str, bytes]  # those that differ from version 0's
    selected: dict[Family, tuple[str, ...]]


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
    ensemble = folders.load(base, source) if names else None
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
