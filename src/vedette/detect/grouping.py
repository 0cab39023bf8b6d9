"""The open cases: which one a sighting belongs to, when to announce it, and when it ends."""

import heapq
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import groupby

from vedette.detect.case import Case
from vedette.detect.model import Model
from vedette.detect.sightings import Sighting
from vedette.detect.telling import tell
from vedette.detect.ties import Tie, precedence, ties_of
from vedette.records.incidents import IncidentEvent, Phase
from vedette.records.packets import SECOND

MOST_OPEN = 10_000
_MOST_KEYS = 10_000  # for one case
_UPDATE_EVERY = 5 * SECOND


@dataclass(slots=True)
class _Open:
    case: Case
    keys: list[Hashable] = field(default_factory=list)
    announced: int = 0
    headline: object = None


class Grouper:
    """Without `updates`, only the end of each incident is announced."""

    def __init__(self, model: Model, *, updates: bool = True) -> None:
        self.model = model
        self._updates = updates
        self._open: dict[str, _Open] = {}
        self._by_key: dict[Hashable, _Open] = {}
        self._deadlines: list[tuple[int, str]] = []  # a heap; a case may have been extended since

    def take(self, sightings: Iterable[Sighting]) -> list[IncidentEvent]:
        """Take the sightings of whole ticks, in time order."""
        events = []
        for time, in_tick in groupby(sightings, lambda sighting: sighting.time):
            events += self.expire(time)
            changed = {}
            for sighting in sorted(in_tick, key=precedence):
                if entry := self._place(sighting):
                    changed[entry.case.id] = entry
            if self._updates:
                events += filter(None, (self._announce(entry, time) for entry in changed.values()))
        return events

    def close(self, now: int) -> list[IncidentEvent]:
        self._deadlines.clear()
        return [self._end(entry, now) for entry in list(self._open.values())]

    def _place(self, sighting: Sighting) -> _Open | None:
        """The first tie that holds decides. With none, the sighting opens a case."""
        echoes, joins, keys = ties_of(sighting)
        if self._tied(sighting, echoes):
            return None
        entry = self._tied(sighting, joins) or self._begin(sighting)
        entry.case.add(sighting)
        for key in keys:
            if self._by_key.get(key) is not entry and len(entry.keys) < _MOST_KEYS:
                self._by_key[key] = entry
                entry.keys.append(key)
        return entry

    def _tied(self, sighting: Sighting, ties: list[Tie]) -> _Open | None:
        for key, holds in ties:
            if (entry := self._by_key.get(key)) and holds(entry.case, sighting):
                return entry
        return None

    def _begin(self, sighting: Sighting) -> _Open:
        entry = _Open(Case(sighting))
        self._open[entry.case.id] = entry
        heapq.heappush(self._deadlines, (sighting.time, entry.case.id))
        return entry

    def _announce(self, entry: _Open, time: int) -> IncidentEvent | None:
        case = entry.case
        headline = (case.lead.subtype, sum(map(len, case.proofs.values())), len(case.successes))
        if headline == entry.headline and time < entry.announced + _UPDATE_EVERY:
            return None
        phase = Phase.START if entry.headline is None else Phase.UPDATE
        entry.headline, entry.announced = headline, time
        return IncidentEvent(phase, time, tell(case, self.model))

    def expire(self, now: int) -> list[IncidentEvent]:
        events = []
        while self._deadlines and (self._deadlines[0][0] < now or len(self._open) > MOST_OPEN):
            deadline, name = heapq.heappop(self._deadlines)
            entry = self._open[name]
            if entry.case.deadline > deadline:
                heapq.heappush(self._deadlines, (entry.case.deadline, name))
            else:
                events.append(self._end(entry, min(deadline, now)))
        return events

    def _end(self, entry: _Open, time: int) -> IncidentEvent:
        del self._open[entry.case.id]
        for key in entry.keys:
            if self._by_key.get(key) is entry:
                del self._by_key[key]
        return IncidentEvent(Phase.END, time, tell(entry.case, self.model))
