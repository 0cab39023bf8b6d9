"""Lines to syslog: the local socket, or a server by UDP or TCP in RFC 5424's format."""

import os
import select
import socket
from datetime import UTC, datetime
from urllib.parse import urlsplit

_DAEMON = 3 << 3
_LEVELS = {1: 2, 2: 3, 3: 4, 4: 5}  # severity to critical, error, warning and notice
_TIMEOUT = 5


class Syslog:
    def __init__(self, address: str) -> None:
        self._address = address
        self._socket: socket.socket | None = None

    def send(self, line: str, severity: int) -> None:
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
