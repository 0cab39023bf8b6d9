"""Where a live sensor's packets come from: interfaces, or a capture on standard input."""

import select
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vedette.capture import FRAME, Captures, Decoder
from vedette.capture.ring import RETIRE_MILLISECONDS, Ring
from vedette.config.sensor import SensorSettings
from vedette.records.health import Link
from vedette.records.packets import PACKET, Table
from vedette.records.recordings import join_packets
from vedette.records.times import SECOND

_BEAT_SECONDS = 0.25  # how often time passes on a silent link
_RING_LATENESS = 4 * RETIRE_MILLISECONDS * 1_000_000  # a block can wait out two timers
_PIPE_LATENESS = 2 * SECOND  # tcpdump holds packets for up to a second
_MOST_PIPE_LATENESS = 600 * SECOND
_MOST_AT_ONCE = 1 << 17
_NO_PACKETS = np.empty(0, PACKET)


@dataclass(frozen=True, slots=True)
class Delivery:
    packets: Table
    horizon: int  # no packet from before this time is still to come; 0 if that is not known


class Feed(Protocol):
    """One thread runs a feed, and another takes from it."""

    @property
    def links(self) -> tuple[Link, ...]: ...

    @property
    def waiting(self) -> int:
        """The packets that are captured and not yet taken."""

    def run(self) -> None: ...

    def stop(self) -> None:
        """End after what has been captured so far."""

    def take(self) -> Delivery | None:
        """Wait for a fraction of a second at most. None is the end."""


class _Queue:
    """The part that both feeds share."""

    def __init__(self, capacity: int) -> None:
        self.waiting = 0
        self._capacity = capacity
        self._deliveries: list[Delivery] = []
        self._changed = threading.Condition()
        self._ended = False

    def take(self) -> Delivery | None:
        with self._changed:
            self._changed.wait_for(lambda: self._deliveries or self._ended, 2 * _BEAT_SECONDS)
            if not self._deliveries:
                return None if self._ended else Delivery(_NO_PACKETS, self._idle_horizon())
            count = size = 0
            while count < len(self._deliveries) and size < _MOST_AT_ONCE:
                size += len(self._deliveries[count].packets)
                count += 1
            taken, self._deliveries = self._deliveries[:count], self._deliveries[count:]
            self.waiting -= size
            self._changed.notify_all()
        return Delivery(
            join_packets([part.packets for part in taken]), max(d.horizon for d in taken)
        )

    def _idle_horizon(self) -> int:
        return 0

    def _put(self, packets: Table, horizon: int) -> None:
        with self._changed:
            self._deliveries.append(Delivery(packets, horizon))
            self.waiting += len(packets)
            self._changed.notify_all()

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()


class Interfaces(_Queue):
    """Several interfaces as one stream in order of time. When detection lags, it drops."""

    def __init__(self, names: Sequence[str], settings: SensorSettings) -> None:
        super().__init__(settings.queue_packets)
        self._rings = [
            Ring(name, megabytes=settings.ring_megabytes, promiscuous=settings.promiscuous)
            for name in dict.fromkeys(names)
        ]
        self._held = _NO_PACKETS  # until no other interface can have anything earlier
        self._stop_at = float("inf")

    @property
    def links(self) -> tuple[Link, ...]:
        return tuple(ring.link for ring in self._rings)

    def stop(self) -> None:
        self._stop_at = min(self._stop_at, time.monotonic() + _RING_LATENESS / SECOND)

    def run(self) -> None:
        poller = select.poll()
        for ring in self._rings:
            poller.register(ring, select.POLLIN)
        checked, last = 0.0, False
        try:
            self._check()
            while not last:
                patience = _BEAT_SECONDS / 4 if len(self._held) else _BEAT_SECONDS
                failed = any(what & select.POLLERR for _, what in poller.poll(patience * 1000))
                now = time.monotonic()
                last = now >= self._stop_at
                self._drain(last=last)
                if failed or last or now - checked >= 1:
                    checked = now
                    self._check()
        finally:
            self._end()

    def close(self) -> None:
        for ring in self._rings:
            ring.close()

    def _check(self) -> None:
        for ring in self._rings:
            ring.check()

    def _drain(self, *, last: bool) -> None:
        horizon = time.time_ns() - _RING_LATENESS
        batches = []
        room = self._capacity - self.waiting - len(self._held)
        for ring in self._rings:
            taken = 0
            while (packets := ring.read()) is not None:
                kept = packets[: max(room, 0)]
                ring.dropped += len(packets) - len(kept)
                room -= len(kept)
                if len(kept):
                    batches.append(kept)
                taken += len(packets)
                if taken >= _MOST_AT_ONCE and len(packets) and not last:
                    horizon = min(horizon, int(packets["time"][-1]))  # the rest has its turn next
                    break
        if len(self._rings) == 1:
            self._put(join_packets(batches or [_NO_PACKETS]), horizon)
            return
        packets = join_packets([self._held, *batches])
        times = packets["time"]
        if len(times) and (last or times.max() > time.time_ns() + SECOND):  # the clock went back
            due = len(times)
        else:
            due = int(np.count_nonzero(times <= horizon))
        packets = packets.take(np.argsort(times, kind="stable"))
        self._held = packets[due:]
        self._put(packets[:due], horizon)


class Pipe(_Queue):
    """A capture on standard input. When detection lags, its writer waits."""

    def __init__(self, settings: SensorSettings) -> None:
        super().__init__(min(settings.queue_packets, 2 * _MOST_AT_ONCE))
        self.reader = Captures("-")
        Decoder().decode(b"\0", np.empty(0, FRAME))  # compiles now, while no writer is waiting
        self._bytes = 0
        # The writer's clock less ours, by each of the latest packets: one may be stamped wrong.
        self._leads: deque[int] = deque(maxlen=2)
        self._lateness, self._horizon = _PIPE_LATENESS, 0

    @property
    def links(self) -> tuple[Link, ...]:
        tally = self.reader.tally
        skipped = sum(tuple(tally.skipped.values()))
        return (Link("stdin", tally.packets, self._bytes, skipped=skipped),)

    def stop(self) -> None:
        self._end()

    def run(self) -> None:
        for packets in self.reader:
            with self._changed:
                self._changed.wait_for(lambda: self.waiting < self._capacity or self._ended)
                if self._ended:
                    return
                self._allow_for(int(packets["time"][0]))
                self._bytes += int(packets["length"].sum())
                self._leads += (packets["time"][-2:] - time.monotonic_ns()).tolist()
                self._put(packets, 0)
        self._end()

    def _idle_horizon(self) -> int:
        """The writer's clock may not be ours, so time runs on from its last packet."""
        if not self._leads:
            return 0
        self._horizon = max(min(self._leads) + time.monotonic_ns() - self._lateness, 0)
        return self._horizon

    def _allow_for(self, stamp: int) -> None:
        """Without -U, tcpdump keeps a quiet link's packets until it has a buffer full."""
        overdue, self._horizon = self._horizon - stamp, 0
        if overdue > 0:
            self._lateness = min(2 * (self._lateness + overdue), _MOST_PIPE_LATENESS)
