"""The thread that writes to the knowledge base. Whatever fails there, detection goes on."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol, TypeVar

from sqlalchemy import Connection

from vedette.config import Settings
from vedette.errors import VedetteError, explain
from vedette.knowledge import history, responses
from vedette.knowledge.database import Database, UnavailableError
from vedette.knowledge.incidents import Query, StoredIncident, find_incidents
from vedette.knowledge.journal import Changes, Journal
from vedette.knowledge.retention import LOW_SPACE, Retention
from vedette.knowledge.schema import Origin
from vedette.knowledge.standings import find_standings
from vedette.knowledge.state import StateFolder
from vedette.knowledge.windows import WindowBuffer, remove_scraps
from vedette.records.health import Fault, Resources, Status
from vedette.records.incidents import Incident
from vedette.records.responses import Block, Order
from vedette.records.times import DAY, SECOND
from vedette.risk import RiskModel, Score
from vedette.risk.tracker import MAX_INCIDENTS

Item = TypeVar("Item")

_TIDY_EVERY, _TIDY_RETRY = 3600 * SECOND, 60 * SECOND
_WINDOWS_WAIT = 300 * SECOND
_WINDOWS_WAIT_IN_INCIDENT = 20 * SECOND  # someone may be looking at the evidence


@dataclass(frozen=True, slots=True)
class Inheritance:
    """What earlier runs left."""

    unfinished: list[StoredIncident]
    recent: list[Incident]
    blocks: list[Block]  # the oldest first
    scores: list[Score]


class Recorder(Protocol):
    """Something that must be stored if, and only if, the changes are."""

    def record(self, connection: Connection, entries: Sequence[Changes], now: int) -> None: ...

    def committed(self) -> None: ...


class Keeper:
    """Other threads append to its queues. Its callbacks are called on its own thread."""

    def __init__(self, settings: Settings, folder: StateFolder, clock: Callable[[], int]) -> None:
        self.origin = Origin(settings.sensor.site, settings.sensor.name)
        self.database = Database.of(folder, settings.knowledge, create=True)
        self.journal = Journal(folder)
        self.windows = WindowBuffer(folder, settings.knowledge.benign_windows_per_second)
        self.scores: deque[Score] = deque(maxlen=100_000)
        self.resources: deque[Resources] = deque(maxlen=10_000)
        self.statuses: deque[Status] = deque(maxlen=1)
        self.obeyed: deque[Order] = deque()
        self.on_inheritance: Callable[[Inheritance], None] = lambda inheritance: None
        self.on_order: Callable[[Order, Incident | None], None] = lambda order, incident: None
        self.recorders: list[Recorder] = []
        self.disk = 0  # bytes of state
        self._settings, self._folder, self._clock = settings, folder, clock
        self._retention = Retention(folder, self.database, self.origin, settings.knowledge)
        self._troubles: dict[str, str] = {}
        self._handed: set[Order] = set()
        self._wake = threading.Event()
        self._recovered = self._stopping = self._cramped = self._eventful = False
        self._tidied, self._flushed = 0, clock()

    @property
    def faults(self) -> list[Fault]:
        faults = [Fault("storage", job, text) for job, text in self._troubles.copy().items()]
        if self._cramped:
            message = f"the disk of {self._folder.path} is full: only incidents are being stored"
            faults.append(Fault("disk", "", message))
        if lost := self.journal.lost:
            faults.append(Fault("storage", "journal", f"{lost:,} changes could not be stored"))
        return faults

    def open(self) -> None:
        """Refuse a database that will never work. One that is only away is tried again later."""
        remove_scraps(self._folder)
        self._folder.keep_reserve()
        with suppress(UnavailableError):
            self._recover()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopping = True
        self.wake()

    def run(self) -> None:
        last = False
        while not last:
            self._wake.wait(1)
            self._wake.clear()
            last = self._stopping
            self._step(self._clock(), last=last)
        self.database.close()
        self.journal.close()

    def _step(self, now: int, *, last: bool) -> None:
        with self._attempt("windows"):
            was_cramped, self._cramped = self._cramped, self._folder.free_bytes() < LOW_SPACE
            if was_cramped and not self._cramped:
                self._folder.keep_reserve()
            self._store_windows(now, last=last)
        with self._attempt("database"):
            if not self._recovered:
                self._recover()
            self._store_changes(now, lambda: min(self.journal.entries, 200))
            self._take_orders()
            self._store_history(now)
        pause = _TIDY_RETRY if "retention" in self._troubles else _TIDY_EVERY
        due = abs(now - self._tidied) >= pause or self.disk > self._retention.cap
        if due and not last:
            self._tidied, self.disk = now, min(self.disk, self._retention.cap)
            with self._attempt("retention"):
                try:
                    self._retention.expire(now)
                finally:  # the cap holds even if the archive cannot be written
                    self.disk = self._retention.fit(now)

    @contextmanager
    def _attempt(self, job: str) -> Iterator[None]:
        try:
            yield
        except (OSError, VedetteError) as error:
            self._troubles[job] = explain(error)
            with suppress(OSError):
                if self.database.embedded and job == "database" and self._retention.make_room():
                    self.wake()
        else:
            self._troubles.pop(job, None)

    def _recover(self) -> None:
        now, origin = self._clock(), self.origin
        self._store_changes(now, lambda: min(self.journal.inherited, 200))
        memory = RiskModel(self._settings).memory
        remembered = now - int(self._settings.response.offence_days * DAY)
        site, sensor = origin.site, origin.sensor
        with self.database.transaction() as connection:
            unfinished = Query(site=site, sensor=sensor, open=True)
            recent = Query(site=site, sensor=sensor, since=now - memory)
            blocks = responses.find_blocks(
                connection, origin, expiring_after=remembered, limit=200_000
            )
            inheritance = Inheritance(
                find_incidents(connection, unfinished, limit=None),
                [s.incident for s in find_incidents(connection, recent, limit=MAX_INCIDENTS)],
                [block for _, block in reversed(blocks)],
                [score for _, score in find_standings(connection, origin)],
            )
        self._recovered = True
        self.on_inheritance(inheritance)

    def _store_changes(self, now: int, count: Callable[[], int]) -> None:
        while entries := self.journal.peek(count()):
            with self.database.transaction(write=True) as connection:
                responses.record_changes(connection, self.origin, entries, now)
                for recorder in self.recorders:
                    recorder.record(connection, entries, now)
            self.journal.confirm(len(entries))
            for recorder in self.recorders:
                recorder.committed()
            self._eventful |= any(entry.events for entry in entries)
            self.disk += 2000 * sum(map(len, entries))  # a guess, until it is next measured

    def _take_orders(self) -> None:
        with _draining(self.obeyed) as done:
            if done:
                with self.database.transaction(write=True) as connection:
                    responses.retire_orders(connection, done)
                self._handed.difference_update(done)
        with self.database.transaction() as connection:
            for order in responses.pending_orders(connection, self.origin):
                if order not in self._handed:
                    query = Query(
                        id=order.subject, site=self.origin.site, sensor=self.origin.sensor
                    )
                    found = find_incidents(connection, query) if order.action == "block" else []
                    self._handed.add(order)
                    self.on_order(order, found[0].incident if len(found) == 1 else None)

    def _store_history(self, now: int) -> None:
        if self._cramped and self.database.embedded:
            return
        with (
            _draining(self.scores) as scores,
            _draining(self.resources) as resources,
            _draining(self.statuses) as statuses,
        ):
            if scores or resources or statuses:
                with self.database.transaction(write=True) as connection:
                    history.record_risk(connection, self.origin, scores, now)
                    history.record_resources(connection, self.origin, resources, now)
                    for status in statuses:
                        history.record_status(connection, self.origin, status, now)
                self.disk += 400 * (len(scores) + len(resources))

    def _store_windows(self, now: int, *, last: bool) -> None:
        wait = _WINDOWS_WAIT_IN_INCIDENT if self._eventful else _WINDOWS_WAIT
        if last or self.windows.full or abs(now - self._flushed) >= wait:
            self._flushed, self._eventful = now, False
            self.disk += self.windows.flush(now, discard=self._cramped)


@contextmanager
def _draining(queue: deque[Item]) -> Iterator[list[Item]]:
    """Take what is in a queue, and put it back if the block fails."""
    items = [queue.popleft() for _ in range(len(queue))]
    try:
        yield items
    except BaseException:
        room = len(items) if queue.maxlen is None else queue.maxlen - len(queue)
        queue.extendleft(items[::-1][:room])
        raise
