"""Holding back the incidents that the operator has called false, until they outgrow the verdict."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from vedette.records.incidents import IncidentEvent
from vedette.records.verdicts import Behaviour, Match, Silence

_MOST_WAITING = 50_000


@dataclass(frozen=True, slots=True)
class Breach:
    silence: int
    reason: str


class Silencer:
    """One thread sifts. Another may replace the silences, and takes the matches and breaches."""

    def __init__(self, clock: Callable[[], int]) -> None:
        self.matches: deque[Match] = deque(maxlen=_MOST_WAITING)
        self.breaches: deque[Breach] = deque()
        self._clock = clock
        self._broken: set[int] = set()
        self._by_subtype: dict[str, list[Silence]] = {}

    def replace(self, silences: Iterable[Silence]) -> None:
        by_subtype: dict[str, list[Silence]] = {}
        for silence in silences:
            for subtype in silence.behaviour.subtypes:
                by_subtype.setdefault(subtype, []).append(silence)
        self._by_subtype = by_subtype

    def sift(self, event: IncidentEvent) -> IncidentEvent | None:
        incident = event.incident
        if not (candidates := self._by_subtype.get(incident.subtype)):
            return event
        now, behaviour, outgrown = self._clock(), Behaviour.of(incident), []
        for silence in candidates:
            if silence.key in self._broken or silence.state(now) != "active":
                continue
            if not silence.behaviour.covers(behaviour):
                continue
            if how := silence.behaviour.outgrown_by(behaviour, silence.growth):
                outgrown.append(Breach(silence.key, f"by incident {incident.id}: {how}"))
                continue
            span = incident.start, incident.end
            self.matches.append(
                Match(silence.key, incident.id, *span, incident.packets, incident.evidence)
            )
            return None
        self._broken.update(breach.silence for breach in outgrown)
        self.breaches += outgrown
        return event
