"""What happens to an event: first the response, then the journal, and only then the outputs.

Each stage has its own thread, so a slow disk delays no block, and a slow output no other output.
"""

import logging
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from vedette.config import Settings
from vedette.errors import VedetteError, explain
from vedette.knowledge.journal import Changes
from vedette.records.addresses import directions_of, prefix_set
from vedette.records.incidents import Incident, IncidentEvent, Phase
from vedette.records.responses import Action, Notice, Order
from vedette.respond.responder import Responder
from vedette.sensor.keeper import Inheritance, Keeper
from vedette.sensor.outbox import Outbox

Job: TypeAlias = Callable[[Responder, int], None]
"""Something to do with the responder, on its thread. The number is the time."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Round:
    changes: Changes
    standing: dict[str, Action]
    obeyed: list[Order]


class Dispatcher:
    def __init__(
        self, settings: Settings, responder: Responder, keeper: Keeper, clock: Callable[[], int]
    ) -> None:
        self.responder = responder
        self.responding: Outbox[IncidentEvent | Job] = Outbox(
            "response", self._respond, batch=200, capacity=50_000
        )
        self.recording = Outbox("journal", self._record, capacity=50_000)
        self.sinks: list[Outbox[Notice]] = []
        self.for_risk: deque[Incident] = deque(maxlen=100_000)
        self.started: Counter[str] = Counter()  # incidents, by family
        self.blocks = (0, 0)  # active ones: only decided, and enforced
        self._home = prefix_set(settings.network.home_networks)
        self._keeper, self._clock = keeper, clock
        self._obeyed: list[Order] = []

    @property
    def outboxes(self) -> list[Outbox[Any]]:
        """In the order in which an event passes them."""
        return [self.responding, self.recording, *self.sinks]

    def announce(self, event: IncidentEvent) -> None:
        self.responding.put(event, routine=event.phase is Phase.UPDATE, subject=event.incident.id)

    def reconfigure(self, settings: Settings) -> None:
        self._home = prefix_set(settings.network.home_networks)
        self.responding.put(lambda responder, now: responder.reconfigure(settings, now))

    def inherit(self, inheritance: Inheritance) -> None:
        """Take over the blocks, and end the incidents that a crash left open."""
        self.for_risk += inheritance.recent
        self.responding.put(lambda responder, now: responder.restore(inheritance.blocks, now))
        for stored in inheritance.unfinished:
            self.announce(stored.ended())

    def obey(self, order: Order, incident: Incident | None) -> None:
        def job(responder: Responder, now: int) -> None:
            self._obeyed.append(order)
            if order.action == "lift":
                responder.lift([order.subject], order.actor, now)
            elif incident:
                responder.block(incident, order.actor, now)

        self.responding.put(job)

    def _respond(self, items: list[IncidentEvent | Job]) -> None:
        responder, events = self.responder, []
        for item in items:
            if isinstance(item, IncidentEvent):
                events.append(item)
                continue
            try:
                item(responder, self._clock())
            except (OSError, VedetteError) as error:
                log.error("%s", explain(error))
        responder.consider(events, self._clock())
        responder.settle_lifts(self._clock())
        outcome = responder.take_outcome()
        enforced = sum(block.enforced for block in responder.active.values())
        self.blocks = (len(responder.active) - enforced, enforced)
        ways = directions_of(events, self._home)
        blocks = tuple(outcome.blocks.values())
        changes = Changes(tuple(events), ways, blocks, tuple(outcome.responses))
        if changes or self._obeyed:
            done = _Round(changes, responder.standing() if events else {}, self._obeyed)
            self.recording.put(done, routine=changes.routine and not self._obeyed)
            self._obeyed = []

    def _record(self, rounds: list[_Round]) -> None:
        for done in rounds:
            changes = done.changes
            self._keeper.journal.append(changes)
            self._keeper.obeyed += done.obeyed
            self._keeper.wake()
            for event in changes.events:
                id = event.incident.id
                self.for_risk.append(event.incident)
                if event.phase is Phase.START:
                    self.started[event.incident.family.value] += 1
                notice = Notice(event, changes.directions.get(id), done.standing.get(id))
                for sink in self.sinks:
                    sink.put(notice, routine=event.phase is Phase.UPDATE, subject=id)
