"""EVE lines to syslog: the local socket, or a server by UDP or TCP in RFC 5424's format."""

import errno
import json
import os
import select
import socket
from datetime import UTC, datetime
from urllib.parse import urlsplit

from vedette.errors import RefusedError
from vedette.outputs.eve import eve_line

_DAEMON = 3 << 3
_LEVELS = {1: 2, 2: 3, 3: 4, 4: 5}  # severity to critical, error, warning and notice
_TIMEOUT = 5
MAX_LINE = 7800  # rsyslog cuts a message at 8 kB, and then it is no longer JSON
_LISTED = 20


def _shortened(line: str) -> str:
    """Keep the first of each list of addresses. The counts beside them stay true."""
    record = json.loads(line)
    for values in record["alert"]["metadata"].values():
        del values[_LISTED:]
    return eve_line(record)


class Syslog:
    def __init__(self, address: str) -> None:
        self._address = address
        self._socket: socket.socket | None = None

    def send(self, line: str, severity: int) -> None:
        line = _shortened(line) if len(line) > MAX_LINE else line
        message = f"<{_DAEMON + _LEVELS[severity]}>"
        if self._address.startswith("/"):
            message += f"vedette[{os.getpid()}]: {line}"
        else:
            now = datetime.now(UTC).isoformat()
            message += f"1 {now} {socket.gethostname()} vedette {os.getpid()} alert - {line}"
        try:
            # A server says nothing until it hangs up, and a write just after that would be lost.
            if self._socket and select.select([self._socket], [], [], 0)[0]:
                self.close()
            self._socket = self._socket or self._connect()
            ending = "\n" if self._socket.type == socket.SOCK_STREAM else ""
            self._socket.sendall((message + ending).encode())
        except OSError as error:
            self.close()
            if error.errno == errno.EMSGSIZE:
                raise RefusedError(f"{self._address} takes no message so long") from error
            raise OSError(error.errno, error.strerror or str(error), self._address) from error

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def _connect(self) -> socket.socket:
        url = urlsplit(self._address)
        server = (url.hostname, url.port or 514)
        if url.scheme == "tcp":
            return socket.create_connection(server, _TIMEOUT)
        family, place = socket.AF_UNIX, self._address
        if url.scheme == "udp":
            family, *_, place = socket.getaddrinfo(*server, type=socket.SOCK_DGRAM)[0]  # type: ignore[assignment]
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.settimeout(_TIMEOUT)
        self._socket.connect(place)
        return self._socket
