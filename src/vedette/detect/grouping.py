"""Which sightings belong to one attack, and when to announce it.

A sighting joins the open case with the same pattern, whatever its family: one attack can fire
several detectors. Otherwise it joins a case of its own family with the same anchor, which is the
target of a denial of service, the source of a scan, or both ends of a beacon. So a scan, a guesser
and a flood on one host stay three incidents.
"""

import heapq
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import groupby

from vedette.detect.case import Case
from vedette.detect.model import Model
from vedette.detect.sightings import Address, Sighting
from vedette.detect.telling import tell
from vedette.features.behaviour.catalogue import COLUMNS
from vedette.records.incidents import IncidentEvent, Phase
from vedette.records.packets import IPV4_MAPPED, SECOND
from vedette.records.taxonomy import BEACONS, DENIAL, Family

MOST_OPEN = 10_000
_MOST_KEYS = 10_000  # for one case
_TOGETHER = 30 * SECOND  # attacks that begin this close are one: decoys, or a bombed subnet
_UPDATE_EVERY = 5 * SECOND
_ERRORS = COLUMNS.index("icmp_errors")
_REPLIES = [_ERRORS, COLUMNS.index("opened_by_reset"), COLUMNS.index("opened_by_syn_ack")]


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
            for sighting in sorted(in_tick, key=_precedence):
                if entry := self._place(sighting):
                    changed[entry.case.id] = entry
            if self._updates:
                events += filter(None, (self._announce(entry, time) for entry in changed.values()))
        return events

    def close(self, now: int) -> list[IncidentEvent]:
        self._deadlines.clear()
        return [self._end(entry, now) for entry in list(self._open.values())]

    def _place(self, sighting: Sighting) -> _Open | None:
        lasting, early = _anchors(sighting)
        source, target = sighting.pattern.source, sighting.pattern.target
        ends = [end for end in (("from", source), ("to", target)) if end[1]]
        unclaimed = [(Family.UNKNOWN, *end) for end in ends]
        if sighting.family is Family.UNKNOWN:
            if any(end in self._by_key for end in ends):
                return None  # another side of an attack that already has a name
            lasting, ends = list(unclaimed), []

        if self._is_part_of_a_flood(sighting) or self._is_a_victims_reply(sighting):
            return None

        # Forged packets draw ICMP errors onto their victim, which are part of the same attack.
        side_effect = [("to", target)] if _is_errors(sighting) else []
        found = [self._by_key.get(key) for key in (sighting.pattern, *lasting, *side_effect)]
        if not any(found):
            found.append(self._by_the_same_hands(sighting))
        for key in early:
            entry = self._by_key.get(key)
            if entry and abs(sighting.time - entry.case.detected) <= _TOGETHER:
                found.append(entry)
        for key in unclaimed:
            entry = self._by_key.get(key)
            if entry and entry.case.lead.family is Family.UNKNOWN:
                found.append(entry)
        known = next(filter(None, found), None)
        entry = known or self._begin(sighting)
        entry.case.add(sighting, votes=not (known and side_effect))
        for key in (sighting.pattern, *lasting, *early, *ends):
            if self._by_key.get(key) is not entry and len(entry.keys) < _MOST_KEYS:
                self._by_key[key] = entry
                entry.keys.append(key)
        return entry

    def _is_part_of_a_flood(self, probes: Sighting) -> bool:
        """Each sender in a flood of random ports, or of a whole subnet, looks like a scanner."""
        if probes.family not in (Family.SCAN, Family.UNKNOWN):
            return False
        _, target, protocol, port = probes.pattern
        aim = target or ("subnet", _subnet_of(probes))
        entry = self._by_key.get(("flood", protocol, aim))
        if entry is None or probes.time > entry.case.volume.end + _TOGETHER:
            return False
        flood = entry.case.lead.pattern
        return flood.source is None and flood.port == port

    def _is_a_victims_reply(self, sighting: Sighting) -> bool:
        """A victim's errors and resets can be a flood or a sweep by their numbers."""
        entry = self._by_key.get(("to", sighting.pattern.source))
        recent = entry and sighting.time <= entry.case.volume.end + _TOGETHER
        return bool(recent and sighting.features[_REPLIES].sum() > 0.5)

    def _by_the_same_hands(self, sighting: Sighting) -> _Open | None:
        """A request flood that its server stops accepting goes on as a flood of SYNs."""
        entry = self._by_key.get(("to", sighting.pattern.target))
        if not (entry and {sighting.family, entry.case.lead.family} <= DENIAL):
            return None
        senders = sighting.sample[["src_hi", "src_lo"]].tolist()
        known = sum(sender in entry.case.sources for sender in senders)
        alike = entry.case.lead.pattern.protocol == sighting.pattern.protocol
        return entry if alike and 2 * known > len(senders) else None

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


def _precedence(sighting: Sighting) -> tuple[bool, bool, int]:
    """Named, direct and wide sightings come first, so that the rest find the case they are in."""
    return sighting.family is Family.UNKNOWN, _is_errors(sighting), -sighting.kind


def _is_errors(sighting: Sighting) -> bool:
    return bool(sighting.family in DENIAL and sighting.features[_ERRORS] > 0.5)


def _subnet_of(sighting: Sighting) -> Address:
    hi, lo = sighting.pattern.target or sighting.sample[["dst_hi", "dst_lo"]][-1].item()
    return hi, lo >> 8 if hi == 0 and lo >> 32 == IPV4_MAPPED >> 32 else 0


def _anchors(sighting: Sighting) -> tuple[list[Hashable], list[Hashable]]:
    """Keys that lead to the sighting's case for as long as it is open, and only at its start."""
    family = sighting.family
    source, target, protocol, _ = sighting.pattern
    if family in DENIAL:
        subnet = _subnet_of(sighting)
        # Fragments and errors make a reflection attack look like a plain flood in places.
        group: str = "flood" if family in (Family.NETWORK_DDOS, Family.REFLECTION_DDOS) else family
        lasting: list[Hashable] = [(group, protocol, target or ("subnet", subnet))]
        return lasting, [(family, protocol, subnet)]
    if sighting.subtype in BEACONS:
        return [(family, source, target)], []
    group = "probing" if family in (Family.SCAN, Family.BOTNET) else family
    on_target: list[Hashable] = [(group, "to", target)] if target else []
    return ([(group, "from", source)], on_target) if source else (on_target, [])
