"""Messages in a stream of bytes: each ended by a marker, or from version 1.1 cut into chunks."""

import re

from vedette.errors import VedetteError

_MARKER, _END = b"]]>]]>", b"\n##\n"
_HEADER = re.compile(rb"\n#([1-9][0-9]{0,9})\n")
_PART_OF_HEADER = re.compile(rb"(\n(#(#|[1-9][0-9]{0,9})?)?)?")


class ProtocolError(VedetteError):
    """The peer broke the protocol, and the session cannot go on."""

    def __init__(self, message: str, tag: str = "malformed-message") -> None:
        super().__init__(message)
        self.tag = tag


class Framer:
    """Set `chunked` between messages, once both hellos have offered version 1.1."""

    def __init__(self, most_bytes: int) -> None:
        self.chunked = False
        self._most = most_bytes
        self._buffer, self._message = bytearray(), bytearray()
        self._searched = 0

    def frame(self, message: bytes) -> bytes:
        return b"\n#%d\n%b%b" % (len(message), message, _END) if self.chunked else message + _MARKER

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> bytes | None:
        """The next message, if the whole of it has come."""
        return self._take_chunks() if self.chunked else self._take_marked()

    def _take_marked(self) -> bytes | None:
        end = self._buffer.find(_MARKER, self._searched)
        if end < 0:
            self._searched = max(len(self._buffer) - len(_MARKER) + 1, 0)
            self._check(self._searched)
            return None
        self._check(end)
        message, self._searched = bytes(self._buffer[:end]), 0
        del self._buffer[: end + len(_MARKER)]
        return message

    def _take_chunks(self) -> bytes | None:
        buffer = self._buffer
        if not self._message and buffer.startswith(b"\n\n"):  # some end a hello with a newline
            del buffer[:1]
        while header := _HEADER.match(buffer):
            start, size = header.end(), int(header[1])
            self._check(len(self._message) + size)
            if len(buffer) < start + size:
                return None
            self._message += buffer[start : start + size]
            del buffer[: start + size]
        if buffer.startswith(_END) and self._message:
            del buffer[: len(_END)]
            message, self._message = bytes(self._message), bytearray()
            return message
        if not _PART_OF_HEADER.fullmatch(buffer):
            raise ProtocolError("a chunk does not begin with its size")
        return None

    def _check(self, size: int) -> None:
        if size > self._most:
            raise ProtocolError(f"a message may have {self._most:,} bytes", "too-big")
