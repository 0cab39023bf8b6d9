"""Telling when several sensors see one attack.

A denial of service is known by its target, and anything else by its source. A private address is
the same host only within a site, so two sites' 192.168.1.10 are never merged.
"""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field

from vedette.fleet.addresses import host_at
from vedette.fleet.centre.digests import Sighting
from vedette.knowledge.schema import Origin
from vedette.records.packets import SECOND
from vedette.records.taxonomy import BEACONS, DENIAL

_MOST_ATTACKS = 100_000
_DENIAL_GAP, _OTHER_GAP = 60 * SECOND, 600 * SECOND  # a scanner takes time to reach the next site


@dataclass(slots=True)
class _Attack:
    id: str
    start: int
    end: int
    first: Origin
    unrecorded: set[str] | None = field(default_factory=set)  # its ids, while one sensor sees it


class Merger:
    def __init__(self) -> None:
        self.parts: dict[tuple[Origin, str], str] = {}  # to be recorded
        self._attacks: dict[Hashable, _Attack] = {}

    def place(self, sighting: Sighting) -> str:
        """Give the id of the attack that an incident is a part of."""
        incident, origin = sighting.incident, sighting.origin
        key, gap = _key_of(sighting)
        attack = self._attacks.pop(key, None)
        if attack and incident.end < attack.start - gap:  # old news, from a spool
            self._attacks[key] = attack
            return _id_of(sighting)
        if not attack or incident.start > attack.end + gap:
            attack = _Attack(_id_of(sighting), incident.start, incident.end, origin)
        attack.start, attack.end = min(attack.start, incident.start), max(attack.end, incident.end)
        self._attacks[key] = attack
        if len(self._attacks) > _MOST_ATTACKS:
            self._attacks = dict(list(self._attacks.items())[_MOST_ATTACKS // 10 :])

        if attack.unrecorded is not None and origin == attack.first:
            if len(attack.unrecorded) < 100:
                attack.unrecorded.add(incident.id)
        else:
            self.parts.update({(attack.first, id): attack.id for id in attack.unrecorded or ()})
            self.parts[origin, incident.id], attack.unrecorded = attack.id, None
        return attack.id


def _key_of(sighting: Sighting) -> tuple[Hashable, int]:
    incident, site = sighting.incident, sighting.origin.site
    if incident.family in DENIAL:
        return (incident.family, host_at(site, incident.targets[0])), _DENIAL_GAP
    source = host_at(site, incident.attackers[0].address)
    server = incident.targets[0] if incident.subtype in BEACONS else None
    return (incident.family, source, server), _OTHER_GAP


def _id_of(sighting: Sighting) -> str:
    return hashlib.sha256(f"{sighting.origin} {sighting.incident.id}".encode()).hexdigest()[:12]
