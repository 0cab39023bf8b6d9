"""Ensembles as model folders: ONNX graphs to run, and LightGBM's text to train further."""

import io
import lzma
import re
from collections.abc import Iterable
from pathlib import Path
from timeit import timeit
from typing import Any

import lightgbm
import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType

from vedette.detect.folder import read_file, write_folder
from vedette.detect.model import DEFAULT_MODEL, LANDMARKS, NORMAL, Model, Stage, graph_scorer
from vedette.features.behaviour.catalogue import COLUMNS, select
from vedette.learn.captures.boosting import Ensemble
from vedette.records.packets import Table

_TIMED_ROWS = 50  # copies of each normal window


def save(ensemble: Ensemble, folder: Path, *, force: bool, **facts: Any) -> None:
    """`facts` are further fields of the manifest."""
    landmarks, stages = ensemble.landmarks, {}
    files = {
        NORMAL: _table(ensemble.normal, COLUMNS),
        LANDMARKS: _table(landmarks.places, landmarks.ceilings),
    }
    for name, stage in ensemble.stages.items():
        files |= stage_files(name, ensemble.boosters[name], stage)
        graph = files[f"{name}.onnx"]
        stages[name] = stage.model_copy(update={"microseconds": _cost(ensemble, stage, graph)})
    manifest = ensemble.manifest(**facts).model_copy(update={"stages": stages})
    write_folder(folder, manifest, files, force=force)


def load(model: Model, folder: Path | None) -> Ensemble:
    """The trees of a model that was opened from this folder."""
    manifest, boosters = model.manifest, {}
    for name in manifest.stages:
        packed = read_file(folder or DEFAULT_MODEL, manifest, f"{name}.trees.xz")
        boosters[name] = lightgbm.Booster(model_str=lzma.decompress(packed).decode())
    threshold = manifest.unknown_threshold
    return Ensemble(boosters, manifest.stages, threshold, model.normal, model.landmarks)


def _table(values: Table, columns: Iterable[str]) -> bytes:
    file = io.BytesIO()
    np.save(file, unstructured_to_structured(values, names=list(columns)))
    return file.getvalue()


def stage_files(name: str, booster: lightgbm.Booster, stage: Stage) -> dict[str, bytes]:
    trees = lzma.compress(booster.model_to_string().encode())
    return {f"{name}.onnx": _graph(name, booster, stage), f"{name}.trees.xz": trees}


def _graph(name: str, booster: lightgbm.Booster, stage: Stage) -> bytes:
    inputs = [("features", FloatTensorType([None, len(stage.columns)]))]
    text = re.sub(r"(?m)^tree_sizes=.*\n", "", booster.model_to_string())
    text = re.sub(r"(?m)(?<=^threshold=).+", _rounded_down, text)
    graph = convert_lightgbm(lightgbm.Booster(model_str=text), name, inputs, zipmap=False)
    return bytes(graph.SerializeToString())


def _rounded_down(thresholds: re.Match[str]) -> str:
    """ONNX has 32-bit thresholds. One rounded up would land on the value that it keeps apart."""
    exact = np.array(thresholds[0].split(), float)
    near = exact.astype(np.float32)
    below = np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)
    return " ".join(map(repr, below.tolist()))


def _cost(ensemble: Ensemble, stage: Stage, graph: bytes) -> float:
    windows = np.tile(np.concatenate(ensemble.normal), (_TIMED_ROWS, 1))
    scorer, rows = graph_scorer(graph, "a new graph"), select(windows, stage.columns)
    scorer(rows)
    return round(timeit(lambda: scorer(rows), number=3) / 3 / len(rows) * 1e6, 2)
