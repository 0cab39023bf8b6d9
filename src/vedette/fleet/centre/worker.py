"""One worker of the centre. Any number may run, on one database and one broker."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from nats.aio.client import Client
from nats.aio.msg import Msg

from vedette.errors import VedetteError
from vedette.fleet import subjects as s
from vedette.fleet.centre.announcer import Announcer
from vedette.fleet.centre.broker import Broker
from vedette.fleet.centre.digests import Digest
from vedette.fleet.centre.home import Home
from vedette.fleet.centre.intake import Intake
from vedette.fleet.centre.leader import Leader
from vedette.fleet.centre.streams import Lease, Poster, batches, declare
from vedette.fleet.codec import MessageError, decode
from vedette.fleet.connection import LinkError, connected, until_one_ends, while_connected
from vedette.knowledge.database import Database, UnavailableError

Result = TypeVar("Result")

_RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, home: Home, database: Database, announcer: Announcer) -> None:
        self.reports = self.events = 0  # stored
        self._home, self._database, self._announcer = home, database, announcer
        self._broker = Broker(home, database)
        self._leader: Leader | None = None
        self._lease: Lease  # set whenever there is a leader
        self._troubles: dict[str, str] = {}

    async def run(self, stopping: asyncio.Event) -> None:
        async def wait() -> None:
            await stopping.wait()

        own = self._home.settings.centre.listen
        with ExitStack() as stack:
            self._broker.configure(time.time_ns())  # a database that cannot be used is refused now
            if own:
                stack.enter_context(self._broker.shared())
                self._broker.revive()
            await until_one_ends(wait(), self._keep_broker(), self._keep_working())

    async def _keep_broker(self) -> None:
        broker, own = self._broker, self._home.settings.centre.listen
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            failed = broker.gave_up
            for complaint in broker.complaints():
                log.warning("broker: %s", complaint)
            if failed:
                raise VedetteError(f"nats-server cannot run at {own}: see {broker.path}/nats.log")
            if own and broker.revive():
                log.warning("the broker was gone, and has been started again")
            try:
                if await asyncio.to_thread(broker.configure, time.time_ns()) and not own:
                    log.warning(
                        "%s has changed: copy it to the brokers and reload them", broker.path
                    )
            except UnavailableError as error:
                self._complain("database", error)
            self._announcer.report_trouble()

    async def _keep_working(self) -> None:
        began = time.monotonic()
        while True:
            credentials = self._home.credentials(time.time_ns())
            try:
                async with connected(credentials) as client:
                    await declare(client, self._home.settings.centre)
                    self._troubles.pop("broker", None)
                    log.info("taking reports from the broker at %s", credentials.addresses[0])
                    lanes = 1 if self._database.embedded else 2  # one reads while the other writes
                    jobs = *[self._take_reports] * lanes, self._take_beats, self._lead
                    await while_connected(client, *(job(client) for job in jobs))
            except LinkError as error:
                if time.monotonic() - began > 3:  # its own broker takes a moment to start
                    self._complain("broker", error)
            await asyncio.sleep(min(_RETRY_SECONDS, time.monotonic() - began))

    async def _take_reports(self, client: Client) -> None:
        """A report is acknowledged last, so whatever is cut short is done again."""
        intake = Intake(self._database)
        async for batch in batches(client):
            stored, digest = await self._patiently(intake.store_reports, batch)
            if self._leader:
                self._leader.digests.append(digest)
            if not (self._leader and self._lease.certain) and digest != Digest(1):
                for message in digest.messages():
                    await client.publish(s.DIGEST, message)
            for origin, report in stored:
                self.events += len(report.changes.events)
                for event in report.changes.events:
                    direction = report.changes.directions.get(event.incident.id)
                    self._announcer.event(origin, event, direction)
            self.reports += len(stored)
            for taken in batch:
                await taken.ack()

    async def _take_beats(self, client: Client) -> None:
        intake = Intake(self._database)
        latest: dict[str, Msg] = {}

        async def take(message: Msg) -> None:
            latest[message.subject] = message

        await client.subscribe(f"{s.BEAT}.*.*", queue="workers", cb=take)
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            if batch := list(latest.values()):
                latest.clear()
                await self._patiently(intake.store_beats, batch)

    async def _lead(self, client: Client) -> None:
        async def take(message: Msg) -> None:
            try:
                if self._leader:
                    self._leader.digests.append(decode(Digest, message.data))
            except MessageError as error:
                log.warning("refused a digest from another worker: %s", error)

        lease = self._lease = Lease(client)
        while True:
            await lease.win()
            leader = self._leader = Leader(self._home, self._database, self._announcer)
            digests = await client.subscribe(s.DIGEST, cb=take)
            try:
                await client.flush()  # what is stored from now on comes as a digest
                if "database" not in self._troubles:
                    log.info("this worker now leads")
                jobs = lease.hold(), leader.run(Poster(client, self._home)), leader.keep_tidy()
                await until_one_ends(*jobs)
            except UnavailableError as error:
                self._complain("database", error)
            finally:
                self._leader = None
                await lease.give_up()
            await digests.unsubscribe()
            await asyncio.sleep(2 * _RETRY_SECONDS)

    async def _patiently(
        self, work: Callable[[list[Msg], int], Result], batch: list[Msg]
    ) -> Result:
        while True:
            try:
                result = await asyncio.to_thread(work, batch, time.time_ns())
            except UnavailableError as error:
                self._complain("database", error)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                if self._troubles.pop("database", None):
                    log.info("the database is back")
                return result

    def _complain(self, about: str, error: VedetteError) -> None:
        if self._troubles.get(about) != str(error):
            self._troubles[about] = str(error)
            log.warning("%s; trying again", error)
