"""What a worker passes to the leader once it has stored some reports."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from vedette.fleet.codec import MAX_BYTES, encode
from vedette.fleet.reports import Probe, Trial
from vedette.knowledge.schema import Origin
from vedette.records.addresses import Direction
from vedette.records.incidents import Attacker, Incident, IncidentEvent, Phase

_MOST_HOSTS = 256
_EVIDENCE: dict[str, Any] = {
    **dict.fromkeys(("evidence", "display_filter", "technique", "protocol"), ""),
    **{field.name: () for field in fields(Incident) if field.default == ()},
}


@dataclass(frozen=True, slots=True)
class Sighting:
    """One sensor's latest word on an incident, without the evidence."""

    origin: Origin
    incident: Incident
    updated: int
    open: bool
    direction: Direction | None

    @classmethod
    def of(cls, origin: Origin, event: IncidentEvent, direction: Direction | None) -> "Sighting":
        whole = event.incident
        incident = replace(
            whole,
            attackers=tuple(Attacker(a.address, a.standing) for a in whole.attackers[:_MOST_HOSTS]),
            targets=whole.targets[:_MOST_HOSTS],
            **_EVIDENCE,
        )
        return cls(origin, incident, event.time, event.phase is not Phase.END, direction)


@dataclass(frozen=True, slots=True)
class Digest:
    format: Literal[1]
    sightings: tuple[Sighting, ...] = ()
    probes: tuple[tuple[Origin, Probe], ...] = ()
    trials: tuple[tuple[Origin, Trial], ...] = ()
    described: tuple[str, ...] = ()  # sites whose networks have changed

    def messages(self) -> Iterator[bytes]:
        message, lists = encode(self), (self.sightings, self.probes, self.trials, self.described)
        if len(message) <= MAX_BYTES or max(map(len, lists)) < 2:
            yield message
        else:
            for half in (0, 1):
                halves: list[Any] = [items[half::2] for items in lists]
                yield from Digest(1, *halves).messages()
