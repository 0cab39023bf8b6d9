"""What was done about incidents. Times are nanoseconds since the epoch."""

from dataclasses import dataclass
from enum import StrEnum

from vedette.records.addresses import Direction
from vedette.records.incidents import IncidentEvent


class Measure(StrEnum):
    BLOCK = "block"  # everything from one source to one target
    LIMIT_SYN = "limit-syn"  # new TCP connections to one port of a target
    LIMIT_UDP = "limit-udp"  # UDP to one port of a target
    LIMIT_REFLECTION = "limit-reflection"  # UDP from one source port to a target
    LIMIT_PING = "limit-ping"  # echo requests to a target


@dataclass(frozen=True, slots=True)
class Rule:
    """The traffic that a measure applies to."""

    measure: Measure
    target: str
    source: str | None = None  # None in a rate limit
    port: int | None = None  # None in a block

    def __str__(self) -> str:
        return {
            Measure.BLOCK: f"block {self.source} -> {self.target}",
            Measure.LIMIT_SYN: f"limit SYNs to {self.target} port {self.port}",
            Measure.LIMIT_UDP: f"limit UDP to {self.target} port {self.port}",
            Measure.LIMIT_REFLECTION: f"limit UDP from port {self.port} to {self.target}",
            Measure.LIMIT_PING: f"limit pings to {self.target}",
        }[self.measure]


@dataclass(frozen=True, slots=True)
class Block:
    """A decision to block or limit some traffic for a while."""

    id: str
    incident: str
    rule: Rule
    start: int
    expires: int
    offence: int  # 1 for a first offender
    enforced: bool = False  # the kernel holds it, or did until it ended; otherwise only decided
    note: str = ""  # why it is not enforced, or why it was lifted
    lifted: int | None = None
    dropped_packets: int = 0  # the kernel's counts
    dropped_bytes: int = 0

    def state(self, now: int) -> str:
        if self.lifted is not None:
            return "lifted"
        if now >= self.expires:
            return "expired"
        return "enforced" if self.enforced else "decided"


class Action(StrEnum):
    DECIDE = "decided"  # recorded, while the traffic still flows
    ENFORCE = "enforced"
    WITHHOLD = "withheld"
    LIFT = "lifted"
    EXPIRE = "expired"


@dataclass(frozen=True, slots=True)
class Response:
    """One line of the audit trail."""

    id: str
    time: int
    action: Action
    incident: str
    block: str | None
    detail: str
    actor: str = "policy"


@dataclass(frozen=True, slots=True)
class Order:
    """Something that an operator asked a sensor to do."""

    key: int
    action: str  # "lift" or "block"
    subject: str  # the id of a block, or of an incident
    actor: str


@dataclass(frozen=True, slots=True)
class Notice:
    """An event as a live sensor announces it, once it is safely recorded."""

    event: IncidentEvent
    direction: Direction | None = None
    response: Action | None = None  # DECIDE or ENFORCE, while the incident has an active block
