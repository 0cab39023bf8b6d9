"""The model that judges windows: a gate, a detector for each family, and their subtypes."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from vedette.detect.folder import Manifest, load_graph, read_file, read_manifest
from vedette.errors import VedetteError
from vedette.features.behaviour.catalogue import COLUMNS
from vedette.records.taxonomy import DETECTED_FAMILIES, SUBTYPES, Family

DEFAULT_MODEL = Path(__file__).with_name("default")
GATE = "gate"
NORMAL = "normal.npy"
VERDICTS = "verdicts"  # the verdict policy, in a model that has learned from its operator

Matrix: TypeAlias = NDArray[np.float32]
Scorer: TypeAlias = Callable[[Matrix], Matrix]
"""From a stage's own columns to a probability for each class. The last of two is "hostile"."""

_Probability = Annotated[float, Field(ge=0, le=1)]
_POSITION = {name: position for position, name in enumerate(COLUMNS)}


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
    unknown_threshold: _Probability  # of the gate, for windows that no detector claims
    verdict_columns: tuple[str, ...] = ()  # without any, every alert is kept
    seed: int = 0
    simulated: dict[str, int] = Field({})  # recordings of each scenario, with seeds from 0
    sources: dict[str, str] = Field({})  # real traffic that it learned from, and on what terms
    scores: dict[str, Any] = Field({})


@dataclass(frozen=True)
class Model:
    manifest: DetectorManifest
    scorers: Mapping[str, Scorer]
    normal: Matrix  # by window kind: the 5th, 50th and 95th percentile of each harmless column
    name: str = "default"

    def score(self, stage: str, features: Matrix) -> Matrix:
        """The probability that each row of `COLUMNS` is hostile."""
        return self._run(stage, features)[:, -1]

    def subtypes(self, family: Family, features: Matrix) -> list[str]:
        if family is Family.UNKNOWN:
            return [family.value] * len(features)
        stage = subtype_stage(family)
        classes = self.manifest.stages[stage].classes
        return [classes[best] for best in self._run(stage, features).argmax(axis=1).tolist()]

    def _run(self, stage: str, features: Matrix) -> Matrix:
        return self.scorers[stage](select(features, self.manifest.stages[stage].columns))


def select(features: Matrix, columns: tuple[str, ...]) -> Matrix:
    return features.take([_POSITION[name] for name in columns], axis=1)


def load_model(folder: Path | None = None) -> Model:
    """Open a model folder, or the model that ships. Every file is checked now, and run later."""
    path = folder or DEFAULT_MODEL
    manifest = read_manifest(path, DetectorManifest)
    scorers = {}
    for name in (GATE, *DETECTED_FAMILIES, *map(subtype_stage, DETECTED_FAMILIES)):
        if name not in manifest.stages:
            raise VedetteError(f"{path} is damaged: it has no stage {name!r}")
        stage = manifest.stages[name]
        strange = {*stage.columns} - {*COLUMNS} or {*stage.classes} - {*SUBTYPES}
        if strange:
            raise VedetteError(f"{path} uses {min(strange)!r}, which this release does not have")
        graph = f"{name}.onnx"
        scorers[name] = graph_scorer(read_file(path, manifest, graph), str(path / graph))
    if manifest.verdict_columns:
        if strange := {*manifest.verdict_columns} - {*COLUMNS}:
            raise VedetteError(f"{path} uses {min(strange)!r}, which this release does not have")
        graph = f"{VERDICTS}.onnx"
        scorers[VERDICTS] = graph_scorer(read_file(path, manifest, graph), str(path / graph))
    # Stored by name, so that a release with more columns still opens it.
    stored = np.load(io.BytesIO(read_file(path, manifest, NORMAL)), allow_pickle=False)
    normal = np.zeros((*stored.shape, len(COLUMNS)), np.float32)
    for name in _POSITION.keys() & stored.dtype.names:
        normal[..., _POSITION[name]] = stored[name]
    return Model(manifest, scorers, normal, str(folder) if folder else "default")


def graph_scorer(graph: bytes, name: str) -> Scorer:
    # Most captures are harmless and need the gate alone, so graphs open on first use.
    session = cache(lambda: load_graph(graph, name))
    return lambda rows: session().run(["probabilities"], {"features": rows})[0]
