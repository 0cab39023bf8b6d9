"""The centre's `[outputs]`: every sensor's events, and alerts about the sensors themselves."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from vedette.config import Settings
from vedette.fleet.centre.home import name_of
from vedette.fleet.centre.status import Alert
from vedette.knowledge.schema import Origin
from vedette.outputs.eve import alert_record, eve_line, timestamp
from vedette.outputs.sinks import LineSink, open_line_sinks
from vedette.records.addresses import Direction
from vedette.records.incidents import IncidentEvent, Phase
from vedette.sensor.outbox import Outbox

log = logging.getLogger(__name__)


class Announcer:
    def __init__(self, sinks: dict[str, LineSink]) -> None:
        self.outboxes = [_outbox(name, send) for name, send in sinks.items()]
        self._troubled: set[str] = set()

    def event(self, origin: Origin, event: IncidentEvent, direction: Direction | None) -> None:
        if self.outboxes:
            record = alert_record(
                event.incident,
                phase=event.phase,
                time=event.time,
                direction=direction,
                host=name_of(origin),
            )
            self._put(eve_line(record), event.incident.severity, event.phase is Phase.UPDATE)

    def alert(self, alert: Alert, now: int) -> None:
        log.log(logging.INFO if alert.over else logging.WARNING, "%s", alert.message)
        record = {
            "timestamp": timestamp(now),
            "event_type": "sensor",
            "host": name_of(alert.origin),
            "sensor": {"fault": alert.fault.kind, "over": alert.over, "message": alert.message},
        }
        self._put(eve_line(record), 4 if alert.over else 2, False)

    def report_trouble(self) -> None:
        troubles = {outbox.name: outbox.trouble for outbox in self.outboxes if outbox.trouble}
        for name in troubles.keys() - self._troubled:
            log.warning("%s: %s", name, troubles[name])
        self._troubled = set(troubles)

    def _put(self, line: str, severity: int, routine: bool) -> None:
        for outbox in self.outboxes:
            outbox.put((line, severity), routine=routine)


@contextmanager
def announcing(settings: Settings) -> Iterator[Announcer]:
    with ExitStack() as stack:
        announcer = Announcer(open_line_sinks(settings, None, stack))
        for outbox in announcer.outboxes:
            thread = threading.Thread(target=outbox.run, daemon=True)
            thread.start()
            stack.callback(thread.join, 5)
            stack.callback(outbox.close)
        yield announcer


def _outbox(name: str, send: LineSink) -> Outbox[tuple[str, int]]:
    return Outbox(name, lambda items: send(*items[0]), capacity=50_000)
