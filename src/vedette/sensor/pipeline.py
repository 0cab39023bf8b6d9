"""Packets in, incident events out. It does no I/O and reads no clock, so files and links agree."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from vedette.capture.ahead import beside
from vedette.config.detection import DetectionSettings
from vedette.detect.chain import Verdicts, judge
from vedette.detect.feedback import Feedback
from vedette.detect.grouping import Grouper
from vedette.detect.model import Model
from vedette.detect.paths import chosen_policy
from vedette.detect.sightings import Sighting, copy_rows, sightings_in
from vedette.features.behaviour.catalogue import COLUMNS, Matrix
from vedette.features.behaviour.describe import describe
from vedette.features.behaviour.tables import Kind, Snapshots
from vedette.features.behaviour.tracker import Tracker
from vedette.records.judgements import Coverage, Findings, Judgements
from vedette.records.packets import SECOND, Table

_KINDS = tuple(kind.name.lower() for kind in Kind)
_AHEAD = 3  # batches or snapshots, between one thread and the next


class _Judged(NamedTuple):
    judgements: Judgements
    sightings: list[Sighting]


class Pipeline:
    """`model` may be replaced between calls. Without `updates`, only ends are announced.

    `observer` is shown every window that is judged, with its connections.
    """

    def __init__(
        self,
        model: Model,
        settings: DetectionSettings,
        *,
        first_number: int = 0,
        updates: bool = True,
        observer: Callable[[Snapshots, Matrix, Verdicts], None] | None = None,
    ) -> None:
        self.model = model
        self.path_policy = chosen_policy(settings)
        self.feedback = Feedback()
        self._tracker = Tracker(settings)
        self._grouper = Grouper(model, updates=updates)
        self._next_number = first_number
        self._observer = observer

    @property
    def coverage(self) -> Coverage:
        return self._tracker.coverage

    def feed(self, packets: Table) -> Findings:
        return self._run(self._tracker.feed(packets))

    def stream(self, batches: Iterable[Table]) -> Iterator[Findings]:
        """Feed the batches, with a thread each to track, to judge and to group.

        Findings come for several batches at once, and the last of them with the next call.
        """
        feed = partial(self._tracker.feed, gather=True)
        tracked = beside(lambda batch: self._track(feed(batch)), batches, _AHEAD)
        judged = beside(lambda step: [self._judge(step)], tracked, _AHEAD)
        with closing(tracked), closing(judged):
            for first in judged:
                yield self._group(chain([first], judged), Findings())

    def advance(self, now: int) -> Findings:
        """Let time pass on a link that has fallen silent."""
        return self._run(self._tracker.advance(now))

    def finish(self) -> Findings:
        """Judge what is waiting, and end every open incident."""
        findings = self._run(self._tracker.flush())
        findings.events += self._grouper.close(self._tracker.tick)
        return findings

    def _run(self, due: Iterable[Snapshots]) -> Findings:
        findings, judged = Findings(), map(self._judge, self._track(due))
        for first in judged:
            self._group(chain([first], judged), findings)
        return findings

    def _track(self, due: Iterable[Snapshots]) -> Iterator[Snapshots | int]:
        """Give snapshots, and the ticks reached before each setting back and at the end."""
        for snapshots in chain(due, [None]):
            if left_at := self._tracker.take_set_back():
                yield left_at
            if snapshots:
                yield snapshots
        if not self._tracker.gathering:
            yield self._tracker.tick

    def _judge(self, step: Snapshots | int) -> _Judged | int:
        if isinstance(step, int):
            return step
        features = describe(step)
        verdicts = judge(self.model, features, self.path_policy, self.feedback)
        if self._observer:
            self._observer(step, features, verdicts)
        first = self._next_number
        self._next_number += len(features)
        judgements = Judgements(
            numbers=np.arange(first, self._next_number),
            windows=copy_rows(step.windows),
            kinds=_KINDS,
            features=features,
            columns=COLUMNS,
            gate=verdicts.gate,
            scores=verdicts.scores,
            verdicts=verdicts.families,
            seconds=verdicts.seconds,
        )
        return _Judged(judgements, sightings_in(self.model, step, features, verdicts, first))

    def _group(self, steps: Iterable[_Judged | int], findings: Findings) -> Findings:
        """Take steps up to the next tick."""
        tick = 0

        def sightings() -> Iterator[Sighting]:
            nonlocal tick
            for step in steps:
                if isinstance(step, int):
                    tick = step
                    return
                findings.judgements.append(step.judgements)
                yield from step.sightings

        self._grouper.model = self.model
        findings.events += self._grouper.take(sightings())
        findings.events += self._grouper.expire(tick - SECOND)
        return findings
