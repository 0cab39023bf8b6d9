"""The model that judges windows: a gate, a detector for each family, and their subtypes."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from vedette.detect.folder import Manifest, load_graph, read_file, read_manifest
from vedette.detect.novelty import Landmarks
from vedette.errors import VedetteError
from vedette.features.behaviour.catalogue import COLUMNS, POSITION, Matrix, select
from vedette.records.packets import Table
from vedette.records.taxonomy import DETECTED_FAMILIES, SUBTYPES, Family

DEFAULT_MODEL = Path(__file__).with_name("default")
GATE = "gate"
NORMAL, LANDMARKS = "normal.npy", "landmarks.npy"
VERDICTS = "verdicts"  # the verdict policy, in a model that has learned from its operator

Scorer: TypeAlias = Callable[[Matrix], Matrix]
"""From a stage's own columns to a probability for each class. The last of two is "hostile"."""

_Probability = Annotated[float, Field(ge=0, le=1)]


def subtype_stage(family: Family) -> str:
    return f"{family}.subtype"


class Stage(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    columns: tuple[str, ...]
    threshold: _Probability = 0.5
    classes: tuple[str, ...] = ()  # subtype stages only
    microseconds: float = 0  # for one window, on the machine that trained it


class DetectorManifest(Manifest):
    kind: str = "detector"
    stages: dict[str, Stage]
    unknown_threshold: _Probability  # of suspicion, for windows that no detector claims
    ceilings: dict[str, Annotated[float, Field(ge=1)]]  # of the landmarks' columns
    verdict_columns: tuple[str, ...] = ()  # without any, every alert is kept
    seed: int = 0
    simulated: dict[str, int] = Field({})  # recordings of each scenario, with seeds from 0
    sources: dict[str, str] = Field({})  # real traffic that it learned from, and on what terms


@dataclass(frozen=True)
class Model:
    manifest: DetectorManifest
    scorers: Mapping[str, Scorer]
    normal: Matrix  # by window kind: the 5th, 50th and 95th percentile of each harmless column
    landmarks: Landmarks
    name: str = "default"

    def score(self, stage: str, features: Matrix) -> Matrix:
        """The probability that each row of `COLUMNS` is hostile."""
        return self._run(stage, features)[:, -1]

    def subtypes(self, family: Family, features: Matrix) -> list[str]:
        if family is Family.UNKNOWN:
            return [family.value] * len(features)
        stage = subtype_stage(family)
        classes = self.manifest.stages[stage].classes
        scores = self._run(stage, features)
        if scores.shape[1] != len(classes):
            raise VedetteError(f"{self.name} is damaged: {stage} has the wrong classes")
        return [classes[best] for best in scores.argmax(axis=1).tolist()]

    def _run(self, stage: str, features: Matrix) -> Matrix:
        return self.scorers[stage](select(features, self.manifest.stages[stage].columns))


def load_model(folder: Path | None = None) -> Model:
    """Open a model folder, or the model that ships. Every file is checked now, and run later."""
    path = folder or DEFAULT_MODEL
    manifest = read_manifest(path, DetectorManifest)
    scorers = {}
    for name in (GATE, *DETECTED_FAMILIES, *map(subtype_stage, DETECTED_FAMILIES)):
        if name not in manifest.stages:
            raise VedetteError(f"{path} is damaged: it has no stage {name!r}")
        stage = manifest.stages[name]
        _refuse_strange(path, {*stage.columns} - {*COLUMNS} or {*stage.classes} - {*SUBTYPES})
        graph = f"{name}.onnx"
        scorers[name] = graph_scorer(read_file(path, manifest, graph), str(path / graph))
    _refuse_strange(path, {*manifest.verdict_columns, *manifest.ceilings} - {*COLUMNS})
    if manifest.verdict_columns:
        graph = f"{VERDICTS}.onnx"
        scorers[VERDICTS] = graph_scorer(read_file(path, manifest, graph), str(path / graph))
    stored, places = (_read_table(path, manifest, name) for name in (NORMAL, LANDMARKS))
    normal = np.zeros((*stored.shape, len(COLUMNS)), np.float32)
    for name in POSITION.keys() & (stored.dtype.names or ()):
        normal[..., POSITION[name]] = stored[name]
    if places.dtype.names != tuple(manifest.ceilings):
        raise VedetteError(f"{path} is damaged: its ceilings are not those of {LANDMARKS}")
    rows = np.column_stack([places[name] for name in manifest.ceilings])
    landmarks = Landmarks(manifest.ceilings, rows)
    return Model(manifest, scorers, normal, landmarks, str(folder) if folder else "default")


def _read_table(folder: Path, manifest: Manifest, name: str) -> Table:
    """Its columns have names, so that a release with more of them still opens it."""
    table: Table = np.load(io.BytesIO(read_file(folder, manifest, name)), allow_pickle=False)
    return table


def _refuse_strange(folder: Path, names: set[str]) -> None:
    if names:
        raise VedetteError(f"{folder} uses {min(names)!r}, which this release does not have")


def graph_scorer(graph: bytes, name: str) -> Scorer:
    # Most captures are harmless and need the gate alone, so graphs open on first use.
    session = cache(lambda: load_graph(graph, name))

    def score(rows: Matrix) -> Matrix:
        if session().get_inputs()[0].shape[1:] != [rows.shape[1]]:
            raise VedetteError(f"{name} does not take the columns that its manifest gives it")
        scores: Matrix = session().run(["probabilities"], {"features": rows})[0]
        return scores

    return score
