"""The live sensor: the pipeline between a feed and everything that acts on what it finds.

Detection runs on the caller's thread and never waits for a disk, a firewall or a network. Before
`run`, others may add sinks, services, filters and observers; from any thread, they may then ask
for a job between ticks or with the responder.
"""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from vedette.config import Settings
from vedette.detect.model import Model
from vedette.errors import VedetteError, explain
from vedette.knowledge.state import StateFolder
from vedette.records.health import Fault, Status
from vedette.records.judgements import Findings, Judgements
from vedette.records.packets import Table
from vedette.records.responses import Notice
from vedette.records.times import SECOND
from vedette.respond.responder import Responder
from vedette.risk import RiskModel
from vedette.sensor.dispatch import Dispatcher, Job
from vedette.sensor.feeds import Delivery, Feed
from vedette.sensor.health import count_copies
from vedette.sensor.heartbeat import Heartbeat, Progress
from vedette.sensor.keeper import Inheritance, Keeper, Recorder
from vedette.sensor.outbox import Outbox
from vedette.sensor.pipeline import Pipeline
from vedette.sensor.sieve import Filter, Sieve

_PATIENCE = 5.0  # seconds that each stage is given to finish its work at the end

log = logging.getLogger(__name__)


class Sensor:
    """Its caller holds the state folder."""

    def __init__(
        self,
        settings: Settings,
        folder: StateFolder,
        feed: Feed,
        pipeline: Pipeline,
        responder: Responder,
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        self.settings, self.folder = settings, folder
        self.stopping = threading.Event()
        self.feed, self._pipeline, self._clock = feed, pipeline, clock
        self._keeper = keeper = Keeper(settings, folder, clock)
        self.database, self.origin = keeper.database, keeper.origin
        self._dispatcher = dispatcher = Dispatcher(settings, responder, keeper, clock)
        self._progress = Progress(pipeline.coverage)
        self._heart = Heartbeat(settings, folder, feed, keeper, dispatcher, self._progress, clock())
        keeper.on_inheritance, keeper.on_order = self._inherit, dispatcher.obey
        self._sieve = Sieve()
        self._observers: list[Callable[[Judgements], None]] = []
        self._taps: list[Callable[[Table], None]] = []
        self._services: dict[str, Callable[[threading.Event], None]] = {}
        self._service_faults: list[Fault] = []
        self._heart.checks.append(self._service_faults.copy)
        self._jobs: SimpleQueue[Callable[[Pipeline], None]] = SimpleQueue()
        self._failure: BaseException | None = None
        self._ticked = 0
        self._tick = threading.Event()

    @property
    def status(self) -> Status:
        """The latest heartbeat."""
        return self._heart.status

    @property
    def unstored(self) -> int:
        """Journal entries that have yet to reach the knowledge base."""
        return self._keeper.journal.entries

    def add_sink(self, name: str, send: Callable[[Notice], None]) -> None:
        """`send` gets its own thread. It may be slow, and is tried again as `Outbox` says."""
        self._dispatcher.sinks.append(Outbox(name, lambda notices: send(notices[0])))

    def add_service(self, name: str, run: Callable[[threading.Event], None]) -> None:
        """`run` gets its own thread, until the event is set. If it fails, that is a fault."""
        self._services[name] = run

    def add_filter(self, sift: Filter) -> None:
        """What it holds back is not stored, blocked or announced. It must be quick."""
        self._sieve.filters.append(sift)

    def add_observer(self, observe: Callable[[Judgements], None]) -> None:
        """It is shown every scored window on the detection thread, so it must be quick."""
        self._observers.append(observe)

    def add_tap(self, tap: Callable[[Table], None]) -> None:
        """It is shown every batch of packets, in the same way."""
        self._taps.append(tap)

    def add_recorder(self, recorder: Recorder) -> None:
        self._keeper.recorders.append(recorder)

    def add_check(self, check: Callable[[], list[Fault]]) -> None:
        """It is asked for its faults at every heartbeat."""
        self._heart.checks.append(check)

    def between_ticks(self, job: Callable[[Pipeline], None]) -> None:
        self._jobs.put(job)

    def swap_model(self, model: Model) -> None:
        """No packet, window or open incident is lost."""
        self.between_ticks(lambda pipeline: setattr(pipeline, "model", model))

    def dismiss(self, incidents: frozenset[str]) -> None:
        """Leave these, and no others, out of the risk scores."""
        self._heart.risk.dismissed = incidents

    def respond(self, job: Job) -> None:
        """Use the responder on its own thread. What changes is recorded."""
        self._dispatcher.responding.put(job)

    def reconfigure(self, wanted: Settings) -> list[str]:
        """Apply new `network`, `response` and `risk` settings. Name the changes that must wait."""
        response = wanted.response.model_copy(update={"table": self.settings.response.table})
        changes = {"network": wanted.network, "response": response, "risk": wanted.risk}
        self.settings = settings = self.settings.model_copy(update=changes)
        self._heart.risk.model = RiskModel(settings)
        self._dispatcher.reconfigure(settings)
        waiting = [name for name, value in wanted if value != getattr(settings, name)]
        return ["response.table" if name == "response" else f"[{name}]" for name in waiting]

    def stop(self) -> None:
        """Make `run` finish what has been captured, and return. Safe in a signal handler."""
        self._jobs.put(lambda _: self.feed.stop())

    def run(self, on_second: Callable[[], None] = lambda: None) -> None:
        """Detect until the feed ends or is stopped. `on_second` shows that detection is alive."""
        dispatcher = self._dispatcher
        self._keeper.open()
        self._heart.beat(self._clock())
        self._spawn("capture", self.feed.run)
        keeper = self._spawn("keeper", self._keeper.run)
        threads = {outbox: self._spawn(outbox.name, outbox.run) for outbox in dispatcher.outboxes}
        heart = self._spawn("heartbeat", self._beat)
        services = [self._spawn(name, partial(self._serve, name)) for name in self._services]
        try:
            while (delivery := self.feed.take()) is not None:
                self._detect(delivery)
                if self._every_second(delivery):
                    on_second()
                while not self._jobs.empty():
                    self._jobs.get()(self._pipeline)
            self._digest(self._pipeline.finish())
        finally:
            self.feed.stop()
            for outbox, thread in threads.items():
                outbox.close()
                if outbox not in dispatcher.sinks:  # it may still have something for the next
                    thread.join(_PATIENCE)
            _join([threads[outbox] for outbox in dispatcher.sinks])
            self.stopping.set()
            self._tick.set()
            _join([heart, *services])
            self._keeper.stop()
            keeper.join(4 * _PATIENCE)
        for outbox in dispatcher.sinks:
            if len(outbox):
                log.warning("%d events did not reach %s", len(outbox), outbox.name)
        if self._failure:
            raise self._failure

    def _detect(self, delivery: Delivery) -> None:
        progress, packets = self._progress, delivery.packets
        if len(packets):
            progress.time = int(packets["time"][-1])
            self._digest(self._pipeline.feed(packets))
            for tap in self._taps:
                tap(packets)
        if delivery.horizon > progress.time or (delivery.horizon and not len(packets)):
            progress.time = delivery.horizon
            self._digest(self._pipeline.advance(delivery.horizon))
        if self.feed.waiting <= len(packets) // 2 or not progress.caught_up:
            progress.caught_up = time.monotonic()

    def _digest(self, findings: Findings) -> None:
        for event in findings.events:
            self._progress.time = max(self._progress.time, event.incident.start)
            if passed := self._sieve.sift(event):
                self._dispatcher.announce(passed)
        self._progress.open_incidents = len(self._sieve.open)
        for judged in findings.judgements:
            self._heart.ledger.note(judged)
            self._keeper.windows.add(judged)
            for observe in self._observers:
                observe(judged)
        if self._keeper.windows.full:
            self._keeper.wake()

    def _every_second(self, delivery: Delivery) -> bool:
        progress, now = self._progress, self._clock()
        # Sampling takes a tenth of a millisecond, and a feed delivers some 25 times a second.
        if len(delivery.packets) > 1:
            segments, copied = count_copies(delivery.packets)
            progress.segments += segments
            progress.copied += copied
        if now // SECOND == self._ticked:
            return False
        self._ticked = now // SECOND
        progress.coverage = self._pipeline.coverage
        self._dispatcher.responding.put(Responder.tick, routine=True)
        self._tick.set()
        return True

    def _beat(self) -> None:
        while not self.stopping.is_set():
            self._tick.wait(2)  # a stalled detection thread is reported too
            self._tick.clear()
            if not self.stopping.is_set():
                self._heart.beat(self._clock())
        self._heart.beat(self._clock(), last=True)

    def _inherit(self, inheritance: Inheritance) -> None:
        self._dispatcher.inherit(inheritance)
        self._heart.inherited = inheritance.scores

    def _serve(self, name: str) -> None:
        try:
            self._services[name](self.stopping)
        except (OSError, VedetteError) as error:
            self._service_faults.append(Fault("service", name, f"{name} stopped: {explain(error)}"))

    def _spawn(self, name: str, work: Callable[[], None]) -> threading.Thread:
        """A sensor that has lost a thread would only seem to work, so it stops."""

        def guarded() -> None:
            try:
                work()
            except BaseException as error:  # noqa: BLE001 (`run` raises it)
                self._failure = self._failure or error
                self.feed.stop()

        thread = threading.Thread(target=guarded, name=f"vedette-{name}", daemon=True)
        thread.start()
        return thread


def _join(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + _PATIENCE
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
