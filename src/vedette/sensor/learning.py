"""A sensor's side of learning: it obeys silences, runs the promoted model and keeps its record.

It learns nothing itself. Whoever gives a verdict or promotes a model writes to the knowledge base,
and the sensor looks there twice a second.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from vedette.detect.feedback import Feedback
from vedette.detect.model import VERDICTS, Model, load_model
from vedette.detect.silencing import Silencer
from vedette.errors import VedetteError, explain, noting
from vedette.knowledge import detectors, silences
from vedette.knowledge.database import Database, UnavailableError
from vedette.knowledge.lessons import gather_lessons
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.knowledge.versions import Version, active_version, version_folder
from vedette.records.health import Fault
from vedette.records.times import SECOND
from vedette.records.verdicts import Match
from vedette.sensor.pipeline import Pipeline

if TYPE_CHECKING:
    from vedette.sensor.live import Sensor

_LOOK_EVERY = 0.5  # seconds
_RECORD_EVERY = 30 * SECOND

log = logging.getLogger(__name__)


def fingerprint(model: Model) -> str:
    manifest = model.manifest
    thresholds = [stage.threshold for stage in manifest.stages.values()]
    facts = (sorted(manifest.files.items()), thresholds, manifest.unknown_threshold)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def load_version(folder: StateFolder, version: Version, base: Model) -> Model:
    """With every graph open. A version with no `base` of its own serves on top of any."""
    if version.base and version.base != fingerprint(base):
        raise VedetteError("it was learned on top of another model; run `vedette learn` again")
    model = load_model(version_folder(folder, version.number))
    widths = {name: len(stage.columns) for name, stage in model.manifest.stages.items()}
    widths[VERDICTS] = len(model.manifest.verdict_columns) + 3
    for name, scorer in model.scorers.items():
        scorer(np.zeros((1, widths[name]), np.float32))
    return replace(model, name=f"version {version.number}")


def recorded_feedback(database: Database, origin: Origin) -> Feedback:
    with database.transaction() as connection:
        feedback = Feedback(detectors.find_records(connection, origin))
        feedback.trust = detectors.operator_trust(connection, origin, time.time_ns())
    return feedback


class Follower:
    """Keeps a pipeline in step with the knowledge base. `silencer.sift` is its filter."""

    def __init__(
        self,
        pipeline: Pipeline,
        database: Database,
        folder: StateFolder,
        origin: Origin,
        clock: Callable[[], int],
    ) -> None:
        self.silencer = Silencer(clock)
        self._pipeline, self._base = pipeline, pipeline.model
        self._database, self._folder, self._origin, self._clock = database, folder, origin, clock
        self._silences: set[int] = set()
        self._dismissed: frozenset[str] = frozenset()
        self._version: Version | None = None
        self._troubles: dict[str, str] = {}
        self._unsaved: dict[tuple[int, str], Match] = {}
        self._recorded = clock()

    def faults(self) -> list[Fault]:
        return [Fault("learning", job, text) for job, text in self._troubles.copy().items()]

    def begin(self) -> None:
        """Call it before the first packet. A database that is away is tried again later."""
        with suppress(UnavailableError):
            self._pipeline.feedback = recorded_feedback(self._database, self._origin)
            if model := self._look():
                self._pipeline.model = model

    def run(self, sensor: "Sensor", stopping: threading.Event) -> None:
        while not stopping.wait(_LOOK_EVERY):
            with noting(self._troubles, "silences"):
                if model := self._look():
                    sensor.swap_model(model)
                sensor.dismiss(self._dismissed)
                self.save_matches()
            if abs(self._clock() - self._recorded) >= _RECORD_EVERY:
                with noting(self._troubles, "records"):
                    self.save_records()
        with noting(self._troubles, "records"):
            self.save_matches()
            self.save_records()

    def save_matches(self) -> None:
        matches, breaches = self.silencer.matches, list(self.silencer.breaches)
        for match in (matches.popleft() for _ in range(len(matches))):
            self._unsaved[match.silence, match.incident] = match
        if not (self._unsaved or breaches):
            return
        with self._database.transaction(write=True) as connection:
            silences.record_matches(connection, self._origin, self._unsaved.values(), self._clock())
            for breach in breaches:
                silences.end_silence(connection, breach.silence, "broken", breach.reason)
        self._unsaved.clear()
        for breach in breaches:
            self.silencer.breaches.popleft()
            log.warning("silence %d is broken %s", breach.silence, breach.reason)

    def save_records(self) -> None:
        """With the windows behind new verdicts, before those expire."""
        now = self._recorded = self._clock()
        feedback = self._pipeline.feedback
        with self._database.transaction(write=True) as connection:
            detectors.keep_records(connection, self._origin, feedback.records, now)
            feedback.trust = detectors.operator_trust(connection, self._origin, now)
        gather_lessons(self._database, self._folder, self._origin, now)

    def _look(self) -> Model | None:
        """Take up the silences, and give the model to use if that has changed."""
        site, now = self._origin.site, self._clock()
        with self._database.transaction() as connection:
            if (keys := silences.active_silence_keys(connection, site, now)) != self._silences:
                active = silences.find_silences(connection, site=site, active_at=now)
                self.silencer.replace(active)
                self._dismissed = frozenset(silence.incident for silence in active)
                self._silences = keys
            version = active_version(connection, self._origin)
        if version == self._version:
            return None
        self._version, model = version, self._base
        self._troubles.pop("model", None)
        if version:
            try:
                model = load_version(self._folder, version, self._base)
            except (OSError, VedetteError) as error:
                why = explain(error)
                self._troubles["model"] = f"version 0 is in use, not {version.number}: {why}"
                return model
        log.info("using model version %d", version.number if version else 0)
        return model
