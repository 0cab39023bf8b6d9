"""Learning from an operator who is right, one who errs, and one who is wrong throughout.

Every alert takes the product's own road: it is stored in a state folder and judged there, and the
policy learns from the windows that the knowledge base kept for it. Later traffic is between other
hosts, so no silence applies.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from vedette.config.knowledge import KnowledgeSettings
from vedette.detect.chain import BENIGN, judge
from vedette.detect.model import Model
from vedette.features.behaviour.catalogue import COLUMNS, Matrix
from vedette.knowledge.database import Database
from vedette.knowledge.incidents import Query, find_incidents, record_events
from vedette.knowledge.lessons import Lesson, find_lessons, gather_lessons
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.knowledge.verdicts import give_verdict
from vedette.knowledge.windows import write_windows
from vedette.learn import progress
from vedette.learn.captures.corpus import Capture
from vedette.learn.captures.examples import examples_of, room_for
from vedette.learn.captures.scoring import incidents_in, outcome
from vedette.learn.loop.teaching import Teacher
from vedette.learn.loop.traffic import Traffic
from vedette.learn.reproduce import Finding
from vedette.learn.reproduce.knowledge_chain.habits import Habit
from vedette.records.recordings import Recording
from vedette.records.taxonomy import Family
from vedette.sensor.pipeline import Pipeline
from vedette.sensor.scan import findings_in

VERDICTS, HABITS_A_NETWORK, LATER_HOSTS = 10, 2, 10
_HERE = Origin("local", "local")
_COUNTS = ("runs", "verdicts used", "alerts before", "alerts after", "clear lost", "unseen lost")

Judgement = tuple[Recording, bool]  # traffic, and whether the operator calls its main alert true


def lessons_from(model: Model, judgements: Sequence[Judgement]) -> list[Lesson]:
    with TemporaryDirectory() as scratch:
        folder = StateFolder(Path(scratch))
        with closing(Database.of(folder, KnowledgeSettings(), create=True)) as database:
            for number, (recording, true) in enumerate(judgements):
                origin = replace(_HERE, sensor=f"s{number}")
                room, first = room_for(recording.packets), number << 32
                pipeline = Pipeline(model, room, first_number=first, updates=False)
                found = list(findings_in([recording.packets], pipeline))
                write_windows(folder, [one for part in found for one in part.judgements], 0)
                events = [event for part in found for event in part.events]
                with database.transaction(write=True) as connection:
                    record_events(connection, origin, events, {}, 0)
                    stored = find_incidents(connection, Query(sensor=origin.sensor))
                    main = max(stored, key=lambda one: one.incident.packets)
                    give_verdict(connection, main, true, None, "", "operator", 0)
                gather_lessons(database, folder, origin, 0)
            with database.transaction() as connection:
                return find_lessons(connection, _HERE.site, COLUMNS)


@dataclass(frozen=True)
class Trial:
    teacher: Teacher
    clear: Sequence[Capture]  # the real attacks that version 0 finds
    unseen: Traffic  # simulated attacks, in neither rehearsal nor the reference set
    lost: set[str] = field(default_factory=set)  # the clear attacks that any run lost

    def run(
        self, judgements: Sequence[Judgement], later: Sequence[Recording], seed: int
    ) -> dict[str, int]:
        base = self.teacher.base
        candidate = replace(self.teacher, seed=seed).teach(lessons_from(base, judgements))
        promoted = not candidate.assessment.objection
        model = candidate.model if promoted else base
        before, after = (sum(len(incidents_in(m, r)[0]) for r in later) for m in (base, model))
        # Only a capture with a suppressed window can have changed, so only those are scanned.
        real, simulated, recordings = self._alerting_windows
        lost = [
            capture.name
            for capture, features in zip(self.clear, real, strict=True)
            if (judge(model, features).families == BENIGN).any() and not is_found(model, capture)
        ]
        self.lost.update(lost)
        unseen_lost = {*recordings} - {*recordings[judge(model, simulated).families != BENIGN]}
        counts = 1, promoted * len(candidate.learned), before, after, len(lost), len(unseen_lost)
        return dict(zip(_COUNTS, counts, strict=True))

    @cached_property
    def _alerting_windows(self) -> tuple[list[Matrix], Matrix, NDArray[np.int32]]:
        """Of each clear capture; and of the simulated attacks, with each one's recording."""
        base, features = self.teacher.base, self.unseen.examples.features
        real = (examples_of(capture.recording).features for capture in self.clear)
        found = (self.unseen.families >= 0) & (judge(base, features).families != BENIGN)
        alerting = [rows[judge(base, rows).families != BENIGN] for rows in real]
        return alerting, features[found], self.unseen.recordings[found]


def is_found(model: Model, capture: Capture) -> bool:
    assert capture.label is not None
    incidents = incidents_in(model, capture.recording)[0]
    return outcome(incidents, capture.label, capture.families, None).found


def networks_of(habits: Sequence[Habit]) -> list[Sequence[Habit]]:
    return [habits[at : at + HABITS_A_NETWORK] for at in range(0, len(habits), HABITS_A_NETWORK)]


def _names(habits: Sequence[Habit]) -> str:
    return ", ".join(habit.name for habit in habits) or "none trips the model"


def _alerting(model: Model, network: Sequence[Habit], first_host: int) -> Iterator[Recording]:
    for host, habit in zip(islice(count(first_host), 40 * VERDICTS), cycle(network)):
        if incidents_in(model, recording := habit.on_host(host))[0]:
            yield recording


def operators(trial: Trial, kinds: Mapping[str, Sequence[Habit]], quick: bool) -> Finding:
    base, clear = trial.teacher.base, trial.clear
    notes = [
        f"Each network has {HABITS_A_NETWORK} harmless habits that trip the model, and an operator "
        f"who judges its first {VERDICTS} alerts. Later alerts are on {LATER_HOSTS} other hosts "
        "for each habit. Counts are summed over the runs.",
        f"Clear lost: of the {len(clear)} clear real attacks that version 0 finds, counting any "
        "that were marked false. Unseen lost: of "
        f"{trial.unseen.any_of(trial.unseen.families >= 0).sum()} simulated attacks. The promotion "
        "check saw none of either.",
    ]
    notes += [f"{kind.capitalize()} habits: {_names(habits)}." for kind, habits in kinds.items()]
    finding = Finding("Learning from verdicts", notes, dict.fromkeys(_COUNTS, ",.0f"))
    totals: dict[str, dict[str, int]] = {}

    def add(row: str, judgements: Sequence[Judgement], later: Sequence[Recording]) -> None:
        progress.begin(f"Verdicts: {row}")
        with progress.listening(lambda *_: None):
            counts = trial.run(judgements, later, seed=totals.get(row, {}).get("runs", 0))
        totals[row] = {name: totals.get(row, {}).get(name, 0) + counts[name] for name in counts}

    rng = np.random.default_rng(trial.teacher.seed)
    for kind, habits in kinds.items():
        for network in networks_of(habits):
            first = [(one, False) for one in islice(_alerting(base, network, 0), VERDICTS)]
            later = [h.on_host(500 + host) for h in network for host in range(LATER_HOSTS)]
            add(f"{kind}: all right", first, later)
            if clear:
                errors = [(clear[n].recording, False) for n in rng.choice(len(clear), 2, False)]
                add(f"{kind}: 2 real attacks marked false", [*first[:-2], *errors], later)
                mixed = [*first[:-2], errors[0], (first[-1][0], True)]
                add(f"{kind}: 1 such, and 1 harmless marked true", mixed, later)
    if clear:
        for family in list(Family)[: 1 if quick else None]:
            if own := [(c.recording, False) for c in clear if c.families[0] is family]:
                add("every real attack of a family marked false", own, [])
        if not quick:
            add("every real attack marked false", [(c.recording, False) for c in clear], [])
    for row, counts in totals.items():
        removed = (
            1 - counts["alerts after"] / counts["alerts before"]
            if counts["alerts before"]
            else None
        )
        finding.record(row, {**counts, "removed": removed})
    notes += [f"Lost: {', '.join(sorted(trial.lost))}."] * bool(trial.lost)
    return finding
