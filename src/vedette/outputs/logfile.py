"""A file of JSON lines that is appended to, and that follows log rotation."""

import os
import stat
from pathlib import Path

from vedette.errors import VedetteError


class LogFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = self._open()
        if path.is_file() and os.pread(self._file, 64, 0).lstrip(b"\0 \r\n")[:1] not in b"{":
            self.close()
            raise VedetteError(f"{path} is not a log of JSON records, so nothing is appended to it")

    def write(self, line: str) -> None:
        """Append a whole line or, on a full disk, none of it."""
        if self._rotated():
            fresh = self._open()
            os.close(self._file)
            self._file = fresh
        status, data = os.fstat(self._file), line.encode() + b"\n"
        regular = stat.S_ISREG(status.st_mode)
        if regular and status.st_size and os.pread(self._file, 1, status.st_size - 1) != b"\n":
            data = b"\n" + data  # after a power cut, or another program's text
        written = 0
        try:
            while written < len(data):
                written += os.write(self._file, data[written:])
        except OSError as error:
            if regular and written:
                os.ftruncate(self._file, status.st_size)
            raise OSError(error.errno, error.strerror, str(self._path)) from error

    def close(self) -> None:
        os.close(self._file)

    def _open(self) -> int:
        return os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o640)

    def _rotated(self) -> bool:
        try:
            return not os.path.samestat(self._path.stat(), os.fstat(self._file))
        except FileNotFoundError:
            return True
