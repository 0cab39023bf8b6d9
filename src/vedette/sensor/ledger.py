"""What detection has cost, gathered into one `Resources` row for each stretch of traffic."""

import threading
import time

import psutil

from vedette.records.health import Resources
from vedette.records.judgements import Judgements
from vedette.records.times import SECOND


class Ledger:
    """One thread may note judgements while another closes stretches."""

    def __init__(self, now: int) -> None:
        self._lock = threading.Lock()
        self._process = psutil.Process()
        self._all_seconds: dict[str, float] = {}
        self._seconds: dict[str, float] = {}
        self._numbers: tuple[int, int] | None = None
        self._opened = (now, time.monotonic(), time.process_time(), 0, 0, 0)

    @property
    def seconds(self) -> dict[str, float]:
        """The time spent in the gate and in each detector, since the start."""
        with self._lock:
            return dict(self._all_seconds)

    @property
    def memory(self) -> int:
        return self._process.memory_info().rss

    def note(self, judged: Judgements) -> None:
        with self._lock:
            for totals in (self._seconds, self._all_seconds):
                for stage, seconds in judged.seconds.items():
                    totals[stage] = totals.get(stage, 0) + seconds
            if len(judged.numbers):
                first = self._numbers[0] if self._numbers else int(judged.numbers[0])
                self._numbers = first, int(judged.numbers[-1])

    def close(self, now: int, *, packets: int, size: int, dropped: int, disk: int) -> Resources:
        """End a stretch, given the running totals of traffic, and begin the next."""
        with self._lock:
            first, last = self._numbers or (None, None)
            seconds, self._seconds, self._numbers = self._seconds, {}, None
        wall, cpu = time.monotonic(), time.process_time()
        then, old_wall, old_cpu, old_packets, old_size, old_dropped = self._opened
        self._opened = (now, wall, cpu, packets, size, dropped)
        return Resources(
            time=now,
            span=max(now - then, 0) / SECOND,
            first_number=first,
            last_number=last,
            packets=packets - old_packets,
            bytes=size - old_size,
            dropped=dropped - old_dropped,
            cpu=(cpu - old_cpu) / max(wall - old_wall, 1e-3),
            memory=self.memory,
            disk=disk,
            seconds=seconds,
        )
