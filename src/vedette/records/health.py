"""What a sensor says about itself. Times are nanoseconds since the epoch."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Fault:
    """A reason not to trust the sensor's silence."""

    kind: str  # stable, for machines: "drops", "silent", "one-way", "duplicated", ...
    subject: str  # an interface or an output, or empty
    message: str


@dataclass(frozen=True, slots=True)
class Link:
    """Running totals for one interface."""

    name: str
    packets: int = 0
    bytes: int = 0
    dropped: int = 0  # by the card, the kernel, or the queue in front of detection
    skipped: int = 0  # frames that are neither IP nor ARP, or are malformed
    foreign: int = 0  # frames addressed to other hosts' hardware, as on a mirror port
    trouble: str = ""  # why it cannot be read now


@dataclass(frozen=True, slots=True)
class Resources:
    """What one stretch of traffic cost. It covers traffic numbers from first to last."""

    time: int
    span: float  # seconds
    first_number: int | None
    last_number: int | None
    packets: int
    bytes: int
    dropped: int
    cpu: float  # cores
    memory: int  # resident bytes
    disk: int  # bytes of state
    seconds: dict[str, float]  # in the gate and in each detector


@dataclass(frozen=True, slots=True)
class Status:
    """A heartbeat. Counts are totals since `started`."""

    sensor: str
    started: int
    time: int
    enforcing: bool
    stopped: bool = False
    links: tuple[Link, ...] = ()
    faults: tuple[Fault, ...] = ()
    packet_rate: float = 0.0
    bit_rate: float = 0.0
    cpu: float = 0.0
    memory: int = 0
    incidents: dict[str, int] = field(default_factory=dict)  # by family
    open_incidents: int = 0
    decided_blocks: int = 0  # active, but not enforced
    enforced_blocks: int = 0
    risk: float = 0.0
    seconds: dict[str, float] = field(default_factory=dict)
    site: str = "local"


@dataclass(frozen=True, slots=True)
class Vitals:
    """What a sensor in a fleet says of its machine, and of what it has heard from the centre."""

    cpu: float  # these three are shares of the whole machine's
    memory: float
    swap: float
    processes: int
    version: str
    spooled: int = 0  # messages
    defence: str = "normal"
    attackers: int = 0  # known
    model: str = ""  # the version in use and what it is, unless that is version 0
