"""From a labelled table to a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vedette.errors import VedetteError
from vedette.learn import progress
from vedette.learn.boosting import BoostedDetector
from vedette.learn.choices import Method, Selection, Split
from vedette.learn.cleaning import RedundancyFilter, Resampled
from vedette.learn.diagnostics import feature_ranking, learning_curves
from vedette.learn.encoding import Matrix, encode, fit_columns, narrowed, row_hashes
from vedette.learn.export import to_graph, unwrapped
from vedette.learn.hierarchy import HierarchicalClassifier
from vedette.learn.methods import SELECTORS, make_classifier, make_detector
from vedette.learn.model import (
    AGENT,
    DETECTOR,
    FAMILY_NAMER,
    FINGERPRINTS,
    TableManifest,
    TableModel,
)
from vedette.learn.selection import CountSweep
from vedette.learn.splits import codes, random_split, representatives, subsample, time_split
from vedette.learn.tables import BENIGN, Table, listed, screen
from vedette.learn.thresholds import BudgetedClassifier
from vedette.records.wording import counted

MIN_ROWS = 5  # distinct ones, of attack and of benign
MIN_AGREEMENT = 0.999
_BROKEN_AGREEMENT = 0.98  # more than ties and rounding can explain
_CHECKED_ROWS = 5000
_RARE_ROWS = 200


@dataclass(frozen=True, slots=True)
class Recipe:
    # One method for every level; or the detector's, then the namer's; or one between them for
    # the family.
    methods: Sequence[Method] = (Method.AUTO,)
    selection: Selection | None = None  # by default none, except for EDT-PPO
    features: int | Literal["sweep"] = 32  # the most that a selection keeps
    false_alarms: float | None = None  # set the threshold at this rate on held-out rows
    keep: Sequence[str] = ()  # columns to spare from screening
    seed: int = 0
    # Drop each column that is more correlated than this with another. By default, only for EDT-PPO.
    correlation: float | None = None
    resample: bool = False  # cut the larger of benign and attack, and repeat rare attack types


def hold_back(table: Table, split: Split, recipe: Recipe) -> tuple[Table, Table]:
    """The training rows, and the test rows."""
    # Screened, or a row number under an innocent name would hide every duplicate.
    bare = screen(table, recipe.keep)
    by_time = split == Split.TIME
    training, test = time_split(bare) if by_time else random_split(bare, seed=recipe.seed)
    if not len(test):
        raise VedetteError(f"a split by {split} leaves no rows to test on")
    return table.take(training), table.take(test)


def train(table: Table, recipe: Recipe | None = None, split: Split | None = None) -> TableModel:
    """Learn from every labelled row. `split` records that `hold_back` gave this table."""
    recipe = recipe or Recipe()
    progress.begin("Preparing the table")
    table = table.labelled()
    _check_classes(table.subtypes, table.sources)
    table = screen(table, recipe.keep)
    hashes = row_hashes(table.features)
    kept = representatives(hashes, table.subtypes)
    labels = table.subtypes.gather(kept)
    _check_classes(labels, table.sources)
    # A type can vanish here, if each of its rows is outvoted by duplicates of another.
    subtypes, classes = sorted(labels.unique()), codes(labels)
    families = {name: family for name, family in table.families.items() if name in subtypes}
    notes, left_out = [*table.notes], {**table.left_out}
    if repeats := len(table) - len(kept):
        notes.append(f"Left {counted(repeats, 'duplicate row')} out of training.")

    columns = fit_columns(table.features)
    rows = encode(columns, table.features, kept)
    is_edt_ppo = recipe.methods[0] == Method.EDT_PPO
    if correlation := recipe.correlation or (RedundancyFilter.correlation if is_edt_ppo else None):
        cleaner = RedundancyFilter(correlation).fit(rows)
        columns, rows = narrowed(columns, cleaner.get_support()), cleaner.transform(rows)
        repeating = table.features.keys() - {column.name for column in columns}
        reason = f"correlated above {correlation:g} with another"
        left_out |= {name: reason for name in table.features if name in repeating}
    ranked_inputs = [name for column in columns for name in column.inputs]
    selection = recipe.selection or (Selection.ENTROPY_TREE if is_edt_ppo else Selection.NONE)
    selector = None
    if selection != Selection.NONE:
        selector = _fit_selector(rows, classes, selection, recipe)
        columns, rows = narrowed(columns, selector.get_support()), selector.transform(rows)
        notes.append(
            f"Selection by {selection} kept {rows.shape[1]} of {len(ranked_inputs)} inputs."
        )

    hierarchy = _hierarchy(recipe, families).fit(rows, classes)
    detector, attack = hierarchy.detector_, classes != subtypes.index(BENIGN)
    notes += _remarks(hierarchy)
    progress.begin("Saving")
    files, namers = _graphs(hierarchy, rows.shape[1])
    scores, ranked_by = feature_ranking(selector, selection, detector, rows, attack)
    manifest = TableManifest(
        methods=list(recipe.methods),
        selection=selection,
        seed=recipe.seed,
        dataset=table.layout.dataset,
        meter=table.layout.meter,
        sources=table.sources,
        rows=len(table),
        split=split,
        label=table.label,
        benign=table.benign,
        columns=columns,
        compared=table.kinds,
        left_out=left_out,
        threshold=getattr(detector, "threshold_", 0.5),
        subtypes=subtypes,
        families=families,
        namers=namers,
        held_out=getattr(detector, "held_out_", None),
        ranking=dict(sorted(zip(ranked_inputs, scores, strict=True), key=lambda pair: -pair[1])),
        ranked_by=ranked_by,
        curves=learning_curves(selector, detector, rows, attack, recipe.seed),
        notes=notes,
    )
    model = TableModel(manifest, {**files, FINGERPRINTS: hashes[kept].astype("<u8").tobytes()})
    sample = subsample(classes, _CHECKED_ROWS)
    expected = np.array(subtypes)[hierarchy.predict(rows[sample])]
    return _checked(model, table.take(kept[sample]), expected)


def _check_classes(subtypes: pl.Series, sources: list[str]) -> None:
    benign = int((subtypes == BENIGN).sum())
    if not benign:
        raise VedetteError(
            f"{listed(sources, 3)}: no training row is benign. The labels are "
            f"{listed(sorted(subtypes.unique()))}; name the benign one with --benign-label"
        )
    if min(benign, len(subtypes) - benign) < MIN_ROWS:
        raise VedetteError(
            f"{listed(sources, 3)}: training needs {MIN_ROWS} distinct benign rows and as many "
            f"attacks, and has {benign:,} and {len(subtypes) - benign:,}"
        )


def _fit_selector(rows: Matrix, classes: NDArray[Any], selection: Selection, recipe: Recipe) -> Any:
    progress.begin(f"Selecting features by {selection}")
    selector = SELECTORS[selection](random_state=recipe.seed)
    if recipe.features != "sweep":
        return selector.set_params(count=recipe.features).fit(rows, classes)
    judge = make_classifier(recipe.methods[0], recipe.seed)
    return CountSweep(selector, judge, random_state=recipe.seed).fit(rows, classes)


def _hierarchy(recipe: Recipe, families: dict[str, str]) -> HierarchicalClassifier:
    methods, seed = recipe.methods, recipe.seed
    detector = make_detector(methods[0], seed)
    namers = [make_classifier(method, seed) for method in methods[1:] or methods]
    if recipe.resample:
        detector = Resampled(detector, undersample=True, random_state=seed)
        namers = [Resampled(namer, min_rows=_RARE_ROWS, random_state=seed) for namer in namers]
    if recipe.false_alarms is not None and isinstance(detector, BoostedDetector):
        detector.set_params(false_alarms=recipe.false_alarms, spend=True)
    elif recipe.false_alarms is not None:
        detector = BudgetedClassifier(detector, recipe.false_alarms, seed)
    return HierarchicalClassifier(
        detector,
        namer=namers[-1],
        family_namer=namers[0] if len(namers) > 1 else None,
        families=dict(enumerate(families.values())),
        benign=list(families).index(BENIGN),
    )


def _remarks(hierarchy: HierarchicalClassifier) -> list[str]:
    detector, notes = hierarchy.detector_, []
    if getattr(detector, "blended_", False):
        notes.append("Blended rows were added, as they helped to find attack types held out.")
    detector = detector.estimator_ if isinstance(detector, BudgetedClassifier) else detector
    levels = [("detector", detector), ("family namer", hierarchy.family_namer_)]
    levels += [("namer", namer) for namer in hierarchy.namers_.values()]
    for level, estimator in levels:
        if isinstance(estimator, Resampled) and estimator.rows_used_ < estimator.rows_given_:
            used, given = estimator.rows_used_, estimator.rows_given_
            notes.append(f"The {level} learnt from a sample: {used:,} of {given:,} rows.")
    return notes


def _graphs(
    hierarchy: HierarchicalClassifier, width: int
) -> tuple[dict[str, bytes], dict[int, str | int]]:
    files = {DETECTOR: to_graph(hierarchy.detector_, width)}
    if hasattr(detector := unwrapped(hierarchy.detector_), "to_safetensors"):
        files[AGENT] = detector.to_safetensors()
    if len(hierarchy.namers_) > 1:
        files[FAMILY_NAMER] = to_graph(hierarchy.family_namer_, width)
    namers: dict[int, str | int] = {}
    for family, namer in hierarchy.namers_.items():
        if len(namer.classes_) == 1:
            namers[family] = int(namer.classes_[0])
        else:
            namers[family] = name = f"subtype-{family}.onnx"
            files[name] = to_graph(namer, width)
    return files, namers


def _checked(model: TableModel, sample: Table, expected: NDArray[Any]) -> TableModel:
    """Record how well the graphs agree with the estimators that they came from."""
    agreement = float((model.judge(sample)[1].fill_null(BENIGN).to_numpy() == expected).mean())
    if agreement < _BROKEN_AGREEMENT:
        raise VedetteError(
            f"the converted model gives the estimator's label for only {agreement:.2%} of rows, "
            "so it was not saved: try another --method"
        )
    notes = model.manifest.notes
    if agreement < MIN_AGREEMENT:
        notes = [*notes, f"The saved model gives the estimator's label for only {agreement:.2%}."]
    manifest = model.manifest.model_copy(update={"agreement": agreement, "notes": notes})
    return TableModel(manifest, model.files)
