"""The sensor's NETCONF server. It runs on a thread of its own."""

import asyncio
import logging
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import asyncssh
import numpy as np

from vedette.config.netconf import NetconfSettings, host_and_port
from vedette.errors import VedetteError, explain
from vedette.knowledge.windows import some_of
from vedette.netconf import keys
from vedette.netconf.session import Session
from vedette.netconf.windows import WINDOWS_A_NOTIFICATION, notification
from vedette.records.judgements import Judgements

MOST_CONNECTIONS, MOST_SESSIONS = 64, 16
_PATIENCE = 15  # seconds, to log in and again to say hello
_SEND_EVERY = 0.1
_MOST_UNSENT = 4 << 20  # bytes, for one subscriber
_BURST = 2  # seconds' worth of windows that may come at once

log = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class _Client:
    session: Session
    process: asyncssh.SSHServerProcess[bytes]
    dropped: int = 0


class Publisher:
    """Making one reads the keys and takes the port, so that any refusal comes at start-up."""

    def __init__(self, settings: NetconfSettings) -> None:
        assert settings.listen and settings.host_key and settings.authorized_keys
        self._host_key = keys.private_key(settings.host_key)
        self._authorized = keys.authorized_keys(settings.authorized_keys)
        try:
            places = socket.getaddrinfo(*host_and_port(settings.listen), type=socket.SOCK_STREAM)
            self._socket = socket.create_server(places[0][4], family=places[0][0])
        except OSError as error:
            cause = explain(error)
            raise VedetteError(f"cannot serve NETCONF on {settings.listen}: {cause}") from error
        self._rate = settings.windows_per_second
        self._allowance, self._allowed_at = 0.0, -np.inf
        self._left_out = 0
        self._waiting: deque[tuple[Judgements, int]] = deque()
        self._clients: set[_Client] = set()
        self._connections: set[asyncssh.SSHServerConnection] = set()
        self._numbers = count(1)
        self._wanted = False

    def close(self) -> None:
        self._socket.close()

    def observe(self, judged: Judgements) -> None:
        """Called on the detection thread."""
        if not self._wanted:
            return
        now = time.monotonic()
        earned = self._rate * (now - self._allowed_at)
        self._allowance, self._allowed_at = min(self._allowance + earned, _BURST * self._rate), now
        room = int(self._allowance) if len(self._waiting) < _BURST * self._rate else 0
        # Benign windows leave half of the allowance, for an attack in the next batch.
        flagged = int(np.count_nonzero(judged.verdicts >= 0))
        room = min(room, max(flagged, room - self._rate * _BURST // 2))
        rows = np.sort(np.argsort(judged.verdicts < 0, kind="stable")[:room])
        self._allowance -= len(rows)
        self._left_out += len(judged.numbers) - len(rows)
        if len(rows):
            self._waiting.append((some_of(judged, rows), self._left_out))
            self._left_out = 0

    def run(self, stopping: threading.Event) -> None:
        asyncio.run(self._serve(stopping))

    async def _serve(self, stopping: threading.Event) -> None:
        server = await asyncssh.listen(
            sock=self._socket,
            server_factory=lambda: _Door(self._connections),
            process_factory=self._converse,
            config=None,
            server_host_keys=[self._host_key],
            authorized_client_keys=self._authorized,
            password_auth=False,
            kbdint_auth=False,
            gss_host=None,
            allow_pty=False,
            agent_forwarding=False,
            compression_algs=None,
            encoding=None,
            login_timeout=_PATIENCE,
            keepalive_interval=30,
        )
        while not stopping.is_set():
            await asyncio.sleep(_SEND_EVERY)
            await self._publish()
        server.close()
        for client in list(self._clients):
            client.process.exit(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(2):
                for client in list(self._clients):
                    await client.process.wait_closed()
        for connection in list(self._connections):
            connection.close()

    async def _converse(self, process: asyncssh.SSHServerProcess[bytes]) -> None:
        if process.subsystem != "netconf" or len(self._clients) >= MOST_SESSIONS:
            process.exit(1)
            return
        client = _Client(session := Session(next(self._numbers)), process)
        self._clients.add(client)
        try:
            process.stdout.write(session.greeting)
            async with asyncio.timeout(_PATIENCE) as deadline:
                while not session.ended and (data := await process.stdin.read(4096)):
                    reply = session.receive(data)
                    self._wanted |= session.subscribed
                    process.stdout.write(reply)
                    await process.stdout.drain()
                    if session.greeted:
                        deadline.reschedule(None)
        except (OSError, asyncssh.Error, asyncssh.BreakReceived, asyncssh.SignalReceived):
            pass  # the client has gone, or never spoke
        finally:
            self._clients.remove(client)
            self._wanted = any(other.session.subscribed for other in self._clients)
            if session.fault:
                peer = process.get_extra_info("peername")[0]
                log.warning("ended the NETCONF session of %s: %s", peer, session.fault)
            process.exit(bool(session.fault))

    async def _publish(self) -> None:
        for _ in range(len(self._waiting)):
            judged, left_out = self._waiting.popleft()
            for first in range(0, len(judged.numbers), WINDOWS_A_NOTIFICATION):
                rows = range(len(judged.numbers))[first : first + WINDOWS_A_NOTIFICATION]
                for client in self._clients:
                    if client.session.subscribed and not client.session.ended:
                        client.dropped += left_out
                        _send(client, judged, rows)
                left_out = 0
                await asyncio.sleep(0)


def _send(client: _Client, judged: Judgements, rows: range) -> None:
    if client.process.channel.get_write_buffer_size() > _MOST_UNSENT:
        client.dropped += len(rows)
        return
    message = notification(judged, rows, client.dropped, time.time_ns())
    with suppress(OSError):  # its own task finds that it has gone
        client.process.stdout.write(client.session.framer.frame(message))


class _Door(asyncssh.SSHServer):
    """Counts connections. When there are too many, one that has not logged in makes room."""

    def __init__(self, connections: set[asyncssh.SSHServerConnection]) -> None:
        self._connections = connections

    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        self._own = conn
        if len(self._connections) >= MOST_CONNECTIONS:
            strangers = (one for one in self._connections if not one.get_extra_info("admitted"))
            leaving = next(strangers, conn)
            self._connections.discard(leaving)
            leaving.abort()
        self._connections.add(conn)

    def auth_completed(self) -> None:
        self._own.set_extra_info(admitted=True)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self._own)
