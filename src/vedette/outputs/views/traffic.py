"""Packets over time, counted in bounded memory without knowing the span in advance."""

from collections import Counter

import numpy as np

from vedette.outputs.views.charts import Axis, Plot
from vedette.records.packets import Table
from vedette.records.times import SECOND

_MOST_BUCKETS = 1 << 14


class Traffic:
    def __init__(self) -> None:
        self._shift = 20  # a bucket spans 2**shift nanoseconds: a millisecond, to begin with
        self._counts: Counter[int] = Counter()
        self._arrays: Table | None = None  # the same, once they are asked for

    def add(self, packets: Table) -> None:
        if not len(packets):
            return
        buckets = packets["time"] >> self._shift
        # Packets are nearly in order, so there are few runs.
        firsts = np.flatnonzero(np.r_[True, buckets[1:] != buckets[:-1]])
        distinct, which = np.unique(buckets[firsts], return_inverse=True)
        counts = np.bincount(which, np.diff(firsts, append=len(buckets))).astype(np.int64)
        self._counts.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
        while len(self._counts) > _MOST_BUCKETS:
            finer, self._counts = self._counts, Counter()
            self._shift += 1
            for bucket, count in finer.items():
                self._counts[bucket >> 1] += count
        self._arrays = None

    def between(self, start: int, end: int, columns: int) -> tuple[Axis, Plot]:
        """Each column holds the same number of whole buckets, so steady traffic looks steady."""
        if self._arrays is None:
            self._arrays = np.array(list(self._counts.items()), np.int64).reshape(-1, 2).T
        first, last = start >> self._shift, end >> self._shift
        together = -(-(last - first + 1) // columns)
        axis = Axis(first << self._shift, together << self._shift, (last - first) // together + 1)
        buckets, counts = self._arrays
        column = (buckets - first) // together
        within = (column >= 0) & (column < axis.columns)
        totals = np.bincount(column[within], counts[within], axis.columns)
        return axis, Plot("traffic", "Packets a second", (totals * SECOND / axis.width).tolist())
