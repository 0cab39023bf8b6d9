"""A bounded queue with a thread behind it, so that a slow consumer holds up nobody else."""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from vedette.errors import RefusedError, VedetteError, explain

Item = TypeVar("Item")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_LOSS_REMEMBERED = 600.0
_BACKLOG = 200  # with more waiting than this, a routine item replaces the one that it supersedes


@dataclass(slots=True)
class _Place(Generic[Item]):
    item: Item
    subject: Hashable


class Outbox(Generic[Item]):
    """Delivers items in order. After an `OSError` or a `VedetteError` it tries them again."""

    def __init__(
        self,
        name: str,
        deliver: Callable[[list[Item]], None],
        *,
        batch: int = 1,
        capacity: int = 10_000,
    ) -> None:
        self.name = name
        self.lost = 0
        self._deliver, self._batch, self._capacity = deliver, batch, capacity
        self._routine_capacity = capacity // 10
        self._items: deque[_Place[Item]] = deque()
        self._replaceable: dict[Hashable, _Place[Item]] = {}
        self._changed = threading.Condition()
        self._closed = False
        self._failure = self._loss = ""
        self._lost_at = self._busy_since = 0.0

    def __len__(self) -> int:
        return len(self._items)

    @property
    def trouble(self) -> str:
        now = time.monotonic()
        if self._failure:
            return f"{self._failure}; {len(self):,} waiting"
        if self.lost and now - self._lost_at < _LOSS_REMEMBERED:
            return f"{self.lost:,} lost, because {self._loss}"
        if (since := self._busy_since) and now - since > 10:
            return f"stuck for {now - since:,.0f} s; {len(self):,} waiting"
        return ""

    def put(self, item: Item, *, routine: bool = False, subject: Hashable = None) -> None:
        """Never waits. A routine item may be left out: the next on its subject supersedes it."""
        with self._changed:
            waiting, stale = len(self._items), self._replaceable.pop(subject, None)
            if routine and stale and waiting > _BACKLOG:
                stale.item, self._replaceable[subject] = item, stale
            elif waiting < (self._routine_capacity if routine else self._capacity):
                self._items.append(_Place(item, subject))
                if routine and subject is not None:
                    self._replaceable[subject] = self._items[-1]
                self._changed.notify()
            elif not routine:
                self._lose(1, "too many were waiting")

    def close(self) -> None:
        """Make `run` end once the queue is empty, or at the next failure."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def run(self) -> None:
        pause = _FIRST_PAUSE
        while items := self._next():
            closing, self._busy_since = self._closed, time.monotonic()
            try:
                self._deliver(items)
            except RefusedError as error:
                self._lose(len(items), str(error))
            except (OSError, VedetteError) as error:
                self._failure = explain(error)
                if closing:
                    return
                with self._changed:
                    self._changed.wait_for(lambda: self._closed, pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            pause, self._failure, self._busy_since = _FIRST_PAUSE, "", 0.0
            with self._changed:
                for _ in items:
                    self._items.popleft()

    def _next(self) -> list[Item]:
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._closed)
            places = list(islice(self._items, self._batch))
            for place in places:
                if self._replaceable.get(place.subject) is place:
                    del self._replaceable[place.subject]
            return [place.item for place in places]

    def _lose(self, count: int, reason: str) -> None:
        self.lost += count
        self._loss, self._lost_at = reason, time.monotonic()
