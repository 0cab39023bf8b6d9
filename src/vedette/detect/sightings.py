"""A sighting is one flagged window, with whom it is about."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from vedette.detect.chain import BENIGN, Verdicts
from vedette.detect.model import Model
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.catalogue import COLUMNS, Matrix
from vedette.features.behaviour.focus import focus_of
from vedette.features.behaviour.tables import Snapshots
from vedette.records.packets import Table
from vedette.records.taxonomy import Family

Address: TypeAlias = tuple[int, int]
_FAMILIES = tuple(Family)
_REPLIES = COLUMNS.index("reply_share")


class Pattern(NamedTuple):
    """What most of a window's connections share. None stands for "many"."""

    source: Address | None
    target: Address | None
    protocol: int
    port: int | None


class Window(NamedTuple):
    """The fields of a `WINDOW` row that cases use, as Python's numbers, which are far quicker."""

    src_hi: int
    src_lo: int
    dst_hi: int
    dst_lo: int
    port: int
    protocol: int
    kind: int
    first: int
    last: int
    time: int
    connections: int
    packets: int
    bytes: float
    fan: int
    bursts: int
    quick_connections: float
    quick_packets: float
    quick_bytes: float
    second_packets: float
    second_bytes: float

    @property
    def identity(self) -> tuple[float, ...]:
        """Its key, and when it began."""
        return self[:8]


@dataclass(slots=True)
class Sighting:
    """Its arrays are views of a whole batch's, so keep only a `detached` one."""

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
    window: Window
    features: Matrix
    sample: Table
    standouts: Table

    def detached(self) -> "Sighting":
        sample, standouts = copy_rows(self.sample), copy_rows(self.standouts)
        return replace(self, features=self.features.copy(), sample=sample, standouts=standouts)


def copy_rows(rows: Table) -> Table:
    """Many times faster than `rows.copy()`, which goes field by field."""
    return np.frombuffer(bytearray(rows.view(np.uint8).data), rows.dtype)


def sightings_in(
    model: Model, snapshots: Snapshots, features: Matrix, verdicts: Verdicts, first_number: int
) -> list[Sighting]:
    """In the snapshots' order."""
    rows = np.flatnonzero(verdicts.families != BENIGN)
    if not len(rows):
        return []
    families, subtypes = verdicts.families[rows], np.empty(len(rows), object)
    for index in np.flatnonzero(np.bincount(families)).tolist():
        chosen = families == index
        subtypes[chosen] = model.subtypes(_FAMILIES[index], features[rows[chosen]])
    windows = zip(*(snapshots.windows[name][rows].tolist() for name in Window._fields), strict=True)
    sightings = []
    for row, window, context, focus, family, subtype, confidence, path in zip(
        rows.tolist(),
        map(Window._make, windows),
        snapshots.context[rows].tolist(),
        focus_of(snapshots, rows).tolist(),
        families.tolist(),
        subtypes,
        verdicts.confidence(rows).tolist(),
        _paths(verdicts, rows),
        strict=True,
    ):
        src_hi, src_lo, dst_hi, dst_lo, port, *has, start, continued, proven = focus
        at, sampled, standouts = context[:3]
        sighting = Sighting(
            time=window.time,
            number=first_number + row,
            family=_FAMILIES[family],
            subtype=subtype,
            confidence=confidence,
            path=path,
            pattern=Pattern(
                (src_hi, src_lo) if has[0] else None,
                (dst_hi, dst_lo) if has[1] else None,
                window.protocol,
                port if has[2] else None,
            ),
            kind=window.kind,
            start=start,
            continued=continued,
            proven=proven,
            window=window,
            features=features[row],
            sample=snapshots.connections[at : at + sampled],
            standouts=snapshots.connections[at + sampled : at + sampled + standouts],
        )
        if sighting.family is Family.REFLECTION_DDOS and features[row, _REPLIES] > 0.5:
            sighting = _from_the_victim(sighting)
        sightings.append(sighting)
    return sightings


def _paths(verdicts: Verdicts, rows: Table) -> list[tuple[str, ...]]:
    """Most windows take the same few, so each is spelled out once."""
    turns = np.isnan(verdicts.scores) if verdicts.turns is None else verdicts.turns
    ways = list(map(tuple, turns[rows].tolist()))
    examples = dict(zip(ways, rows.tolist(), strict=True))
    paths = {way: verdicts.path(row) for way, row in examples.items()}
    return [paths[way] for way in ways]


def _from_the_victim(sighting: Sighting) -> Sighting:
    """Where forged requests are in view their "client" is the victim, so turn everything round.

    Windows count only what clients send: the replies' volume is estimated from the sample.
    """
    sample, window = copy_rows(sighting.sample), sighting.window
    requests, replies = sample["packets"].sum(axis=0).clip(1).tolist()
    asked, answered = sample["payload"].sum(axis=0).tolist()
    headers = max(window.bytes / max(window.packets, 1) - asked / requests, 0)
    gain, size = replies / requests, answered / replies + headers
    window = window._replace(
        packets=int(window.packets * gain),
        bytes=int(window.packets * gain) * size,
        quick_packets=window.quick_packets * gain,
        quick_bytes=window.quick_packets * gain * size,
        second_packets=window.second_packets * gain,
        second_bytes=window.second_packets * gain * size,
    )
    for part in ("hi", "lo", "port"):
        sample[f"src_{part}"] = sighting.sample[f"dst_{part}"]
        sample[f"dst_{part}"] = sighting.sample[f"src_{part}"]
    for pair in ("packets", "payload"):
        sample[pair] = sighting.sample[pair][:, ::-1]
    source, target, protocol, _ = sighting.pattern
    turned = {t.SWEEP: t.SERVICE, t.SERVICE: t.SWEEP, t.TARGET: t.SOURCE, t.SUBNET: t.PAIR}
    pattern, kind = Pattern(target, source, protocol, None), turned.get(window.kind, window.kind)
    return replace(sighting, pattern=pattern, kind=kind, window=window, sample=sample)
