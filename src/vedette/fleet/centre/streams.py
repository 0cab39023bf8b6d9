"""The centre's use of JetStream: the queue of reports, the kept notices and the leader's lease."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js import errors as refusals

from vedette.config.fleet import CentreSettings
from vedette.fleet import subjects as s
from vedette.fleet.centre.home import Home
from vedette.fleet.codec import MAX_BYTES, MessageError, encode
from vedette.fleet.connection import LinkError, fetch_kept, hand_over, pause
from vedette.fleet.notices import Opened, seal, unseal

LEASE_SECONDS = 4

_CONSUMER, _LEASES = "workers", "VEDETTE_LEASES"
_REDELIVER_SECONDS = 10
_BACKLOG_OF_ONE = 100_000  # reports; so that one sensor cannot fill the queue with small ones
_BATCH = 400
_PULL = json.dumps({"batch": _BATCH, "max_bytes": 4 << 20, "expires": 100_000_000}).encode()

log = logging.getLogger(__name__)


async def declare(client: Client, settings: CentreSettings) -> None:
    """Make the streams, or bring them in line with the settings."""
    stream, copies = client.jetstream(timeout=15), settings.replicas
    queue = api.StreamConfig(
        name=s.REPORTS,
        subjects=[f"{s.REPORT}.*.*"],
        retention=api.RetentionPolicy.WORK_QUEUE,
        max_bytes=settings.queue_megabytes * 1_000_000,
        max_msgs_per_subject=_BACKLOG_OF_ONE,
        discard=api.DiscardPolicy.NEW,
        discard_new_per_subject=True,
        num_replicas=copies,
    )
    notices = api.StreamConfig(
        name=s.NOTICES,
        subjects=[f"{s.POST}.>", f"{s.SHELF}.>"],
        max_msgs_per_subject=1,
        allow_direct=True,
        num_replicas=copies,
    )
    for config in (queue, notices):
        try:
            await stream.update_stream(config)
        except refusals.NotFoundError:
            await stream.add_stream(config)
    workers = api.ConsumerConfig(
        durable_name=_CONSUMER, ack_wait=_REDELIVER_SECONDS, max_ack_pending=20_000
    )
    await stream.add_consumer(s.REPORTS, workers)
    await stream.create_key_value(bucket=_LEASES, ttl=LEASE_SECONDS, replicas=copies)


async def batches(client: Client) -> AsyncIterator[list[Msg]]:
    """Reports, gathered for a tenth of a second at most. Each comes again unless acknowledged.

    The client's own `fetch` reads a `Status` header as the broker's word, and a sensor could set
    one. Only a real message can be acknowledged, so that is how they are told apart here.
    """
    arrived: list[Msg] = []
    ended, inbox = asyncio.Event(), client.new_inbox()
    status: dict[str, str] = {}

    async def take(message: Msg) -> None:
        if message.reply:
            arrived.append(message)
        else:
            status.update(message.headers or {})
        if not message.reply or len(arrived) >= _BATCH:
            ended.set()

    await client.subscribe(inbox, cb=take)
    while True:
        await client.publish(f"$JS.API.CONSUMER.MSG.NEXT.{s.REPORTS}.{_CONSUMER}", _PULL, inbox)
        await pause(ended, 0.15)  # the broker does not always say that a request has expired
        if status.get("Status") == "503":
            raise LinkError("the broker has lost the queue")
        batch = arrived.copy()
        arrived.clear()
        ended.clear()
        if batch:
            yield batch


class Lease:
    """Timed by the broker's clock, so workers' clocks need not agree."""

    def __init__(self, client: Client) -> None:
        self._client, self._revision, self._renewed = client, 0, 0.0

    @property
    def certain(self) -> bool:
        """After a stall, another worker may hold it before this one knows."""
        return time.monotonic() - self._renewed < LEASE_SECONDS / 2

    async def win(self) -> None:
        self._bucket = await self._client.jetstream().key_value(_LEASES)
        while True:
            with suppress(refusals.KeyWrongLastSequenceError):
                self._revision = await self._bucket.create("leader", b"")
                return
            await asyncio.sleep(0.5)

    async def hold(self) -> None:
        """Return when it is lost."""
        with suppress(refusals.KeyWrongLastSequenceError):
            while True:
                await asyncio.sleep(LEASE_SECONDS / 5)
                asked = time.monotonic()
                self._revision = await self._bucket.update("leader", b"", last=self._revision)
                self._renewed = asked

    async def give_up(self) -> None:
        with suppress(errors.Error, TimeoutError):
            await asyncio.wait_for(self._bucket.delete("leader", last=self._revision), 1)


class Poster:
    """Signs notices and posts them, unless the broker already keeps the same."""

    def __init__(self, client: Client, home: Home) -> None:
        self._client, self._key = client, home.signer
        self._signer = home.signer.public_key().public_bytes_raw().hex()
        self._kept: dict[str, Opened] = {}
        self._posted: dict[str, object] = {}

    async def kept(self, subject: str) -> Opened:
        if subject not in self._kept:
            sealed = await fetch_kept(self._client, s.FETCH, subject)
            self._kept[subject] = Opened(0, b"")
            with suppress(MessageError):
                self._kept[subject] = unseal(self._signer, subject, sealed or b"")
        return self._kept[subject]

    async def post(self, subject: str, notice: object) -> None:
        if self._posted.get(subject) is notice:
            return
        body, last = encode(notice), await self.kept(subject)
        if len(body) > MAX_BYTES:
            log.error("%s cannot be posted: it is larger than the broker takes", subject)
        elif body != last.body:
            serial = max(time.time_ns(), last.serial + 1)
            await hand_over(self._client, subject, seal(self._key, subject, serial, body))
            self._kept[subject] = Opened(serial, body)
        self._posted[subject] = notice

    async def subjects(self, pattern: str) -> list[str]:
        """Those on which something is kept."""
        info = await self._client.jetstream().stream_info(s.NOTICES, subjects_filter=pattern)
        return list(info.state.subjects or ())
