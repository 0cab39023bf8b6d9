"""A sighting is one flagged window, with whom it is about."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from vedette.detect.chain import BENIGN, Verdicts
from vedette.detect.model import Matrix, Model
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.catalogue import COLUMNS
from vedette.features.behaviour.focus import focus_of
from vedette.features.behaviour.tables import Snapshots
from vedette.records.packets import Row, Table
from vedette.records.taxonomy import Family

Address: TypeAlias = tuple[int, int]
_REPLIES = COLUMNS.index("reply_share")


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
    for row, found, subtype, confidence in zip(
        rows.tolist(), focus.tolist(), subtypes, verdicts.confidence(rows).tolist(), strict=True
    ):
        src_hi, src_lo, dst_hi, dst_lo, port, has, start, continued, proven = found
        window = _copy(snapshots.windows[row : row + 1])[0]
        at, sampled, standouts, *_ = snapshots.context[row].item()
        members = _copy(snapshots.connections[at : at + sampled + standouts])
        sighting = Sighting(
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
        forged_requests = (
            sighting.family is Family.REFLECTION_DDOS and features[row, _REPLIES] > 0.5
        )
        yield _from_the_victim(sighting) if forged_requests else sighting


def _copy(rows: Table) -> Table:
    """Many times faster than `rows.copy()`, which goes field by field."""
    return np.frombuffer(bytearray(rows.tobytes()), rows.dtype)


def _from_the_victim(sighting: Sighting) -> Sighting:
    """Where forged requests are in view their "client" is the victim, so turn everything round.

    Windows count only what clients send: the replies' volume is estimated from the sample.
    """
    sample, window = sighting.sample, sighting.window
    requests, replies = sample["packets"].sum(axis=0).clip(1)
    asked, answered = sample["payload"].sum(axis=0)
    headers = max(window["bytes"] / max(window["packets"], 1) - asked / requests, 0)
    for prefix in ("", "quick_", "second_"):
        window[f"{prefix}packets"] *= replies / requests
        window[f"{prefix}bytes"] = window[f"{prefix}packets"] * (answered / replies + headers)
    for part in ("hi", "lo", "port"):
        ends = [f"src_{part}", f"dst_{part}"]
        sample[ends] = sample[ends[::-1]].copy()
    for pair in ("packets", "payload"):
        sample[pair] = sample[pair][:, ::-1].copy()
    source, target, protocol, _ = sighting.pattern
    turned = {t.SWEEP: t.SERVICE, t.SERVICE: t.SWEEP, t.TARGET: t.SOURCE, t.SUBNET: t.PAIR}
    kind = turned.get(sighting.kind, sighting.kind)
    return replace(sighting, pattern=Pattern(target, source, protocol, None), kind=kind)
