"""Whom a window is about: the source, target and port that most of its sample shares, if any."""

import numpy as np

from vedette.features.behaviour import tables as t
from vedette.features.behaviour.tables import Snapshots
from vedette.kernels import kernel, step
from vedette.records.packets import Row, Table

FOCUS = np.dtype(
    [
        *((half, "u8") for half in ("src_hi", "src_lo", "dst_hi", "dst_lo")),
        ("port", "i8"),
        *((f"has_{part}", "?") for part in ("source", "target", "port")),  # whether one dominates
        ("start", "i8"),  # of the earliest sampled connection that fits them
        ("continued", "i8"),
        ("proven", "i8"),
    ]
)
_SOURCE, _TARGET, _PORT = range(3)
_DOMINANT = 0.6


def focus_of(snapshots: Snapshots, rows: Table) -> Table:
    focus = np.zeros(len(rows), FOCUS)
    _find(snapshots, rows, focus)
    return focus


@kernel
def _find(snapshots: Snapshots, rows: Table, focus: Table) -> None:
    for n in range(len(rows)):
        context, found = snapshots.context[rows[n]], focus[n]
        sample = snapshots.connections[context.at : context.at + context.sampled]
        source, found.has_source = _majority(sample, _SOURCE)
        target, found.has_target = _majority(sample, _TARGET)
        port, found.has_port = _majority(sample, _PORT)
        found.src_hi, found.src_lo = sample[source].src_hi, sample[source].src_lo
        found.dst_hi, found.dst_lo = sample[target].dst_hi, sample[target].dst_lo
        found.port = sample[port].dst_port
        found.start = sample[len(sample) - 1].start
        for c in sample:
            found.continued += c.state & t.CONTINUED != 0
            found.proven += c.state & t.PROVEN != 0
        # An honest connection that was open long before a flood does not date it.
        real = 2 * found.continued > len(sample)
        for c in sample:
            alike = (c.state & t.CONTINUED != 0) == real
            if alike and (not found.has_source or _agree(c, sample[source], _SOURCE)):
                found.start = min(found.start, c.start)


@step
def _majority(sample: Table, part: int) -> tuple[int, bool]:
    """A connection with the commonest value, and whether it dominates (Boyer and Moore's vote)."""
    leader = lead = 0
    for n in range(len(sample)):
        leader = leader if lead else n
        lead += 1 if _agree(sample[n], sample[leader], part) else -1
    votes = 0
    for c in sample:
        votes += _agree(c, sample[leader], part)
    return leader, votes >= _DOMINANT * len(sample)


@step
def _agree(one: Row, other: Row, part: int) -> bool:
    if part == _SOURCE:
        return bool(one.src_hi == other.src_hi and one.src_lo == other.src_lo)
    if part == _TARGET:
        return bool(one.dst_hi == other.dst_hi and one.dst_lo == other.dst_lo)
    return bool(one.dst_port == other.dst_port)
