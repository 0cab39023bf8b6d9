"""Taking in what sensors send. A bad message is refused, and stops no other."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from nats.aio.msg import Msg
from sqlalchemy import Connection

from vedette.errors import VedetteError
from vedette.fleet.centre.digests import Digest, Sighting
from vedette.fleet.centre.home import name_of
from vedette.fleet.centre.recording import Reports, record_reports
from vedette.fleet.codec import MessageError, decode
from vedette.fleet.reports import Beat, read_report
from vedette.fleet.subjects import REPORT, sender_of
from vedette.knowledge.audit import Deed, record_deed
from vedette.knowledge.database import Database, UnavailableError
from vedette.knowledge.history import record_statuses
from vedette.knowledge.members import Roster, record_vitals
from vedette.knowledge.schema import Origin
from vedette.records.packets import SECOND

Message = TypeVar("Message")


_REFUSALS_A_MINUTE = 10  # that are logged, for each sender

log = logging.getLogger(__name__)


class Intake:
    """If the database is away, a method raises `UnavailableError` and can be called again."""

    def __init__(self, database: Database) -> None:
        self._database, self._roster = database, Roster()
        self._refusals: Counter[Origin] = Counter()
        self._minute = 0

    def store_reports(self, messages: Sequence[Msg], now: int) -> tuple[Reports, Digest]:
        read = list(self._read(messages, read_report, now))
        stored = self._store(read, partial(record_reports, now=now), now)
        described = {origin.site for origin, report in stored if report.network}
        sightings = [
            Sighting.of(origin, event, report.changes.directions.get(event.incident.id))
            for origin, report in stored
            for event in report.changes.events
        ]
        probes = [(origin, probe) for origin, report in stored for probe in report.probes]
        trials = [(origin, report.trial) for origin, report in stored if report.trial]
        return stored, Digest(1, tuple(sightings), tuple(probes), tuple(trials), tuple(described))

    def store_beats(self, messages: Sequence[Msg], now: int) -> None:
        def write(connection: Connection, beats: list[tuple[Origin, Beat]]) -> None:
            record_statuses(connection, {origin: beat.status for origin, beat in beats}, now)
            record_vitals(connection, {origin: beat.vitals for origin, beat in beats}, now)

        beats = []
        for origin, beat in self._read(messages, partial(decode, Beat), now):
            if Origin(beat.status.site, beat.status.sensor) == origin:
                beats.append((origin, beat))
            else:
                self._refuse(origin, "it claims to be another sensor's", now)
        self._store(beats, write, now)

    def _read(
        self, messages: Sequence[Msg], read: Callable[[bytes], Message], now: int
    ) -> Iterator[tuple[Origin, Message]]:
        with self._database.transaction() as connection:
            self._roster.refresh(connection)
        for message in messages:
            origin = sender_of(message.subject)
            member = self._roster.members.get(origin)
            if member is None:
                self._refuse(origin, "its sender is not enrolled", now)
            elif member.revoked is not None and not _queued_before(message, member.revoked):
                self._refuse(origin, "its sender is revoked", now)
            else:
                try:
                    yield origin, read(message.data)
                except MessageError as error:
                    self._refuse(origin, str(error), now)

    def _store(
        self,
        items: list[tuple[Origin, Message]],
        write: Callable[[Connection, list[tuple[Origin, Message]]], None],
        now: int,
    ) -> list[tuple[Origin, Message]]:
        """Give those that were stored. One that the database will not have is found by halving."""
        try:
            if items:
                with self._database.transaction(write=True) as connection:
                    write(connection, items)
            return items
        except UnavailableError:
            raise
        except VedetteError as error:
            if middle := len(items) // 2:
                halves = items[:middle], items[middle:]
                return [item for half in halves for item in self._store(half, write, now)]
            self._refuse(items[0][0], str(error), now)
            return []

    def _refuse(self, origin: Origin, reason: str, now: int) -> None:
        if (minute := now // (60 * SECOND)) != self._minute:
            self._minute, self._refusals = minute, Counter()
        self._refusals[origin] += 1
        if (count := self._refusals[origin]) <= _REFUSALS_A_MINUTE:
            reason += " (no more are logged this minute)" * (count == _REFUSALS_A_MINUTE)
            log.warning("refused a message from %s: %s", name_of(origin), reason)
            deed = Deed(now, name_of(origin), "broker", "report", reason, allowed=False)
            with self._database.transaction(write=True) as connection:
                record_deed(connection, deed)


def _queued_before(message: Msg, time: int) -> bool:
    queued = message.subject.startswith(REPORT)
    return queued and message.metadata.timestamp.timestamp() * SECOND < time
