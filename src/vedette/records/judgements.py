"""What the detection core hands back for each stretch of traffic."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vedette.records.incidents import IncidentEvent
from vedette.records.packets import Table


@dataclass(frozen=True, slots=True)
class Judgements:
    """Scored windows: row n of every array belongs to the same window."""

    numbers: NDArray[np.int64]  # traffic numbers, unique and rising
    # Fields include "time", "kind" (an index into `kinds`), "src_hi", "src_lo", "dst_hi",
    # "dst_lo", "protocol" and "port"; the parts that are not in the window's key are 0.
    windows: Table
    kinds: tuple[str, ...]
    features: NDArray[np.float32]
    columns: tuple[str, ...]  # the names of the features
    gate: NDArray[np.float32]
    scores: NDArray[np.float32]  # a column for each of DETECTED_FAMILIES; NaN where not run
    verdicts: NDArray[np.int8]  # an index into `tuple(Family)`, or -1 for benign
    seconds: dict[str, float]  # time spent in "gate" and in each family's detector


@dataclass(slots=True)
class Findings:
    events: list[IncidentEvent] = field(default_factory=list)
    judgements: list[Judgements] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Coverage:
    """Running totals that say how much of the traffic detection really saw."""

    connections: int
    one_way_connections: int  # established TCP whose other direction never appeared
    established_connections: int  # TCP that went beyond a handshake, seen one way or both
    shed_packets: int  # counted towards their flooded target, but not tracked
    shed_connections: int  # forgotten early because a table was full
    shed_windows: int

    @property
    def one_way_share(self) -> float:
        return self.one_way_connections / max(self.established_connections, 1)
