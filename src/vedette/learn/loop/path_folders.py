"""Making a path policy for a model, as a folder that a sensor can load."""

from pathlib import Path

import numpy as np

from vedette.detect.chain import judge
from vedette.detect.feedback import Feedback
from vedette.detect.folder import write_folder
from vedette.detect.model import Model
from vedette.detect.paths import ATTENTION, VALUES, PathManifest
from vedette.features.behaviour.catalogue import Matrix
from vedette.learn import progress
from vedette.learn.loop.path_policy import Flagged, PathSettings, train_path
from vedette.learn.loop.traffic import Use, simulated
from vedette.records.detectors import Record
from vedette.records.taxonomy import DETECTED_FAMILIES

SIZE = 10  # simulated recordings of the plainest scenario


def expected_conditions(model: Model) -> Matrix:
    """Before any sensor has run: every detector is right, and costs what its manifest says."""
    stages = model.manifest.stages
    return Feedback({f: Record(1, stages[f].microseconds) for f in DETECTED_FAMILIES}).conditions()


def make_policy(
    model: Model,
    feedback: Feedback | None,
    folder: Path,
    size: int | None,
    seed: int,
    *,
    force: bool,
) -> PathManifest:
    size = size or SIZE
    flagged = Flagged.of(model, simulated(Use.REHEARSAL, size).examples.features)
    progress.begin("Training the path policy")
    conditions = feedback.conditions() if feedback else expected_conditions(model)
    trained = train_path(flagged, conditions, PathSettings(), seed)
    unseen = Flagged.of(model, simulated(Use.REFERENCE, max(size // 4, 1)).examples.features)
    full, short = (judge(model, unseen.features, policy) for policy in (None, trained.policy()))
    counts = {
        "windows": len(unseen.features),
        "full_calls": np.isfinite(full.scores).sum(),
        "calls": np.isfinite(short.scores).sum(),
        "misnamed": np.count_nonzero(full.families != short.families),
    }
    manifest = PathManifest(
        columns=trained.columns,
        detectors=tuple(map(str, DETECTED_FAMILIES)),
        seed=seed,
        scores={name: int(count) for name, count in counts.items()},
    )
    files = {ATTENTION: trained.attention, VALUES: trained.values}
    return write_folder(folder, manifest, files, force=force)
