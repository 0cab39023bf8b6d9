"""Once a second: the sensor's faults, its risk and its status."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from vedette.config import Settings
from vedette.knowledge.state import StateFolder
from vedette.records.health import Fault, Status
from vedette.records.judgements import Coverage
from vedette.records.times import SECOND
from vedette.risk import RiskModel, Score
from vedette.risk.tracker import RiskTracker
from vedette.sensor.dispatch import Dispatcher
from vedette.sensor.feeds import Feed
from vedette.sensor.health import Health, Reading
from vedette.sensor.keeper import Keeper
from vedette.sensor.ledger import Ledger

_STRETCH = 10 * SECOND  # of resource use, and the longest between two looks at risk
_LAG_SECONDS = 5

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Progress:
    """What the detection thread shows the others."""

    coverage: Coverage
    time: int = 0  # on the traffic's clock
    caught_up: float = 0.0  # when it last had nothing waiting, on the monotonic clock
    open_incidents: int = 0
    segments: int = 0
    copied: int = 0


class Heartbeat:
    def __init__(
        self,
        settings: Settings,
        folder: StateFolder,
        feed: Feed,
        keeper: Keeper,
        dispatcher: Dispatcher,
        progress: Progress,
        now: int,
    ) -> None:
        sensor, enforcing = settings.sensor, dispatcher.responder.enforcing
        self.status = Status(sensor.name, now, now, enforcing, links=feed.links, site=sensor.site)
        self.ledger = Ledger(now)
        self.checks: list[Callable[[], list[Fault]]] = []  # more sources of faults
        self.inherited: list[Score] = []
        self.risk = RiskTracker(RiskModel(settings))
        self._folder, self._feed, self._keeper = folder, feed, keeper
        self._dispatcher, self._progress = dispatcher, progress
        self._health = Health(sensor, Reading(now, feed.links, progress.coverage))
        self._stretch = self._assessed = now
        self._rest_until = 0.0

    def beat(self, now: int, *, last: bool = False) -> None:
        before, progress, dispatcher = self.status, self._progress, self._dispatcher
        links = self._feed.links
        reading = Reading(now, links, progress.coverage, progress.segments, progress.copied)
        faults = (*self._health.faults(reading), *self._own_faults())
        dispatcher.responder.mirrored = self._health.mirrored
        self._assess(now, last=last)
        packets, size = sum(link.packets for link in links), sum(link.bytes for link in links)
        seconds = max(now - before.time, SECOND // 10) / SECOND
        status = replace(
            before,
            time=now,
            stopped=last,
            links=links,
            faults=faults,
            packet_rate=(packets - sum(link.packets for link in before.links)) / seconds,
            bit_rate=8 * (size - sum(link.bytes for link in before.links)) / seconds,
            memory=self.ledger.memory,
            incidents=dict(dispatcher.started),
            open_incidents=progress.open_incidents,
            decided_blocks=dispatcher.blocks[0],
            enforced_blocks=dispatcher.blocks[1],
            risk=self.risk.network,
            seconds=self.ledger.seconds,
        )
        news = _report_changes(before.faults, faults) or not before.memory
        if last or abs(now - self._stretch) >= _STRETCH:
            self._stretch, news = now, True
            dropped, disk = sum(link.dropped for link in links), self._keeper.disk
            used = self.ledger.close(now, packets=packets, size=size, dropped=dropped, disk=disk)
            self._keeper.resources.append(used)
            status = replace(status, cpu=used.cpu)
        self.status = status
        if news:
            self._keeper.statuses.append(status)
        with suppress(OSError):  # `vedette status` then says that the sensor is not reporting
            self._folder.write_status(status)

    def _own_faults(self) -> Iterator[Fault]:
        dispatcher = self._dispatcher
        lag = time.monotonic() - self._progress.caught_up
        if self._progress.caught_up and lag > _LAG_SECONDS and self._feed.waiting:
            waiting = f"{self._feed.waiting:,} packets are waiting"
            yield Fault("behind", "", f"detection has been behind for {lag:,.0f} s: {waiting}")
        if trouble := dispatcher.responder.trouble or dispatcher.responder.doubt:
            yield Fault("firewall", "", trouble)
        if dispatcher.responder.enforcing and self._health.mirrored:
            message = "most frames are for other machines, as on a mirror or a bridge's port"
            yield Fault("off-path", "", f"{message}, so only this host itself is defended")
        yield from self._keeper.faults
        for outbox in dispatcher.outboxes:
            if trouble := outbox.trouble:
                yield Fault("output", outbox.name, f"{outbox.name}: {trouble}")
        for check in self.checks:
            yield from check()

    def _assess(self, now: int, *, last: bool) -> None:
        waiting = self._dispatcher.for_risk
        due = waiting or self.inherited or abs(now - self._assessed) >= _STRETCH
        began = time.monotonic()
        if not self._progress.time or not (last or (due and began >= self._rest_until)):
            return
        inherited, self.inherited = self.inherited, []
        self.risk.resume(inherited)
        self.risk.note([waiting.popleft() for _ in range(len(waiting))])
        self._keeper.scores += self.risk.changes(self._progress.time)
        self._assessed = now
        self._rest_until = began + 20 * (time.monotonic() - began)  # 5% of a core at most


def _report_changes(old: tuple[Fault, ...], new: tuple[Fault, ...]) -> bool:
    was, now = ({(f.kind, f.subject): f for f in faults} for faults in (old, new))
    for key in sorted(now.keys() - was.keys()):
        log.warning("fault: %s", now[key].message)
    for key in sorted(was.keys() - now.keys()):
        log.info("over: %s", was[key].message)
    return was.keys() != now.keys()
