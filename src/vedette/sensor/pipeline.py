"""Packets in, incident events out. It does no I/O and reads no clock, so files and links agree."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import numpy as np

from vedette.config.detection import DetectionSettings
from vedette.detect.chain import judge
from vedette.detect.feedback import Feedback
from vedette.detect.grouping import Grouper
from vedette.detect.model import Model
from vedette.detect.paths import chosen_policy
from vedette.detect.sightings import Sighting, sightings_in
from vedette.features.behaviour.catalogue import COLUMNS
from vedette.features.behaviour.describe import describe
from vedette.features.behaviour.focus import focus_of
from vedette.features.behaviour.tables import CONNECTION, CONTEXT, WINDOW, Kind, Snapshots
from vedette.features.behaviour.tracker import Tracker
from vedette.records.judgements import Coverage, Findings, Judgements
from vedette.records.packets import SECOND, Table

_KINDS = tuple(kind.name.lower() for kind in Kind)
_MOST_AHEAD = 4  # snapshots


class Pipeline:
    """`model` may be replaced between calls. Without `updates`, only ends are announced."""

    def __init__(
        self,
        model: Model,
        settings: DetectionSettings,
        *,
        first_number: int = 0,
        updates: bool = True,
    ) -> None:
        self.model = model
        self.path_policy = chosen_policy(settings)
        self.feedback = Feedback()
        self._tracker = Tracker(settings)
        self._grouper = Grouper(model, updates=updates)
        self._next_number = first_number
        # Load every kernel now, rather than in the middle of the first attack.
        nothing = Snapshots(*(np.empty(0, rows) for rows in (WINDOW, CONTEXT, CONNECTION)))
        describe(nothing)
        focus_of(nothing, np.empty(0, np.intp))

    @property
    def coverage(self) -> Coverage:
        return self._tracker.coverage

    def feed(self, packets: Table) -> Findings:
        return self._run(self._tracker.feed(packets))

    def stream(self, batches: Iterable[Table]) -> Iterator[Findings]:
        """Feed each batch, tracking it on another thread while the one before is judged."""
        waiting: tuple[list[Snapshots], int] | None = None
        with ThreadPoolExecutor(1, "vedette-track") as pool:
            for batch in batches:
                due = self._tracker.feed(batch)
                tracking = pool.submit(list, islice(due, _MOST_AHEAD))
                if waiting:
                    yield self._run(*waiting)
                ready: list[Snapshots] = tracking.result()
                waiting = (ready, self._tracker.tick) if len(ready) < _MOST_AHEAD else None
                if not waiting:
                    yield self._run(chain(ready, due))
        if waiting:
            yield self._run(*waiting)

    def advance(self, now: int) -> Findings:
        """Let time pass on a link that has fallen silent."""
        return self._run(self._tracker.advance(now))

    def finish(self) -> Findings:
        """Judge what is waiting, and end every open incident."""
        findings = self._run(self._tracker.flush())
        findings.events += self._grouper.close(self._tracker.tick)
        return findings

    def _run(self, due: Iterable[Snapshots], tick: int | None = None) -> Findings:
        findings = Findings()
        self._grouper.model = self.model
        findings.events = self._grouper.take(self._judge(due, findings))
        findings.events += self._grouper.expire((tick or self._tracker.tick) - SECOND)
        return findings

    def _judge(self, due: Iterable[Snapshots], findings: Findings) -> Iterator[Sighting]:
        for snapshots in due:
            features = describe(snapshots)
            verdicts = judge(self.model, features, self.path_policy, self.feedback)
            first = self._next_number
            self._next_number += len(features)
            findings.judgements.append(
                Judgements(
                    numbers=np.arange(first, self._next_number),
                    windows=snapshots.windows.view(np.uint8).copy().view(WINDOW),
                    kinds=_KINDS,
                    features=features,
                    columns=COLUMNS,
                    gate=verdicts.gate,
                    scores=verdicts.scores,
                    verdicts=verdicts.families,
                    seconds=verdicts.seconds,
                )
            )
            yield from sightings_in(self.model, snapshots, features, verdicts, first)
