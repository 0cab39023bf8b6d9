"""Changes that were announced but are not yet in the database.

The file keeps its space and is overwritten in place, so it still takes entries on a full disk.
"""

import os
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from pydantic import TypeAdapter, ValidationError

from vedette.knowledge.state import StateFolder, open_private
from vedette.records.addresses import Direction
from vedette.records.incidents import IncidentEvent, Phase
from vedette.records.responses import Block, Response

MAX_PENDING_BYTES = 100 << 20  # as JSON: some 20,000 incidents
JOURNAL_BYTES = 4 << 20


@dataclass(frozen=True, slots=True)
class Changes:
    events: tuple[IncidentEvent, ...] = ()
    directions: dict[str, Direction] = field(default_factory=dict)  # by incident id
    blocks: tuple[Block, ...] = ()
    responses: tuple[Response, ...] = ()

    def __len__(self) -> int:
        return len(self.events) + len(self.blocks) + len(self.responses)

    @property
    def routine(self) -> bool:
        """Whether it holds only counts that a later change will supersede."""
        return not self.responses and all(event.phase is Phase.UPDATE for event in self.events)


@cache
def _codec() -> TypeAdapter[Changes]:
    return TypeAdapter(Changes)


def read_journal(folder: StateFolder) -> list[Changes]:
    return [changes for changes, _ in _parse(_contents(folder))]


def _contents(folder: StateFolder) -> bytes:
    try:
        return folder.journal.read_bytes().rstrip(b"\0")
    except FileNotFoundError:
        return b""


def _parse(contents: bytes) -> list[tuple[Changes, int]]:
    """Each entry with its size in bytes."""
    entries = []
    for line in contents.split(b"\n"):
        with suppress(ValidationError):  # torn by a crash, so never announced
            entries.append((_codec().validate_json(line), len(line)))
    return entries


class Journal:
    """A queue from one thread to another, with a copy on disk. Its holder locks the folder."""

    def __init__(self, folder: StateFolder) -> None:
        self.lost = 0  # changes that found the queue full
        self._folder = folder
        contents = _contents(folder)
        self._pending, self._end = deque(_parse(contents)), len(contents)
        self.inherited = len(self._pending)  # the entries that an earlier run left
        self._size = sum(size for _, size in self._pending)
        self._lock = threading.Lock()
        self._file = open_private(folder.journal, os.O_WRONLY)
        with suppress(OSError):
            size = os.fstat(self._file).st_size
            os.pwrite(self._file, bytes(max(JOURNAL_BYTES - size, 0)), size)

    @property
    def entries(self) -> int:
        return len(self._pending)

    def append(self, changes: Changes) -> None:
        """Queue changes, and return once all but routine ones would outlast a power cut.

        If the disk refuses them even with the reserve, they wait in memory.
        """
        if not changes or (changes.routine and self._size > MAX_PENDING_BYTES // 10):
            return
        if self._size > MAX_PENDING_BYTES:
            self.lost += len(changes)
            return
        # The newline comes first so that a torn entry cannot swallow the next.
        line = b"\n" + _codec().dump_json(changes)
        with self._lock:
            self._pending.append((changes, len(line)))
            self._size += len(line)
            if changes.routine and self._end > JOURNAL_BYTES // 8:
                return
            while not self._write(line) and self._folder.spend_reserve():
                pass
        if not changes.routine:
            with suppress(OSError):
                os.fsync(self._file)

    def peek(self, limit: int = 200) -> list[Changes]:
        with self._lock:
            return [changes for changes, _ in islice(self._pending, limit)]

    def confirm(self, count: int) -> None:
        """The first `count` entries are in the database."""
        with self._lock:
            self._size -= sum(self._pending.popleft()[1] for _ in range(count))
            self.inherited = max(self.inherited - count, 0)
            if not self._pending and self._end:
                if self._end > JOURNAL_BYTES:
                    os.ftruncate(self._file, JOURNAL_BYTES)
                os.pwrite(self._file, bytes(min(self._end, JOURNAL_BYTES)), 0)
                self._end = 0

    def close(self) -> None:
        os.close(self._file)

    def _write(self, line: bytes) -> bool:
        try:
            written = os.pwrite(self._file, line, self._end)
        except OSError:
            return False
        self._end += written
        return written == len(line)
