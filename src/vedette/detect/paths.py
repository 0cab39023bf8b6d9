"""The path policy: which detector a flagged window meets next, or whether it may leave.

Graph attention places a window among reference windows. From that, each detector's recent accuracy
and cost, and the claims so far, a Q-network values every next step. The firewall is a choice only
once a detector has claimed the window, so no path clears what the full chain would not: at worst
it misses a surer claim by another family.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from vedette.config.detection import DetectionSettings
from vedette.detect.folder import Manifest, load_graph, read_file, read_manifest
from vedette.errors import VedetteError
from vedette.features.behaviour.catalogue import COLUMNS, Matrix
from vedette.records.taxonomy import DETECTED_FAMILIES

DEFAULT_POLICY = Path(__file__).with_name("default-path")
ATTENTION, VALUES = "attention.onnx", "values.onnx"
FIREWALL = len(DETECTED_FAMILIES)  # the action that ends a path

Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.intp]
Ask: TypeAlias = Callable[[int, Rows], Matrix]
"""Runs one detector on some windows, and gives its claim on each: a score, or 0 for none."""


class PathManifest(Manifest):
    kind: str = "path"
    columns: tuple[str, ...]
    detectors: tuple[str, ...]
    seed: int = 0
    scores: dict[str, Any] = Field({})


@dataclass(frozen=True)
class PathPolicy:
    columns: tuple[str, ...]
    embed: Callable[[Matrix], Matrix]  # from its own columns
    values: Callable[[Matrix], Matrix]  # from an embedding and a situation, to each action's value

    def walk(self, rows: Matrix, conditions: Matrix, ripe: Mask, ask: Ask) -> None:
        """Lead each window from detector to detector. `rows` holds the policy's own columns."""
        waiting, claims = ripe.copy(), np.zeros(ripe.shape, np.float32)
        choosing = np.count_nonzero(ripe, axis=1) > 1
        embedding, place = self.embed(rows[choosing]), np.cumsum(choosing) - 1
        walking = np.flatnonzero(ripe.any(axis=1))
        while len(walking):
            allowed = allowed_actions(waiting[walking], claims[walking])
            actions = allowed.argmax(axis=1)
            if (free := np.count_nonzero(allowed, axis=1) > 1).any():
                at = walking[free]
                state = [embedding[place[at]], situation(conditions, waiting[at], claims[at])]
                values = self.values(np.concatenate(state, axis=1))
                actions[free] = np.where(allowed[free], np.nan_to_num(values), -np.inf).argmax(1)
            for detector in np.flatnonzero(np.bincount(actions)[:FIREWALL]).tolist():
                at = walking[actions == detector]
                claims[at, detector], waiting[at, detector] = ask(detector, at), False
            walking = walking[(actions != FIREWALL) & waiting[walking].any(axis=1)]


def allowed_actions(waiting: Mask, claims: Matrix) -> Mask:
    return np.column_stack([waiting, claims.any(axis=1) | ~waiting.any(axis=1)])


def situation(conditions: Matrix, waiting: Mask, claims: Matrix) -> Matrix:
    """Four numbers for each detector. `conditions` is one row, or one for each window."""
    parts = np.empty((len(waiting), 4, FIREWALL), np.float32)
    parts[:, 0], parts[:, 1] = waiting, np.log(1.00001 - claims) / -6  # the nines of a claim
    parts[:, 2], parts[:, 3] = conditions[..., :FIREWALL], np.log(conditions[..., FIREWALL:]) / 2
    return parts.reshape(len(waiting), -1)


def chosen_policy(settings: DetectionSettings) -> PathPolicy | None:
    """None stands for the full chain."""
    if settings.path == "full":
        return None
    if settings.path_policy:
        return load_policy(settings.path_policy)
    fits = DEFAULT_POLICY.is_dir() and not _misfit(read_manifest(DEFAULT_POLICY, PathManifest))
    return load_policy(DEFAULT_POLICY) if fits else None


def load_policy(folder: Path) -> PathPolicy:
    manifest = read_manifest(folder, PathManifest)
    if misfit := _misfit(manifest):
        raise VedetteError(f"{folder} {misfit}: run `vedette learn-path` again")
    attention, values = (read_file(folder, manifest, name) for name in (ATTENTION, VALUES))
    return policy_of(manifest.columns, attention, values, str(folder))


def policy_of(columns: tuple[str, ...], attention: bytes, values: bytes, name: str) -> PathPolicy:
    def runner(graph: bytes) -> Callable[[Matrix], Matrix]:
        session = load_graph(graph, name)
        width = session.get_outputs()[0].shape[1]
        nothing = np.empty((0, width if isinstance(width, int) else 0), np.float32)
        return lambda rows: session.run(None, {"features": rows})[0] if len(rows) else nothing

    return PathPolicy(columns, runner(attention), runner(values))


def _misfit(manifest: PathManifest) -> str:
    if strange := {*manifest.columns} - {*COLUMNS}:
        return f"uses {min(strange)!r}, which this release does not have"
    return "" if manifest.detectors == DETECTED_FAMILIES else "was made for other detectors"
