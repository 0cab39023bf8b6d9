"""A knowledge base's NETCONF client: it stores the windows that one sensor publishes."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, closing, contextmanager, suppress
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import asyncssh

from vedette.config import Settings
from vedette.errors import VedetteError, explain
from vedette.knowledge.database import Database
from vedette.knowledge.retention import Retention
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.knowledge.windows import WindowBuffer, remove_scraps
from vedette.netconf import messages
from vedette.netconf.framing import Framer, ProtocolError
from vedette.netconf.messages import BASE, NOTIFICATION
from vedette.netconf.windows import MODULE, MOST_NOTIFICATION_BYTES, NAMESPACE, windows_in
from vedette.records.judgements import Judgements
from vedette.records.wording import counted, printable

_PATIENCE = 15  # seconds
_STORE_EVERY, _LONGEST_PAUSE = 30, 30
_SUBSCRIBE = (
    f'<rpc xmlns="{BASE}" message-id="1"><create-subscription xmlns="{NOTIFICATION}"/></rpc>'
).encode()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    host: str
    port: int
    key: asyncssh.SSHKey  # our own, private
    host_key: asyncssh.SSHKey  # the sensor's, public

    def __str__(self) -> str:
        return f"{self.host} port {self.port}"


class Subscriber:
    """`stored` is called after each write, to keep the folder within its cap."""

    def __init__(self, source: Source, buffer: WindowBuffer, stored: Callable[[], object]) -> None:
        self.windows = self.dropped = 0
        self._source, self._buffer, self._stored = source, buffer, stored
        self._pause: float | None = None  # until the first subscription, a failure is final

    async def run(self, stopping: asyncio.Event) -> None:
        listening = asyncio.create_task(self._listen())
        listening.add_done_callback(lambda _: stopping.set())
        try:
            while not stopping.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(stopping.wait(), _STORE_EVERY)
                self._store()
        finally:
            listening.cancel()
            with suppress(asyncio.CancelledError):
                await listening

    def _store(self) -> None:
        if self._buffer.flush(time.time_ns()):
            self._stored()

    async def _listen(self) -> None:
        source = self._source
        while True:
            cause, before = "it closed the session", self.dropped
            try:
                async with aclosing(self._notifications()) as coming:
                    async for judged, dropped in coming:
                        self._buffer.add(judged)
                        self.windows += len(judged.numbers)
                        self.dropped = before + dropped
                        if self._buffer.full:
                            self._store()
            except asyncssh.HostKeyNotVerifiable:
                raise VedetteError(f"{source} does not hold the key given as its own") from None
            except asyncssh.PermissionDenied:
                raise VedetteError(f"{source} does not have our key in authorized_keys") from None
            except ProtocolError as error:
                raise VedetteError(f"{source}: {error}") from None
            except ConnectionRefusedError:
                cause = "nothing listens there"
            except OSError as error:
                cause = explain(error)
            except asyncssh.Error as error:
                cause = printable(error.reason)
            if self._pause is None:
                raise VedetteError(f"cannot subscribe to {source}: {cause or 'it does not answer'}")
            if self._pause == 1:
                log.warning("lost %s (%s); trying again", source, cause or "it does not answer")
            await asyncio.sleep(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    async def _notifications(self) -> AsyncGenerator[tuple[Judgements, int], None]:
        source, framer = self._source, Framer(MOST_NOTIFICATION_BYTES)
        async with asyncssh.connect(
            source.host,
            source.port,
            username="vedette",
            config=None,
            client_keys=[source.key],
            known_hosts=([source.host_key], [], []),
            preferred_auth="publickey",
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
            compression_algs=None,
            connect_timeout=_PATIENCE,
            keepalive_interval=30,
        ) as connection:

            async def read() -> Element:
                while (message := framer.take()) is None:
                    if not (data := await reader.read(1 << 16)):
                        raise ConnectionError("it closed the session")
                    framer.feed(data)
                return messages.parse(message)

            async with asyncio.timeout(_PATIENCE):
                opening = connection.open_session(subsystem="netconf", encoding=None)
                writer, reader, _ = await opening
                writer.write(framer.frame(messages.hello()))
                offers = messages.capabilities_in(await read())
                if not any(offer.startswith(NAMESPACE) for offer in offers):
                    raise ProtocolError(f"it does not offer the YANG module {MODULE}")
                framer.chunked = messages.BASE_1_1 in offers
                writer.write(framer.frame(_SUBSCRIBE))
                if (await read()).find(f"{{{BASE}}}ok") is None:
                    raise ProtocolError("it refused the subscription")
            self._pause = 1
            log.info("subscribed to %s", source)
            while True:
                if found := windows_in(await read()):
                    yield found


@contextmanager
def subscribing(source: Source, folder: StateFolder, settings: Settings) -> Iterator[Subscriber]:
    """Give a subscriber that holds the folder, and keeps it within its ages and its cap."""
    with folder.held(), closing(Database.of(folder, settings.knowledge, create=True)) as database:
        origin = Origin(settings.sensor.site, settings.sensor.name)
        retention = Retention(folder, database, origin, settings.knowledge)

        def tidy() -> None:
            retention.expire(time.time_ns())
            retention.fit(time.time_ns())

        remove_scraps(folder)
        tidy()
        # The sensor has already thinned what it sends.
        subscriber = Subscriber(source, WindowBuffer(folder, benign_per_second=2**31), tidy)
        yield subscriber
    received, dropped = counted(subscriber.windows, "window"), subscriber.dropped
    log.info("stored %s in %s; the sensor left out %s", received, folder.windows, f"{dropped:,}")
