"""What every command that runs until it is stopped has in common."""

import logging
import os
import socket
from contextlib import suppress


def start_logging() -> None:
    handler, log = logging.StreamHandler(), logging.getLogger("vedette")
    handler.setFormatter(logging.Formatter("vedette: %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)


def tell_systemd(message: bytes) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            place = "\0" + address[1:] if address.startswith("@") else address
            line.sendto(message, socket.MSG_DONTWAIT, place)
