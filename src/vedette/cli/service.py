"""What every command that runs until it is stopped has in common."""

import logging
import os
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asyncio import Event


def start_logging() -> None:
    handler, log = logging.StreamHandler(), logging.getLogger("vedette")
    handler.setFormatter(logging.Formatter("vedette: %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)


def run_until_stopped(job: "Callable[[Event], Awaitable[None]]") -> None:
    """The job is given an event, which Ctrl-C and SIGTERM set."""
    import asyncio

    async def run() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        tell_systemd(b"READY=1")
        await job(stopping)

    asyncio.run(run())


def tell_systemd(message: bytes) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            place = "\0" + address[1:] if address.startswith("@") else address
            line.sendto(message, socket.MSG_DONTWAIT, place)
