"""A sighting is one flagged window, with whom it is about."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from vedette.detect.chain import BENIGN, Verdicts
from vedette.detect.model import Matrix, Model
from vedette.features.behaviour.focus import focus_of
from vedette.features.behaviour.tables import Snapshots
from vedette.records.packets import Row, Table
from vedette.records.taxonomy import Family

Address: TypeAlias = tuple[int, int]


class Pattern(NamedTuple):
    """What most of a window's connections share. None stands for "many"."""

    source: Address | None
    target: Address | None
    protocol: int
    port: int | None


@dataclass(frozen=True, slots=True)
class Sighting:
    time: int
    number: int  # the window's traffic number
    family: Family
    subtype: str
    confidence: float
    path: tuple[str, ...]
    pattern: Pattern
    kind: int
    start: int
    continued: int  # sampled connections
    proven: int
    window: Row
    features: Matrix
    sample: Table
    standouts: Table


def sightings_in(
    model: Model, snapshots: Snapshots, features: Matrix, verdicts: Verdicts, first_number: int
) -> Iterator[Sighting]:
    """In the snapshots' order. Each owns its data, so it outlives them."""
    rows = np.flatnonzero(verdicts.families != BENIGN)
    if not len(rows):
        return
    families, subtypes = verdicts.families[rows], np.empty(len(rows), object)
    for index in np.unique(families).tolist():
        chosen = families == index
        subtypes[chosen] = model.subtypes(tuple(Family)[index], features[rows[chosen]])
    focus = focus_of(snapshots, rows)
    # Copying raw bytes is many times faster than copying field by field.
    connections = snapshots.connections
    raw = connections.view(np.uint8).reshape(len(connections), -1)
    for row, found, subtype, confidence in zip(
        rows.tolist(), focus.tolist(), subtypes, verdicts.confidence(rows).tolist(), strict=True
    ):
        src_hi, src_lo, dst_hi, dst_lo, port, has, start, continued, proven = found
        window = snapshots.windows[row].copy()
        at, sampled, standouts, *_ = snapshots.context[row].item()
        members = raw[at : at + sampled + standouts].copy().view(connections.dtype).ravel()
        yield Sighting(
            time=int(window["time"]),
            number=first_number + row,
            family=tuple(Family)[verdicts.families[row]],
            subtype=subtype,
            confidence=confidence,
            path=verdicts.path(row),
            pattern=Pattern(
                (src_hi, src_lo) if has[0] else None,
                (dst_hi, dst_lo) if has[1] else None,
                int(window["protocol"]),
                port if has[2] else None,
            ),
            kind=int(window["kind"]),
            start=start,
            continued=continued,
            proven=proven,
            window=window,
            features=features[row].copy(),
            sample=members[:sampled],
            standouts=members[sampled:],
        )
