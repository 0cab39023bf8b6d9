"""A sensor's connection to its centre: the spool and heartbeats go out, and notices come in."""

import asyncio
import logging
import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil
from nats.aio.client import Client
from nats.aio.msg import Msg

from vedette import __version__
from vedette.config import Settings
from vedette.errors import VedetteError, explain, noting
from vedette.fleet import subjects as s
from vedette.fleet.agent.follower import Follower
from vedette.fleet.agent.reporter import SUMMARY_SECONDS, Reporter
from vedette.fleet.agent.trainer import Trainer
from vedette.fleet.certificates import Certificate
from vedette.fleet.codec import MessageError, decode, encode
from vedette.fleet.connection import (
    LinkError,
    connected,
    fetch_kept,
    hand_over,
    pause,
    until_one_ends,
    while_connected,
)
from vedette.fleet.enrolment import Enrolment
from vedette.fleet.notices import Attackers, Release, unseal
from vedette.fleet.reports import BEAT_SECONDS, Beat
from vedette.knowledge.database import UnavailableError
from vedette.knowledge.versions import active_version
from vedette.records.health import Fault, Vitals
from vedette.records.wording import counted, printable
from vedette.sensor.live import Sensor

_IN_FLIGHT = 32  # messages
_MOST_TEXT = 2000  # characters of another program's complaint
_LONGEST_PAUSE = 8.0  # seconds, between attempts to connect
_FAREWELL = 3.5  # seconds to empty the spool at the end
_READ_AGAIN = 600.0  # seconds after which every kept notice is fetched anew

log = logging.getLogger(__name__)


def named_by(enrolment: Enrolment, settings: Settings) -> Settings:
    """A sensor in a fleet goes by the name in its enrolment."""
    names = {"site": enrolment.site, "name": enrolment.sensor}
    for key in names.keys() & settings.sensor.model_fields_set:
        if (given := getattr(settings.sensor, key)) != names[key]:
            raise VedetteError(
                f"sensor.{key} is {given!r}, but the enrolment is for {names[key]!r}: remove the "
                "key, or use this sensor's own enrolment"
            )
    return settings.model_copy(update={"sensor": settings.sensor.model_copy(update=names)})


class Link:
    """Making one joins the sensor to its fleet. Do so before it runs."""

    def __init__(
        self, sensor: Sensor, enrolment: Enrolment, path: Path, learn_options: Sequence[str] = ()
    ) -> None:
        self._sensor, self._reporter = sensor, Reporter(sensor)
        self._follower = Follower(sensor, self._reporter, enrolment, path)
        self._trainer = Trainer(sensor, self._reporter, learn_options)
        self._troubles: dict[str, str] = {}
        self._refused: set[tuple[str, str]] = set()
        self._bad_release: Release | None = None
        self._spooled, self._ending = asyncio.Event(), asyncio.Event()
        sensor.add_recorder(self._reporter)
        sensor.add_tap(self._reporter.probes.tap)
        sensor.add_filter(self._follower.attackers.annotate)
        sensor.add_check(self._faults)
        sensor.add_service("fleet", lambda stopping: asyncio.run(self._run(stopping)))

    def _faults(self) -> list[Fault]:
        troubles = self._troubles.copy()
        if lost := self._reporter.spool.lost:
            troubles["spool"] = f"the spool was full, and gave up {counted(lost, 'report')}"
        certificate = Certificate.of(self._follower.enrolment.certificate)
        troubles["certificate"] = certificate.warning("this sensor", time.time_ns())
        return [Fault("fleet", about, text) for about, text in troubles.items() if text]

    async def _run(self, stopping: threading.Event) -> None:
        loop = asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has ended, and the spool waits for the next run
                loop.call_soon_threadsafe(self._spooled.set)

        async def wait() -> None:
            while not stopping.is_set():
                await asyncio.sleep(0.1)
            self._ending.set()
            self._spooled.set()
            await asyncio.sleep(_FAREWELL)

        self._reporter.committed = wake
        psutil.cpu_percent()  # the first reading means nothing
        with noting(self._troubles, "notices"):
            self._follower.recall()
        jobs = self._keep_connected(), self._keep_summarising(), self._keep_training()
        await until_one_ends(wait(), *jobs)
        if waiting := self._waiting():
            log.warning("%s will go to the centre after the next start", counted(waiting, "report"))

    async def _keep_connected(self) -> None:
        delay = 0.25
        while not self._ending.is_set():
            began = time.monotonic()
            try:
                async with connected(self._follower.enrolment) as client:
                    self._troubles.pop("link", None)
                    jobs = self._send, self._beat, self._listen
                    await while_connected(client, *(job(client) for job in jobs))
                    await self._send_beat(client, last=True)
                    await client.flush()
            except LinkError as error:
                self._troubles["link"] = f"cut off from the centre: {error}"
            delay = 0.25 if time.monotonic() - began > 30 else min(2 * delay, _LONGEST_PAUSE)
            await pause(self._ending, delay * random.uniform(0.5, 1))

    async def _keep_summarising(self) -> None:
        while True:
            self._follower.keep_posture(time.time_ns())
            with noting(self._troubles, "summaries"):
                await asyncio.to_thread(self._reporter.summarise, time.time_ns())
            await asyncio.sleep(SUMMARY_SECONDS)

    async def _keep_training(self) -> None:
        while True:
            await asyncio.sleep(1)
            if self._trainer.has_work(training := self._follower.training):
                with noting(self._troubles, "training"):
                    await self._trainer.follow(training)

    async def _send(self, client: Client) -> None:
        """It ends when the sensor has, and nothing is left."""
        subject = s.sent_by(s.REPORT, self._sensor.origin)
        sent: dict[int, bytes] = {}
        while True:
            self._spooled.clear()
            done = self._ending.is_set() and not self._sensor.unstored
            try:
                sent = await asyncio.to_thread(self._next, sent)
            except UnavailableError:
                await asyncio.sleep(1)
                continue
            outcomes = await asyncio.gather(
                *(hand_over(client, subject, message) for message in sent.values()),
                return_exceptions=True,
            )
            failure = next(filter(None, outcomes), None)
            sent = {key: sent[key] for key, bad in zip(sent, outcomes, strict=True) if not bad}
            if isinstance(failure, LinkError):  # the queue is full, but notices can still come
                self._troubles["queue"] = str(failure)
                await asyncio.sleep(2)
                continue
            if failure:
                raise failure
            self._troubles.pop("queue", None)
            if not sent:
                if done:
                    return
                await pause(self._spooled, 0.1 if self._ending.is_set() else 5)

    def _next(self, sent: dict[int, bytes]) -> dict[int, bytes]:
        with self._sensor.database.transaction(write=bool(sent)) as connection:
            if sent:
                self._reporter.spool.remove(connection, sent)
            return self._reporter.spool.oldest(connection, _IN_FLIGHT)

    def _waiting(self) -> int:
        with suppress(UnavailableError), self._sensor.database.transaction() as connection:
            return self._reporter.spool.measure(connection)[0]
        return 0

    def _model(self) -> str:
        with suppress(UnavailableError), self._sensor.database.transaction() as connection:
            if version := active_version(connection, self._sensor.origin):
                return f"version {version.number}: {version.summary}"
        return ""

    async def _beat(self, client: Client) -> None:
        origin = self._sensor.origin
        log.info("connected to the centre as %s/%s", origin.site, origin.sensor)
        while True:
            await self._send_beat(client)
            await asyncio.sleep(BEAT_SECONDS)

    async def _send_beat(self, client: Client, *, last: bool = False) -> None:
        status, follower = self._sensor.status, self._follower
        vitals = Vitals(
            cpu=psutil.cpu_percent() / 100,
            memory=psutil.virtual_memory().percent / 100,
            swap=psutil.swap_memory().percent / 100,
            processes=len(psutil.pids()),
            version=__version__,
            spooled=await asyncio.to_thread(self._waiting),
            defence=follower.stance.value,
            attackers=len(follower.attackers),
            model=await asyncio.to_thread(self._model),
        )
        faults = tuple(
            replace(fault, message=printable(fault.message[:_MOST_TEXT]))
            for fault in status.faults
            if (fault.kind, fault.subject) != ("fleet", "link")
        )
        links = tuple(
            replace(link, trouble=printable(link.trouble[:_MOST_TEXT])) for link in status.links
        )
        beat = Beat(1, replace(status, faults=faults, links=links, stopped=last), vitals)
        await client.publish(s.sent_by(s.BEAT, self._sensor.origin), encode(beat))

    async def _listen(self, client: Client) -> None:
        follower, arrived = self._follower, asyncio.Event()
        waiting: dict[str, tuple[int, bytes]] = {}

        def take(subject: str, sealed: bytes) -> None:
            with self._refusing(subject):
                opened = unseal(follower.enrolment.signer, subject, sealed)
                if subject in (s.NEW_ATTACKERS, s.ALL_ATTACKERS):
                    follower.attackers.learn(decode(Attackers, opened.body))
                elif subject in follower.subjects:
                    waiting[subject] = max((opened.serial, sealed), waiting.get(subject, (0, b"")))
                    arrived.set()

        async def posted(message: Msg) -> None:
            take(message.subject, message.data)

        for audience in s.audiences_of(self._sensor.origin):
            await client.subscribe(s.post(audience, ">"), cb=posted)
        read_at = 0.0
        while True:
            if time.monotonic() >= read_at:
                read_at = time.monotonic() + _READ_AGAIN * random.uniform(1, 2)
                for subject in (s.NEW_ATTACKERS, s.ALL_ATTACKERS, *follower.subjects):
                    if sealed := await fetch_kept(client, s.GET, subject):
                        take(subject, sealed)
            arrived.clear()
            with noting(self._troubles, "notices"):
                for subject, entry in list(waiting.items()):
                    with self._refusing(subject):
                        await asyncio.to_thread(follower.follow, subject, entry[1], time.time_ns())
                    if waiting[subject] == entry:
                        del waiting[subject]
            if (release := follower.wanted) and release != self._bad_release:
                await self._fetch_model(client, release)
            await pause(arrived, 1 if waiting else 60)

    async def _fetch_model(self, client: Client, release: Release) -> None:
        subjects = [s.model_part(release.digest, number) for number in range(release.parts)]
        archive = b"".join([await fetch_kept(client, s.GET, one) or b"" for one in subjects])
        try:
            await asyncio.to_thread(self._follower.install, release, archive, time.time_ns())
            self._troubles.pop("model", None)
        except (OSError, VedetteError) as error:
            self._troubles["model"] = f"refused the model {release.name}: {explain(error)}"
            if not isinstance(error, OSError | UnavailableError):
                self._bad_release = release

    @contextmanager
    def _refusing(self, subject: str) -> Iterator[None]:
        try:
            yield
        except MessageError as error:
            if (subject, str(error)) not in self._refused and len(self._refused) < 1000:
                self._refused.add((subject, str(error)))
                log.warning("refused a notice on %s: %s", printable(subject), error)
