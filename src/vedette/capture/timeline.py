"""Several streams of packets as one, in order of time.

The merge takes whichever stream's next packet is earliest, so each keeps its own order, however
disordered its timestamps. A packet stamped far ahead of those after it goes with the one before, so
that it does not hold them up. A stream is not opened before its turn.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from vedette.records.packets import PACKET, SECOND, Table
from vedette.records.recordings import join_packets

_OPAQUE = np.dtype((np.void, PACKET.itemsize))  # NumPy copies rows with fields one field at a time
WITNESS = 16  # a packet's time is checked against that of the one so many later
_FAR = 5 * SECOND


class _Cursor:
    """The packets of a stream that are read and not yet merged."""

    def __init__(self, rank: int, batches: Iterator[Table]) -> None:
        self.rank = rank
        self._batches = batches
        self._peeked: deque[Table] = deque()
        self.packets = np.empty(0, PACKET)
        self.turns = np.empty(0, np.int64)  # each packet's time, raised so that none falls
        self.first = self.last = 0

    def refill(self) -> bool:
        while not len(self.packets):
            batch = self._peeked.popleft() if self._peeked else next(self._batches, None)
            if batch is None:
                return False
            self.packets, times = batch, batch["time"]
            credible = np.where(times - _FAR > self._witnesses(times), 0, times)
            self.turns = np.maximum.accumulate(np.maximum(credible, self.last))
            self.first, self.last = int(self.turns[0]), int(self.turns[-1])
        return True

    def _witnesses(self, times: Table) -> Table:
        """Later batches are read early only if the time has just leapt."""
        before = times[-WITNESS - 1] if len(times) > WITNESS else self.last
        while times[-WITNESS:].max() - _FAR > before and sum(map(len, self._peeked)) < WITNESS:
            if (batch := next(self._batches, None)) is None:
                break
            self._peeked.append(batch)
        known = np.concatenate([times, *(batch["time"][:WITNESS] for batch in self._peeked)])
        return np.concatenate([known, np.full(WITNESS, known[-1])])[WITNESS:][: len(times)]

    def take(self, time: int, rank: int) -> tuple[Table, Table]:
        """Remove the packets whose turn is no later than that of stream `rank` at `time`."""
        count = self.turns.searchsorted(time, "right" if self.rank <= rank else "left")
        taken = self.packets[:count], self.turns[:count]
        self.packets, self.turns = self.packets[count:], self.turns[count:]
        if len(self.turns):
            self.first = int(self.turns[0])
        return taken


def merge(streams: Iterable[tuple[int, Iterator[Table]]]) -> Iterator[Table]:
    """Merge streams of batches, each given with the time at which it starts."""
    waiting = deque(enumerate(sorted(streams, key=lambda stream: stream[0])))
    if len(waiting) == 1:
        yield from waiting.pop()[1][1]
    active: list[_Cursor] = []
    while (active := [cursor for cursor in active if cursor.refill()]) or waiting:
        horizon = min(((cursor.last, cursor.rank) for cursor in active), default=None)
        while waiting and (horizon is None or waiting[0][1][0] < horizon[0]):
            rank, (_, batches) = waiting.popleft()
            if (cursor := _Cursor(rank, batches)).refill():
                active.append(cursor)
                horizon = min(horizon or (cursor.last, rank), (cursor.last, rank))
        if horizon is None:
            return
        parts = [cursor.take(*horizon) for cursor in active if cursor.first <= horizon[0]]
        if len(parts) == 1:
            yield parts[0][0]
        else:
            order = np.concatenate([turns for _, turns in parts]).argsort(kind="stable")
            yield join_packets(part[0] for part in parts).view(_OPAQUE).take(order).view(PACKET)


def gather(batches: Iterator[Table], least: int) -> Iterator[Table]:
    """Join small batches until they have `least` packets, since each batch has a fixed cost."""
    held: list[Table] = []
    count = 0
    for batch in batches:
        held.append(batch)
        count += len(batch)
        if count >= least:
            yield join_packets(held) if len(held) > 1 else batch
            held, count = [], 0
    if count:
        yield join_packets(held)
