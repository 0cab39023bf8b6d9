"""What the operator says of incidents, and the silences that follow from it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from vedette.records.incidents import Incident
from vedette.records.taxonomy import Family
from vedette.records.times import SECOND

CROWD = 8  # more hosts than this come and go, so they are not told apart
_SHORTEST = 10 * SECOND  # a briefer incident says little about a sustained rate


class Ruling(StrEnum):
    TRUE = "true"
    FALSE = "false"
    MISSED = "missed"  # an attack that raised no incident


@dataclass(frozen=True, slots=True)
class Behaviour:
    """Who did what to whom, and how much of it."""

    subtypes: tuple[str, ...]  # every name that the incident bore
    sources: tuple[str, ...]  # the busiest first
    source_count: int
    targets: tuple[str, ...]
    target_count: int
    start: int
    end: int
    protocol: str = ""
    port: int | None = None
    packets: int = 0
    peak_packet_rate: float = 0
    peak_bit_rate: float = 0
    severity: int = 4
    numbers: tuple[int, ...] = ()  # as in `Incident.traffic_numbers`

    @classmethod
    def of(cls, incident: Incident, earlier_subtypes: tuple[str, ...] = ()) -> Self:
        return cls(
            tuple(dict.fromkeys((incident.subtype, *earlier_subtypes))),
            tuple(attacker.address for attacker in incident.attackers),
            incident.attacker_count,
            incident.targets,
            incident.target_count,
            incident.start,
            incident.end,
            incident.protocol,
            incident.port,
            incident.packets,
            incident.peak_packet_rate,
            incident.peak_bit_rate,
            incident.severity,
            incident.traffic_numbers,
        )

    def covers(self, other: "Behaviour") -> bool:
        """Whether it is the same kind of thing between the same hosts, at whatever volume."""
        same_sources = {*other.sources} <= {*self.sources}
        same_targets = {*other.targets} <= {*self.targets}
        return (
            other.subtypes[0] in self.subtypes
            and (other.protocol, other.port) == (self.protocol, self.port)
            and (same_sources or same_targets)
            and (same_sources or min(self.source_count, other.source_count) > CROWD)
            and (same_targets or min(self.target_count, other.target_count) > CROWD)
        )

    def outgrown_by(self, other: "Behaviour", growth: float) -> str:
        """In what way the other is more than this, or "" if it is not."""
        if other.severity < self.severity:
            return "it became more severe"
        longer = max((other.end - other.start) / max(self.end - self.start, _SHORTEST), 1)
        for what, before, now in (
            ("peak packet rate", self.peak_packet_rate, other.peak_packet_rate),
            ("peak bit rate", self.peak_bit_rate, other.peak_bit_rate),
            ("packet rate", self.packets * longer, other.packets),
            ("number of sources", self.source_count * longer, other.source_count),
            ("number of targets", self.target_count * longer, other.target_count),
        ):
            if now > growth * max(before, 1):
                return f"its {what} grew {now / max(before, 1):.1f} times"
        return ""

    def __str__(self) -> str:
        source, target = (
            (hosts[0] if hosts else "any") + f" +{count - 1:,}" * (count > 1)
            for hosts, count in (
                (self.sources, self.source_count),
                (self.targets, self.target_count),
            )
        )
        port = "" if self.port is None else f" port {self.port}"
        return f"{self.subtypes[0]} {source} -> {target}{port}"


@dataclass(frozen=True, slots=True)
class Verdict:
    key: int
    site: str
    sensor: str
    incident: str  # its id; empty for a missed attack
    ruling: Ruling
    alerted: Family | None  # what the sensor called it
    family: Family | None  # what it was; None if it was harmless
    behaviour: Behaviour
    note: str
    actor: str
    time: int


@dataclass(frozen=True, slots=True)
class Silence:
    key: int
    site: str
    sensor: str
    incident: str
    behaviour: Behaviour
    growth: float
    actor: str
    start: int
    expires: int
    ending: str = ""  # "revoked" or "broken"
    reason: str = ""
    matches: int = 0
    last_match: int | None = None

    def state(self, now: int) -> str:
        return self.ending or ("expired" if now >= self.expires else "active")


@dataclass(frozen=True, slots=True)
class Match:
    """An incident that a silence held back."""

    silence: int
    incident: str
    start: int
    end: int
    packets: int
    evidence: str
