"""A scan's traffic over time, in the rows that a live sensor would have written as it went."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vedette.records.health import Resources
from vedette.records.judgements import Judgements
from vedette.records.packets import SECOND, Table

MAX_STRETCHES = 2000


@dataclass(slots=True)
class _Stretch:
    packets: int = 0
    bytes: int = 0
    windows: int = 0
    first: int = 2**63 - 1  # traffic numbers
    last: int = -1

    def add(self, other: "_Stretch") -> None:
        self.packets += other.packets
        self.bytes += other.bytes
        self.windows += other.windows
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)


class Stretches:
    """They begin at 10 s, and double in length whenever there are too many."""

    def __init__(self) -> None:
        self._length = 10 * SECOND
        self._stretches: dict[int, _Stretch] = {}

    def count(self, packets: Table) -> Table:
        places, starts, sizes = self._runs(packets["time"])
        weights = np.add.reduceat(packets["length"], starts, dtype=np.int64)
        distinct, which = np.unique(places, return_inverse=True)
        sums = (np.bincount(which, values).astype(np.int64).tolist() for values in (sizes, weights))
        self._add(distinct, [_Stretch(*both) for both in zip(*sums, strict=True)])
        return packets

    def note(self, judged: Judgements) -> None:
        # A window is judged at the end of its second.
        places, starts, sizes = self._runs(judged.windows["time"] - 1)
        runs = zip(sizes.tolist(), judged.numbers[starts].tolist(), strict=True)
        self._add(places, [_Stretch(0, 0, size, first, first + size - 1) for size, first in runs])

    def share_out(self, whole: Resources) -> list[Resources]:
        """Each stretch has the whole scan's CPU and memory, and its windows' share of the time."""
        windows = sum(stretch.windows for stretch in self._stretches.values()) or 1
        first, last = min(self._stretches, default=0), max(self._stretches, default=0)
        if last - first < 2 * MAX_STRETCHES:  # a lull was seen, unlike a time with no row
            self._stretches = {n: _Stretch() for n in range(first, last)} | self._stretches
        return [
            replace(
                whole,
                time=min((place + 1) * self._length, 2**63 - 1),
                span=self._length / SECOND,
                first_number=stretch.first if stretch.windows else None,
                last_number=stretch.last if stretch.windows else None,
                packets=stretch.packets,
                bytes=stretch.bytes,
                seconds={name: s * stretch.windows / windows for name, s in whole.seconds.items()},
            )
            for place, stretch in sorted(self._stretches.items())
        ]

    def _runs(self, times: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
        """For each run of times within one stretch: the stretch, the run's start and its size."""
        places = times // self._length
        starts = np.flatnonzero(np.diff(places, prepend=places[:1] - 1))
        return places[starts], starts, np.diff(starts, append=len(times))

    def _add(self, places: NDArray[np.int64], parts: list[_Stretch]) -> None:
        for place, part in zip(places.tolist(), parts, strict=True):
            self._stretches.setdefault(place, _Stretch()).add(part)
        while len(self._stretches) > MAX_STRETCHES:
            shorter, self._stretches = self._stretches, {}
            self._length *= 2
            for place, part in shorter.items():
                self._stretches.setdefault(place // 2, _Stretch()).add(part)
