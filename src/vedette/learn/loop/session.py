"""One round of learning for a state folder. It runs beside the sensor, never inside it."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from vedette.config.learning import LearningSettings, Tuning
from vedette.detect.folder import read_file, write_folder
from vedette.detect.model import DEFAULT_MODEL, VERDICTS, Model, load_model
from vedette.errors import VedetteError
from vedette.features.behaviour.catalogue import COLUMNS
from vedette.knowledge import versions
from vedette.knowledge.audit import Deed, record_deed
from vedette.knowledge.database import Database
from vedette.knowledge.graph import Edge, find_graph, keep_graph
from vedette.knowledge.lessons import Lesson, find_lessons, gather_lessons
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder, open_private
from vedette.knowledge.verdicts import find_verdicts
from vedette.knowledge.versions import Version
from vedette.learn.captures.examples import Examples
from vedette.learn.loop import traffic
from vedette.learn.loop.corrections import corrects, examples_from
from vedette.learn.loop.traffic import Traffic, Use
from vedette.records.recordings import TRUTHS
from vedette.records.taxonomy import Family
from vedette.records.verdicts import Ruling
from vedette.records.wording import counted
from vedette.sensor.learning import fingerprint


@dataclass(frozen=True)
class Request:
    source: Path | None = None  # version 0, unless it is the model that ships
    families: frozenset[Family] = frozenset()  # to retrain, besides those that verdicts correct
    afresh: bool = False
    tuning: Tuning = field(default_factory=Tuning)
    seed: int = 0
    actor: str = ""


@dataclass(frozen=True)
class Outcome:
    version: Version | None = None
    remark: str = ""  # why there is no new version
    set_aside: dict[int, str] = field(default_factory=dict)  # why, by the verdict's key
    selected: dict[Family, tuple[str, ...]] = field(default_factory=dict)


def learn(
    database: Database,
    folder: StateFolder,
    origin: Origin,
    settings: LearningSettings,
    request: Request,
) -> Outcome:
    with _only_learner(folder):
        lessons, set_aside = _lessons(database, folder, origin)
        with database.transaction() as connection:
            known = [version for _, version in versions.find_versions(connection, origin)]
        active = next((version for version in known if version.active), None)
        if published := _published(known, active):
            request = replace(request, source=versions.version_folder(folder, published))
        base = load_model(request.source)
        # A detector that was retrained on request stays so, until a rollback.
        asked: dict[str, bool] = active.scores.get("retrained", {}) if active else {}
        asked = asked | dict.fromkeys(sorted(map(str, request.families)), request.afresh)
        inputs = _digest(base, lessons, asked, settings, request)
        if same := next((v for v in known if v.scores.get("inputs") == inputs), None):
            shelved = not (same.active or same.objection)
            advice = f"; `vedette rollback {same.number}` returns to it" if shelved else ""
            return Outcome(None, f"Nothing is new since version {same.number}{advice}.", set_aside)
        if not (asked or any(corrects(one) or one.verdict.family is None for one in lessons)):
            return _nothing_learned(database, origin, active, published, set_aside)

        # The training libraries take seconds to load, and on a timer there is mostly nothing new.
        from vedette.learn.loop.retraining import retrain
        from vedette.learn.loop.teaching import Teacher

        rehearsal, reference = (
            _stored(folder, use, settings, base) for use in (Use.REHEARSAL, Use.REFERENCE)
        )
        retrained = retrain(
            *(base, request.source, lessons, rehearsal.examples),
            _keep_graph(database, rehearsal, lessons),
            families=[Family(name) for name in asked],
            afresh=[Family(name) for name, afresh in asked.items() if afresh],
            seed=request.seed,
        )
        teacher = Teacher(
            base, rehearsal, reference, settings.tolerated_loss, request.tuning, request.seed
        )
        candidate = teacher.teach(lessons, retrained.model)
        set_aside |= candidate.set_aside
        if not (candidate.graph or retrained.files):
            return _nothing_learned(database, origin, active, published, set_aside)

        kept = base.manifest.files.keys() - {f"{VERDICTS}.onnx"}
        files = {n: read_file(request.source or DEFAULT_MODEL, base.manifest, n) for n in kept}
        files |= retrained.files | (
            {f"{VERDICTS}.onnx": candidate.graph} if candidate.graph else {}
        )
        number = versions.next_number(folder, known)
        place = versions.version_folder(folder, number)
        write_folder(place, candidate.model.manifest, dict(sorted(files.items())), force=False)
        corrections = sum(corrects(one) and one.verdict.key not in set_aside for one in lessons)
        objection = candidate.assessment.objection
        version = Version(
            number=number,
            parent=active.number if active else 0,
            base="" if published else fingerprint(base),
            summary=_summary(len(candidate.learned), corrections, list(retrained.selected)),
            objection=objection,
            actor=request.actor,
            scores=candidate.assessment.scores
            | {"inputs": inputs, "retrained": asked, "ppo": candidate.diagnostics},
            active=not objection,
            stored=time.time_ns(),
        )
        with database.transaction(write=True) as connection:
            versions.record_version(connection, origin, version)
            deed = Deed(version.stored, request.actor, "command line", "learn", f"version {number}")
            record_deed(connection, deed)
    return Outcome(version, "", set_aside, retrained.selected)


def refresh_graph(
    database: Database,
    folder: StateFolder,
    origin: Origin,
    settings: LearningSettings,
    source: Path | None,
) -> list[Edge]:
    with _only_learner(folder):
        rehearsal = _stored(folder, Use.REHEARSAL, settings, load_model(source))
        return _keep_graph(database, rehearsal, _lessons(database, folder, origin)[0])


def _published(known: Sequence[Version], version: Version | None) -> int:
    """The model from a fleet's centre that this one descends from. It stands in for version 0."""
    by_number = {one.number: one for one in known}
    while version and "inputs" in version.scores:
        version = by_number.get(version.parent)
    return version.number if version else 0


def _lessons(
    database: Database, folder: StateFolder, origin: Origin
) -> tuple[list[Lesson], dict[int, str]]:
    """With the reason why any verdict has nothing to teach."""
    gather_lessons(database, folder, origin, time.time_ns())
    with database.transaction() as connection:
        lessons = find_lessons(connection, origin.site, COLUMNS)
        barren = {verdict.key for verdict in find_verdicts(connection, origin)}
    barren -= {lesson.verdict.key for lesson in lessons}
    set_aside = dict.fromkeys(barren, "none of its windows is stored")
    for lesson in lessons:
        if corrects(lesson) and not len(examples_from(lesson)):
            reason = f"it holds less evidence than {lesson.verdict.family} ever needs"
            set_aside[lesson.verdict.key] = reason
    return lessons, set_aside


def _keep_graph(database: Database, rehearsal: Traffic, lessons: Sequence[Lesson]) -> list[Edge]:
    """Confirmed attacks count towards their subtype, beside the simulated ones."""
    from vedette.learn.loop.feature_graph import derive_edges

    parts = [rehearsal.examples]
    for lesson in lessons:
        if lesson.verdict.ruling is Ruling.TRUE and lesson.verdict.family is not Family.UNKNOWN:
            parts.append(examples_from(lesson))
            if not corrects(lesson):
                parts[-1].truth[:] = TRUTHS.index(lesson.verdict.behaviour.subtypes[0])
    edges = derive_edges(Examples.joined(parts))
    with database.transaction(write=True) as connection:
        keep_graph(connection, edges)
        return find_graph(connection)


def _stored(folder: StateFolder, use: Use, settings: LearningSettings, base: Model) -> Traffic:
    place = folder.path / "reference"
    return traffic.stored(place, use, settings.reference_size, fingerprint(base))


def _digest(
    base: Model,
    lessons: Sequence[Lesson],
    asked: dict[str, bool],
    settings: LearningSettings,
    request: Request,
) -> str:
    taught = [(one.verdict.key, one.verdict.time, len(one.features)) for one in lessons]
    checks = settings.tolerated_loss, settings.reference_size
    facts = fingerprint(base), taught, sorted(asked.items()), checks, request.tuning, request.seed
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _nothing_learned(
    database: Database,
    origin: Origin,
    active: Version | None,
    first: int,
    set_aside: dict[int, str],
) -> Outcome:
    remark = "No verdict gives anything to learn."
    if active and "inputs" in active.scores:  # its verdicts have been withdrawn or overruled
        with database.transaction(write=True) as connection:
            versions.roll_back(connection, origin, first)
        remark += f" Version {first} is in use again, in place of version {active.number}."
    return Outcome(None, remark, set_aside)


def _summary(false: int, corrections: int, retrained: Sequence[Family]) -> str:
    parts = (
        false and f"learned from {counted(false, 'false alert')}",
        corrections and f"learned {counted(corrections, 'missed or misnamed attack')}",
        retrained and f"retrained {', '.join(retrained)}",
    )
    return ", ".join(str(part) for part in parts if part)


@contextmanager
def _only_learner(folder: StateFolder) -> Iterator[None]:
    folder.check_owner()
    folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    (models := versions.version_folder(folder, 0).parent).mkdir(mode=0o700, exist_ok=True)
    with os.fdopen(open_private(models / "lock", os.O_RDWR)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise VedetteError(f"another vedette is learning in {folder.path}") from None
        yield
