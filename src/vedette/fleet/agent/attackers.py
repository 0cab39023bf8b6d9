"""The attackers that the fleet's other sensors have proven."""

import logging
import time
from dataclasses import replace

from vedette.fleet.notices import MOST_ATTACKERS, Attackers
from vedette.knowledge.attacks import KnownAttacker
from vedette.knowledge.schema import Origin
from vedette.records.incidents import IncidentEvent

log = logging.getLogger(__name__)


class KnownAttackers:
    """One thread tells it of attackers while others ask."""

    def __init__(self, own: Origin) -> None:
        self._known: dict[str, KnownAttacker] = {}
        self._own = own

    def __contains__(self, address: object) -> bool:
        one = self._known.get(str(address))
        return bool(one and one.expires > time.time_ns() and one.origin != self._own)

    def __len__(self) -> int:
        return sum(address in self for address in list(self._known))

    def learn(self, notice: Attackers) -> None:
        fresh = []
        for one in notice.known:
            old, was_known = self._known.get(one.address), one.address in self
            if not old or one.time > old.time:
                self._known[one.address] = one
                if not was_known and one.address in self:
                    fresh.append(one)
        if len(self._known) > 2 * MOST_ATTACKERS:
            latest = sorted(self._known.values(), key=lambda one: one.time)[-MOST_ATTACKERS:]
            self._known = {one.address: one for one in latest}
        if fresh:
            one, more = fresh[-1], f", and of {len(fresh) - 1:,} more" * (len(fresh) > 1)
            log.info(
                "told of the attacker %s (%s at %s)%s", one.address, one.subtype, one.site, more
            )

    def annotate(self, event: IncidentEvent) -> IncidentEvent:
        incident = event.incident
        for attacker in incident.attackers:
            if (one := self._known.get(attacker.address)) and attacker.address in self:
                word = f" {one.address} was proven hostile at {one.site} ({one.subtype})."
                return replace(event, incident=replace(incident, evidence=incident.evidence + word))
        return event
