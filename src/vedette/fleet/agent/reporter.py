"""Filling a sensor's spool."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from vedette.fleet.addresses import is_local
from vedette.fleet.agent.probes import Probes
from vedette.fleet.codec import MAX_BYTES, decode, encode
from vedette.fleet.notices import Verdicts
from vedette.fleet.reports import MOST_VERSIONS, SCORES, Report, messages_of
from vedette.fleet.verdicts import difference, latest_verdicts
from vedette.knowledge.history import resource_history
from vedette.knowledge.journal import Changes
from vedette.knowledge.memos import find_memo, keep_memo
from vedette.knowledge.spool import Spool
from vedette.knowledge.versions import Version, find_versions
from vedette.records.addresses import prefix_set
from vedette.records.packets import SECOND
from vedette.records.wording import size_text
from vedette.sensor.live import Sensor

SUMMARY_SECONDS = 10

_SENT = "verdicts sent"

log = logging.getLogger(__name__)


class Reporter:
    """It is the keeper's recorder, so an incident is spooled if and only if it is stored."""

    def __init__(self, sensor: Sensor) -> None:
        own, knowledge = sensor.settings.fleet, sensor.settings.knowledge
        cap = min(own.spool_megabytes, knowledge.max_megabytes / 4)
        self.spool, self.probes = Spool(sensor.origin, int(cap * 1_000_000)), Probes()
        self.committed: Callable[[], None] = lambda: None
        self._sensor = sensor
        self._measured = time.time_ns()
        self._packets = 0
        self._network: object = None  # these two as they were last spooled
        self._versions: object = None
        self._lost = 0

    def record(self, connection: Connection, entries: Sequence[Changes], now: int) -> None:
        for routine in (False, True):
            if alike := [entry for entry in entries if entry.routine == routine]:
                together = Changes(
                    tuple(event for entry in alike for event in entry.events),
                    {id: way for entry in alike for id, way in entry.directions.items()},
                    tuple(block for entry in alike for block in entry.blocks),
                    tuple(response for entry in alike for response in entry.responses),
                )
                for message in messages_of(together):
                    self.spool.add(connection, message, now, routine=routine)

    def add(self, connection: Connection, report: Report, now: int, routine: bool = False) -> None:
        if report == Report(1):
            return
        if len(message := encode(report)) <= MAX_BYTES:
            self.spool.add(connection, message, now, routine=routine)
        else:
            what = "[network]" if report.network else "a report"
            log.error("%s cannot go to the centre: it is over %s", what, size_text(MAX_BYTES))

    def add_versions(self, connection: Connection, now: int) -> None:
        self.add(connection, Report(1, versions=self._brief_versions(connection), time=now), now)

    def summarise(self, now: int) -> None:
        """Spool resource use, probes, and what has changed of verdicts, models and `[network]`."""
        sensor, network = self._sensor, self._sensor.settings.network
        home = prefix_set(network.home_networks)
        packets = sum(link.packets for link in sensor.status.links)
        idle, self._packets = SUMMARY_SECONDS * SECOND * (packets == self._packets), packets
        probes = self.probes.summary(home.__contains__ if home else is_local, idle)
        if any(fault.kind == "one-way" for fault in sensor.status.faults):
            probes = ()
        with sensor.database.transaction(write=True) as connection:
            used = resource_history(connection, sensor.origin, self._measured + 1)[:1000]
            self.add(connection, Report(1, resources=tuple(used), probes=probes), now, routine=True)
            again = self.spool.lost > self._lost  # a full spool may have given any of these up
            if again or network != self._network:
                self.add(connection, Report(1, network=network.model_dump_json(), time=now), now)
            if (versions := self._brief_versions(connection)) != self._versions or again:
                self.add_versions(connection, now)
            self._add_verdicts(connection, now, every=again)
            self._add_lost_endings(connection, now)
            lost = self.spool.lost
        self._measured = used[-1].time if used else self._measured
        self._network, self._versions, self._lost = network, versions, lost
        self.committed()

    def _brief_versions(self, connection: Connection) -> tuple[Version, ...]:
        """The one in use and the latest, in the order in which they were made."""
        known = [version for _, version in find_versions(connection, self._sensor.origin)]
        kept = sorted(known, key=lambda version: not version.active)[:MOST_VERSIONS]
        return tuple(
            replace(one, scores={name: one.scores[name] for name in SCORES if name in one.scores})
            for one in sorted(kept, key=lambda version: version.number)
        )

    def _add_lost_endings(self, connection: Connection, now: int) -> None:
        if lost := self.spool.lost_endings(connection, now):
            ways = {one.incident.id: one.direction for one in lost if one.direction}
            self.record(connection, [Changes(tuple(one.ended() for one in lost), ways)], now)

    def _add_verdicts(self, connection: Connection, now: int, *, every: bool) -> None:
        origin = self._sensor.origin
        memo, latest = find_memo(connection, origin, _SENT), latest_verdicts(connection, origin)
        added, withdrawn = difference(decode(Verdicts, memo).latest if memo else (), latest)
        added = latest[::-1] if every else added
        if added or withdrawn:
            self.add(connection, Report(1, withdrawn=withdrawn), now)
            self.add(connection, Report(1, verdicts=added), now)
            keep_memo(connection, origin, _SENT, encode(Verdicts(1, latest)), now)
