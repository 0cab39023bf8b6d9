"""One connection to the broker. When it is lost, its owner makes another and starts afresh."""

import asyncio
import json
import logging
import ssl
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from nats import errors
from nats.aio.client import Client, ErrorCallback

from vedette.errors import VedetteError
from vedette.fleet.certificates import BROKER_NAME
from vedette.fleet.enrolment import Enrolment
from vedette.fleet.subjects import inbox_of

log = logging.getLogger(__name__)
# The client makes asyncio warn of this at every disconnection.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received" not in str(record.msg))


class LinkError(VedetteError):
    """The broker cannot be used now."""


@asynccontextmanager
async def connected(enrolment: Enrolment) -> AsyncIterator[Client]:
    """Whatever goes wrong with the link inside the block comes out as a `LinkError`."""
    client = Client()
    seen: list[Exception] = []

    async def note(error: Exception) -> None:
        seen[:] = [error]
        if "permissions violation" in str(error):
            log.warning("the broker refused a message: %s", error)

    try:
        await _connect(client, enrolment, note)
        yield client
    except (errors.Error, OSError, EOFError) as error:
        vague = isinstance(error, errors.NoServersError | errors.ConnectionClosedError)
        cause = (seen[0] if seen else client.last_error) if vague else error
        raise LinkError(
            f"the broker at {', '.join(enrolment.addresses)} {_why(cause or error)}"
        ) from error
    finally:
        with suppress(errors.Error, OSError):
            await asyncio.wait_for(client.close(), 2)


async def _connect(client: Client, enrolment: Enrolment, on_error: ErrorCallback) -> None:
    try:
        await client.connect(
            [f"tls://{address}" for address in enrolment.addresses],
            tls=enrolment.tls(),
            tls_hostname=BROKER_NAME,
            name=f"{enrolment.site}/{enrolment.sensor}",
            inbox_prefix=inbox_of(enrolment.origin),
            error_cb=on_error,
            connect_timeout=10,
            allow_reconnect=False,
            no_echo=True,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            ping_interval=10,
            pending_size=32 << 20,
        )
    except (ValueError, TypeError, AttributeError, LookupError, RuntimeError) as error:
        if isinstance(error, OSError):
            raise
        # The greeting comes before TLS, so anyone on the path chooses what the client parses.
        raise errors.Error("its greeting is not a NATS server's") from error


async def fetch_kept(client: Client, door: str, subject: str) -> bytes | None:
    """The latest message that the broker keeps on a subject. The door is `GET` or `FETCH`."""
    reply = await client.request(f"{door}.{subject}", timeout=30)
    return reply.data or None


async def hand_over(client: Client, subject: str, message: bytes) -> None:
    """Return only when the broker has the message on its disk."""
    try:
        answer = json.loads((await client.request(subject, message, timeout=15)).data)
    except errors.NoRespondersError:
        raise LinkError("the broker has no queue: the centre has not started yet") from None
    if "error" in answer:
        raise LinkError(f"the broker takes no more: {answer['error'].get('description')}")


async def while_connected(client: Client, *jobs: Coroutine[Any, Any, None]) -> None:
    """Run jobs until one of them ends or fails, or the connection is lost."""

    async def watch() -> None:
        while client.is_connected:
            await asyncio.sleep(0.5)
        raise errors.ConnectionClosedError

    await until_one_ends(watch(), *jobs)


async def pause(event: asyncio.Event, seconds: float) -> None:
    """Until the event is set, or for so long."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def until_one_ends(*jobs: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        # The client swallows a cancellation that comes while it flushes.
        while running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running, timeout=0.2)
        for task in tasks:
            if not task.cancelled():
                task.exception()  # only the first failure is of interest
    for task in done:
        if task.cancelled():  # by the client, which does so to a request when it closes
            raise errors.ConnectionClosedError
        task.result()


def _why(error: Exception) -> str:
    text = str(error).removeprefix("nats: ")
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"is not this fleet's: {error.verify_message}"
    if isinstance(error, ssl.SSLError) or "authorization" in text.lower():
        return f"refuses this certificate, which may be revoked, expired or foreign ({text})"
    if isinstance(error, TimeoutError):
        return "does not answer"
    if isinstance(error, ConnectionRefusedError):
        return "refuses connections"
    return f"cannot be used: {text or type(error).__name__}"
