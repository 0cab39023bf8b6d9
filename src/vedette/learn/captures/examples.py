"""Labelled recordings as rows to train on."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vedette.config.detection import DetectionSettings
from vedette.detect.model import GATE
from vedette.detect.ripeness import ripeness
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.catalogue import COLUMNS, ENTROPIES, POSITION, SHARES, Matrix
from vedette.features.behaviour.describe import describe
from vedette.features.behaviour.tables import Snapshots
from vedette.features.behaviour.tracker import Tracker
from vedette.records.labels import Label, address_key, truth_of
from vedette.records.packets import Table
from vedette.records.recordings import TRUTHS, Recording, family_of
from vedette.records.taxonomy import DETECTED_FAMILIES, Family

STAGES = (*map(str, DETECTED_FAMILIES), GATE)
"""The order of the columns of `Examples.targets`."""
IGNORED = -1

_HOSTILE, _HARMLESS = 0.6, 0.2  # shares of a sample; between them a window teaches nothing
_KEY = hashlib.sha256(b"training").digest()
_KIND, _SIZE = COLUMNS.index("kind"), COLUMNS.index("client_size")
_MOST_STRAYS, _BLURRED = 0.3, 0.3  # of a window's connections, and of its features
_PROBE_SIZE = 100  # bytes of payload
_STAGE_OF = np.array([IGNORED, *(tuple(Family).index(family_of(truth)) for truth in TRUTHS[1:])])


@dataclass(frozen=True)
class Examples:
    features: Matrix
    targets: NDArray[np.int8]  # for each of STAGES: 1, 0 or IGNORED
    truth: NDArray[np.int8]  # an index into TRUTHS
    weights: Matrix

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Table) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Iterable["Examples"]) -> Self:
        empty = (np.empty((0, len(COLUMNS)), "f4"), np.empty((0, len(STAGES)), "i1"))
        every = [cls(*empty, np.empty(0, "i1"), np.empty(0, "f4")), *parts]
        return cls(*(np.concatenate([getattr(e, f.name) for e in every]) for f in fields(cls)))

    @property
    def harmless(self) -> Matrix:
        return self.features.compress(self.targets[:, STAGES.index(GATE)] == 0, axis=0)

    def weighted(self, factor: float) -> Self:
        return replace(self, weights=self.weights * np.float32(factor))

    def blurred(self, rng: np.random.Generator) -> Self:
        """As if some of each window's connections were strays.

        The simulator's attacks are pure, and a tree would split a share at exactly 0 or 1.
        """
        features = self.features.copy()
        strays = rng.random(len(self), np.float32) * _MOST_STRAYS
        for name in (*SHARES, *ENTROPIES):
            values, moved = features[:, POSITION[name]], rng.random(len(self)) < _BLURRED
            values += moved * strays * (1 - 2 * values if name in SHARES else 2)
        return replace(self, features=features)

    def thinned(self, most: int, rng: np.random.Generator, reserve: int = 0) -> Self:
        """At most so many of one recording's rows, shared fairly among truths and kinds of window.

        Their weights add up to the root of their number: a long capture counts for more than a
        short one, but cannot drown it. Up to `reserve` more harmless rows follow, with no weight.
        """
        order = rng.permutation(len(self))
        group = self.truth[order].astype(int) * t.KINDS + self.features[order, _KIND].astype(int)
        by_group = np.argsort(group, kind="stable")
        rank = np.arange(len(self)) - np.searchsorted(group[by_group], group[by_group])
        ranked = order[by_group[np.argsort(rank, kind="stable")]]
        kept, rest = self[np.sort(ranked[:most])], ranked[most:]
        spare = self[rest[self.truth[rest] == 0][:reserve]].weighted(0)
        return self.joined([kept.weighted(max(len(kept), 1) ** -0.5), spare])


def room_for(packets: Table) -> DetectionSettings:
    """Tables that a recording cannot fill, and so give the usual results, but are quick to make."""
    usual, most = DetectionSettings(), len(packets) + 4096
    return DetectionSettings(
        max_connections=min(most, usual.max_connections),
        max_windows=min(t.KINDS * most, usual.max_windows),
    )


def examples_of(recording: Recording, also_right: Sequence[Family] = ()) -> Examples:
    """Every ripe window. A family that is `also_right` is taught neither way on hostile ones."""
    oracle = _Oracle(recording) if recording.truth.any() else None
    parts = []
    for snapshots in _snapshots(recording.packets):
        truth = oracle.judge(snapshots) if oracle else np.zeros(len(snapshots.connections), np.int8)
        parts.append(_teach(describe(snapshots), *_commonest(snapshots, truth), also_right))
    every = Examples.joined(parts)
    return every[(every.targets != IGNORED).any(axis=1)]


def labelled_examples(snapshots: Snapshots, features: Matrix, labels: Sequence[Label]) -> Examples:
    """A row for every window, whether or not it teaches anything."""
    truth = truth_of(snapshots.connections, labels, ("start", "last"))
    return _teach(features, *_commonest(snapshots, truth), ())


def _commonest(snapshots: Snapshots, truth: Table) -> tuple[Table, Table]:
    """For each window: its connections' commonest truth besides benign, and that truth's share."""
    at, sampled = snapshots.context["at"], snapshots.context["sampled"]
    values = np.unique(np.append(truth, 0))
    counts = np.cumsum(np.append(0, truth)[:, None] == values, axis=0) * (values != 0)
    shares = (counts[at + sampled] - counts[at]) / sampled[:, None]
    return values[shares.argmax(axis=1)], shares.max(axis=1)


def _snapshots(packets: Table) -> Iterator[Snapshots]:
    tracker = Tracker(room_for(packets), _KEY)
    return chain(tracker.feed(packets), tracker.flush())


def _teach(features: Matrix, truth: Table, share: Table, also_right: Sequence[Family]) -> Examples:
    ripe = ripeness(features)
    ripe = np.column_stack([ripe, ripe.any(axis=1)])
    kind = features[:, _KIND]
    # A victim's replies to a flood look like a sweep, and must not be taken for one.
    harmless = (share < _HARMLESS) | (truth < 0) & np.isin(kind, (t.PAIR, t.SWEEP, t.SOURCE))
    hostile = (share >= _HOSTILE) & (truth > 0)
    # An infected host's label covers its ordinary conversations too.
    hostile &= (truth != TRUTHS.index("spreading")) | (kind != t.CONVERSATION)

    targets = np.where(ripe & (harmless | hostile)[:, None], 0, IGNORED).astype(np.int8)
    rows = np.flatnonzero(hostile)
    own = _STAGE_OF[truth[rows]]
    targets[rows, own] = targets[rows, -1] = np.where(ripe[rows, own], 1, IGNORED)
    # One sender's share of a flood can be just like a scan. Grouping sorts that out.
    flooding = (own == STAGES.index(Family.NETWORK_DDOS)) & (features[rows, _SIZE] < _PROBE_SIZE)
    targets[rows[flooding], STAGES.index(Family.SCAN)] = IGNORED
    for family in also_right:
        targets[rows, STAGES.index(family)] = IGNORED
    truth = (truth * hostile).astype(np.int8)
    return Examples(features, targets, truth, np.ones(len(truth), np.float32))


class _Oracle:
    """Gives a connection the truth of the first packet between its hosts since it began."""

    def __init__(self, recording: Recording) -> None:
        packets = recording.packets
        self._origin = int(packets["time"].min())
        pair, direction = _pairs(packets)
        self._pairs, rank = np.unique(pair, return_inverse=True)
        places = self._places(rank, packets["time"])
        order = np.argsort(places, kind="stable")
        self._sorted, self._truth = places[order], (recording.truth * direction)[order]

    def _places(self, rank: Table, time: Table) -> Table:
        milliseconds = ((time - self._origin) // 10**6).clip(0, (1 << 38) - 1)
        return rank.astype(np.int64) << 38 | milliseconds  # type: ignore[no-any-return]

    def judge(self, snapshots: Snapshots) -> Table:
        pair, direction = _pairs(snapshots.connections)
        rank = np.searchsorted(self._pairs, pair).clip(0, len(self._pairs) - 1)
        found = np.searchsorted(self._sorted, self._places(rank, snapshots.connections["start"]))
        found = found.clip(0, len(self._sorted) - 1)
        found -= self._sorted[found] >> 38 > rank
        return self._truth[found] * direction


def _pairs(rows: Table) -> tuple[Table, Table]:
    """A key that is the same both ways, and 1 or -1 for the way."""
    source, target = (address_key(rows[f"{e}_hi"], rows[f"{e}_lo"]) for e in ("src", "dst"))
    pair = address_key(np.minimum(source, target), np.maximum(source, target) + rows["protocol"])
    return pair, np.where(source <= target, 1, -1).astype(np.int8)
