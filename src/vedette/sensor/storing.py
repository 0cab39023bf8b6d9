"""Keeping a scan in the knowledge base, as a live sensor would have kept the same traffic."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from vedette.capture import Tally
from vedette.config import Settings
from vedette.knowledge import history
from vedette.knowledge.database import Database
from vedette.knowledge.incidents import record_events
from vedette.knowledge.retention import Retention
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.knowledge.windows import WindowBuffer, next_traffic_number
from vedette.records.addresses import direction_of, prefix_set
from vedette.records.incidents import Incident, IncidentEvent, Phase
from vedette.records.judgements import Findings
from vedette.risk import RiskModel
from vedette.risk.tracker import history_of
from vedette.sensor.ledger import Ledger

_EVENTS_AT_ONCE = 2000


class ScanStore:
    def __init__(self, settings: Settings, folder: StateFolder, database: Database) -> None:
        self.first_number = next_traffic_number(folder, time.time_ns())
        self._settings, self._database = settings, database
        self._origin = Origin(settings.sensor.site, settings.sensor.name)
        self._home = prefix_set(settings.network.home_networks)
        self._retention = Retention(folder, database, self._origin, settings.knowledge)
        self._windows = WindowBuffer(folder, settings.knowledge.benign_windows_per_second)
        self._ledger = Ledger(0)
        self._events: list[IncidentEvent] = []
        self._ended: list[Incident] = []

    def keep(self, findings: Findings) -> None:
        self._events += findings.events
        self._ended += [event.incident for event in findings.events if event.phase is Phase.END]
        if len(self._events) >= _EVENTS_AT_ONCE:
            self._store_events()
        for judged in findings.judgements:
            self._ledger.note(judged)
            self._windows.add(judged)
            if self._windows.full:
                self._windows.flush(time.time_ns())
                self._retention.fit(time.time_ns())

    def finish(self, tally: Tally, size: int) -> None:
        """`size` is the bytes of all the frames."""
        now, first, last = time.time_ns(), tally.first or 0, tally.last or 0
        self._store_events()
        self._windows.flush(now)
        self._retention.expire(now)
        disk = self._retention.fit(now)
        used = self._ledger.close(
            last, packets=tally.packets, size=size, dropped=0, disk=disk, since=first
        )
        scores = history_of(RiskModel(self._settings), self._ended, first, last)
        with self._database.transaction(write=True) as connection:
            history.record_resources(connection, self._origin, [used], now)
            history.record_risk(connection, self._origin, scores, now)

    def _store_events(self) -> None:
        events, self._events = self._events, []
        ways = {e.incident.id: way for e in events if (way := direction_of(e.incident, self._home))}
        with self._database.transaction(write=True) as connection:
            record_events(connection, self._origin, events, ways, time.time_ns())


@contextmanager
def storing(settings: Settings, folder: StateFolder) -> Iterator[ScanStore]:
    with folder.held(), closing(Database.of(folder, settings.knowledge, create=True)) as database:
        with database.transaction():  # a database that cannot be used is refused before the scan
            pass
        yield ScanStore(settings, folder, database)
