"""Keeping a scan in the knowledge base, as a live sensor would have kept the same traffic."""

import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from vedette.capture import Captures
from vedette.config import Settings
from vedette.detect.model import Model
from vedette.errors import VedetteError
from vedette.knowledge import history
from vedette.knowledge.database import Database
from vedette.knowledge.incidents import Query, find_incidents, record_events
from vedette.knowledge.retention import Retention
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.knowledge.windows import WindowBuffer, next_traffic_number
from vedette.records.addresses import directions_of, prefix_set
from vedette.records.incidents import IncidentEvent
from vedette.records.judgements import Findings
from vedette.records.packets import Table
from vedette.risk import RiskModel
from vedette.risk.tracker import history_of
from vedette.sensor.learning import Follower
from vedette.sensor.ledger import Ledger
from vedette.sensor.pipeline import Pipeline
from vedette.sensor.scan import Scan, run_scan
from vedette.sensor.sieve import Sieve
from vedette.sensor.stretches import Stretches

_EVENTS_AT_ONCE = 2000


class _Store:
    def __init__(self, settings: Settings, folder: StateFolder, database: Database) -> None:
        self._settings, self._database = settings, database
        self.origin = Origin(settings.sensor.site, settings.sensor.name)
        self._home = prefix_set(settings.network.home_networks)
        self._retention = Retention(folder, database, self.origin, settings.knowledge)
        self._windows = WindowBuffer(folder, settings.knowledge.benign_windows_per_second)
        self._ledger, self.stretches = Ledger(0), Stretches()
        self._events: list[IncidentEvent] = []
        self._began = time.time_ns()
        self.sieve = Sieve()

    def keep(self, findings: Findings) -> None:
        findings.events = list(filter(None, map(self.sieve.sift, findings.events)))
        self._events += findings.events
        if len(self._events) >= _EVENTS_AT_ONCE:
            self._store_events()
        for judged in findings.judgements:
            self._ledger.note(judged)
            self.stretches.note(judged)
            self._windows.add(judged)
            if self._windows.full:
                self._windows.flush(time.time_ns())
                self._retention.fit(time.time_ns())

    def finish(self, scan: Scan) -> None:
        tally = scan.tally
        now, first, last = time.time_ns(), tally.first or 0, tally.last or 0
        self._store_events()
        self._windows.flush(now)
        self._retention.expire(now)
        disk = self._retention.fit(now)
        used = self.stretches.share_out(
            self._ledger.close(0, packets=0, size=0, dropped=0, disk=disk)
        )
        scores = history_of(RiskModel(self._settings), scan.incidents, first, last)
        with self._database.transaction(write=True) as connection:
            history.record_resources(connection, self.origin, used, now)
            history.record_risk(connection, self.origin, scores, now)

    def end_unfinished(self) -> None:
        """An interrupted scan must leave no incident that seems to go on for ever."""
        site, sensor = self.origin.site, self.origin.sensor
        mine = Query(site=site, sensor=sensor, open=True, stored_after=self._began)
        with self._database.transaction(write=True) as connection:
            ends = [one.ended() for one in find_incidents(connection, mine, limit=None)]
            ways = directions_of(ends, self._home)
            record_events(connection, self.origin, ends, ways, time.time_ns())

    def _store_events(self) -> None:
        events, self._events = self._events, []
        ways = directions_of(events, self._home)
        with self._database.transaction(write=True) as connection:
            record_events(connection, self.origin, events, ways, time.time_ns())


def scan_and_store(
    reader: Captures, batches: Iterable[Table], model: Model, settings: Settings, state: Path
) -> Scan:
    folder = StateFolder(settings.knowledge.folder(state))
    with folder.held(), closing(Database.of(folder, settings.knowledge, create=True)) as database:
        with database.transaction():  # a database that cannot be used is refused before the scan
            pass
        store = _Store(settings, folder, database)
        first = next_traffic_number(folder, time.time_ns())
        pipeline = Pipeline(model, settings.detection, first_number=first)
        follower = Follower(pipeline, database, folder, store.origin, time.time_ns)
        follower.begin()
        reader.tally.warnings += [fault.message for fault in follower.faults()]
        store.sieve.filters.append(follower.silencer.sift)
        counted = map(store.stretches.count, batches)
        try:
            result = run_scan(reader, counted, pipeline, settings, store.keep)
            store.finish(result)
        except BaseException:
            with suppress(VedetteError):
                store.end_unfinished()
            raise
        held = {match.incident for match in follower.silencer.matches}
        follower.save_matches()
        follower.save_records()
    return replace(result, silenced=len(held - {incident.id for incident in result.incidents}))
