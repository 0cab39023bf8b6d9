"""A capture's bytes, as a window that moves through a file or a pipe."""

import fcntl
import mmap
import os
import stat
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from vedette.capture import compression
from vedette.capture.frames import Bytes, DamageError, as_bytes
from vedette.errors import VedetteError

STANDARD_INPUT = Path("-")
SIGNATURE_SIZE = 8

_STREAM_STEP = 1 << 20  # stays in the processor's cache while it is copied, walked and decoded
_COMPRESSED_STEP = 256 << 10  # is copied again for each compressed stream that begins in it
_SMALL_FILE = 1 << 20  # is read at once: a map or an open descriptor would cost more
_MAP_STEP = 16 << 20


class Source:
    """One reading of a file or pipe. `done` and `size` count its bytes as they are stored.

    `tap` is shown those bytes as they are read.
    """

    def __init__(self, path: Path, *, tap: Callable[[bytes], None] | None = None) -> None:
        piped = path == STANDARD_INPUT
        if piped and os.isatty(0):
            raise VedetteError("standard input is a terminal; pipe a capture into it")
        self._file = open(0 if piped else path, "rb", buffering=0, closefd=not piped)  # noqa: SIM115
        status = os.fstat(self._file.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        if stat.S_ISFIFO(status.st_mode):
            with suppress(AttributeError, OSError):  # only Linux can, and within a quota
                fcntl.fcntl(self._file, fcntl.F_SETPIPE_SZ, _STREAM_STEP)
        self.done = 0
        self.compressed = False
        self._tap = tap
        self._consumed = 0
        self._windows = self._slide()

    def advance(self, consumed: int) -> Bytes | None:
        """Drop `consumed` bytes from the window's start and extend its end. None at the end.

        The previous window must not be used again.
        """
        self._consumed = consumed
        return next(self._windows, None)

    def close(self) -> None:
        self._windows.close()
        self._file.close()

    def _slide(self) -> Generator[Bytes, None, None]:
        chunks = self._read()
        head = b""
        while len(head) < SIGNATURE_SIZE and (chunk := next(chunks, b"")):
            head += chunk
        self.compressed = head.startswith(compression.MAGICS)
        small = self.size is not None and self.size <= _SMALL_FILE
        if small:
            chunks = iter(list(chunks))
            self._file.close()
        if self.compressed:
            stream: Iterator[bytes] = compression.decompress(head, chunks)
        elif self.size is not None and not small and not self._tap:
            yield from self._slide_map(self._file.tell() - len(head))
            return
        else:
            stream = chain([head], chunks)
        window, self._consumed = b"", 0
        # What a pipe has given must not wait for more.
        for group in _grouped(stream, 0 if self.size is None else _STREAM_STEP // 2):
            window = b"".join([window[self._consumed :], *group])
            yield as_bytes(window)

    def _read(self) -> Iterator[bytes]:
        while chunk := self._file.read(
            _STREAM_STEP if self.done and not self.compressed else _COMPRESSED_STEP
        ):
            self.done += len(chunk)
            if self._tap:
                self._tap(chunk)
            yield chunk

    def _slide_map(self, start: int) -> Iterator[Bytes]:
        """Map a window at a time, so that the pages already read leave resident memory."""
        assert self.size is not None
        end = start
        while end < self.size:
            end = min(end + _MAP_STEP, self.size)
            if os.fstat(self._file.fileno()).st_size < end:
                raise DamageError("it shrank while it was being read")
            skew = start % mmap.ALLOCATIONGRANULARITY
            pages = mmap.mmap(
                self._file.fileno(), end - start + skew, prot=mmap.PROT_READ, offset=start - skew
            )
            self.done = end
            yield as_bytes(pages)[skew:]
            start += self._consumed


def _grouped(chunks: Iterator[bytes], least: int) -> Iterator[list[bytes]]:
    """Yield at least so many bytes at a time, and at the end or before an error what is left."""
    group, size = [], 0
    try:
        for chunk in chunks:
            group.append(chunk)
            size += len(chunk)
            if size >= least:
                yield group
                group, size = [], 0
    except (EOFError, DamageError):
        yield group
        raise
    yield group
