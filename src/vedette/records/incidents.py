"""Incidents, and the events that announce them. Times are nanoseconds of packet time."""

from dataclasses import dataclass
from enum import StrEnum

from vedette.records.taxonomy import Family


class Standing(StrEnum):
    """How far a source address can be believed."""

    PROVEN = "proven"  # the offending connections acknowledged the server's sequence number
    UNVERIFIED = "unverified"  # could be forged
    REFLECTOR = "reflector"  # a third party answering forged requests


@dataclass(frozen=True, slots=True)
class Attacker:
    address: str
    standing: Standing
    proven_against: tuple[str, ...] = ()  # the targets with which it completed handshakes
    proven_at: int = 0  # when the latest of those began


@dataclass(frozen=True, slots=True)
class FlowSample:
    """One connection behind an incident. The client is the side that began it."""

    start: int
    end: int
    client: str
    client_port: int
    server: str
    server_port: int
    protocol: str
    client_packets: int
    server_packets: int
    client_bytes: int  # payload
    server_bytes: int


@dataclass(frozen=True, slots=True)
class Endpoint:
    address: str
    protocol: str
    port: int | None  # None for protocols without ports


@dataclass(frozen=True, slots=True)
class Driver:
    """A feature that pushed the verdict, beside its range in harmless windows of the same kind."""

    feature: str
    meaning: str
    value: float
    normal_low: float  # the 5th percentile
    normal_high: float  # the 95th
    weight: float  # log-odds that the detector loses when the feature is made normal


@dataclass(frozen=True, slots=True)
class Incident:
    """One attack, however many flows, windows and detectors it touched."""

    id: str  # 12 hex digits, derived from the traffic: the same for a file and a live interface
    family: Family  # with the subtype, may change while the incident is open
    subtype: str  # a key of `taxonomy.SUBTYPES`
    start: int
    end: int  # the latest hostile packet so far
    detected: int  # when the first alert was raised
    attackers: tuple[Attacker, ...]  # the busiest first; a capped list, never empty
    attacker_count: int
    targets: tuple[str, ...]  # the busiest first; a capped list, never empty
    target_count: int
    protocol: str
    port: int | None  # the target's port, when one dominates
    connections: int
    packets: int  # towards the targets
    bytes: int  # whole frames, towards the targets
    peak_packet_rate: float  # a second
    peak_bit_rate: float
    severity: int  # 1 (worst) to 4
    confidence: float  # 0 to 1
    technique: str  # MITRE ATT&CK
    evidence: str  # one sentence with numbers
    display_filter: str  # for Wireshark
    traffic_numbers: tuple[
        int, ...
    ] = ()  # the first, strongest and latest windows that were flagged
    samples: tuple[FlowSample, ...] = ()
    answered: tuple[Endpoint, ...] = ()  # scans: what replied
    possible_successes: tuple[FlowSample, ...] = ()  # guessing: unusually long or large
    drivers: tuple[Driver, ...] = ()  # the strongest first
    path: tuple[str, ...] = ()  # the stages that judged its strongest window, in order


class Phase(StrEnum):
    START = "start"
    UPDATE = "update"
    END = "end"


@dataclass(frozen=True, slots=True)
class IncidentEvent:
    phase: Phase
    time: int
    incident: Incident  # its whole state at that time
