"""The state folder: private files, one writer at a time, and the sensor's heartbeat."""

import fcntl
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from vedette.errors import VedetteError
from vedette.records.health import Status

RESERVE_BYTES = 4 << 20
_STATUS_BYTES, _MAX_STATUS_BYTES = 16 << 10, 4 << 20
_VERSIONED = re.compile(r"(journal|limits|status|windows)-\d+(\.jsonl?)?")


def open_private(path: Path, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT | os.O_NOFOLLOW, 0o600)


@cache
def status_codec() -> TypeAdapter[Status]:
    return TypeAdapter(Status)


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / "knowledge.sqlite"
        self.journal = path / "journal-1.jsonl"
        self.windows = path / "windows-1"
        self.limits = path / "limits-1.json"
        self._lock = path / "lock"
        self.status = path / "status-1.json"
        self._reserve = path / "reserve"
        self._files = (
            self.database,
            self.journal,
            self.limits,
            self._lock,
            self.status,
            self._reserve,
        )

    def check(self) -> None:
        """Refuse a folder that this release must not touch."""
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise VedetteError(f"the state folder {self.path} is a file")
        for path in self.path.iterdir():
            if path in self._files and not path.is_file() and os.path.lexists(path):
                raise VedetteError(f"the state folder is damaged: {path} is not a plain file")
            if path == self.windows and not path.is_dir():
                raise VedetteError(f"the state folder is damaged: {path} is not a folder")
            if _VERSIONED.fullmatch(path.name) and path not in (*self._files, self.windows):
                raise VedetteError(f"{path} is from a later Vedette, so this one cannot use it")

    def check_owner(self) -> None:
        """Refuse to let root add private files that the folder's own sensor could not read."""
        if os.geteuid() == 0 and self.journal.exists() and (owner := self.journal.stat().st_uid):
            raise VedetteError(
                f"the sensor of {self.path} runs as another user, and could not read what root "
                f"writes there: run this with sudo -u '#{owner}'"
            )

    def make_private(self) -> None:
        """A copy or a restored backup may have let others in."""
        for path in (*self._files, self.windows, *self.path.glob(f"{self.database.name}-*")):
            with suppress(FileNotFoundError):
                if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077 and not path.is_symlink():
                    path.chmod(mode & 0o700)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Make the folder if need be, and be its only sensor."""
        self.check()
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.path.iterdir()):
            self.path.chmod(0o700)
        elif self.path.stat().st_mode & stat.S_IWOTH:
            raise VedetteError(
                f"anyone could plant blocks in the state folder {self.path}: name a folder of its "
                "own, or run chmod 700 on it"
            )
        elif self._reserve.exists() and not (self.database.exists() or self._lock.exists()):
            raise VedetteError(
                f"{self._reserve} is not Vedette's, and would be overwritten: name a state folder "
                "of its own"
            )
        with os.fdopen(open_private(self._lock, os.O_RDWR)) as lock:
            deadline = time.monotonic() + 0.5  # `in_use` holds the lock for an instant
            while not _try_lock(lock.fileno(), fcntl.LOCK_EX):
                if time.monotonic() > deadline:
                    raise VedetteError(f"another vedette is writing to {self.path}")
                time.sleep(0.02)
            yield

    def in_use(self) -> bool:
        try:
            with self._lock.open() as lock:
                return not _try_lock(lock.fileno(), fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    def write_status(self, status: Status) -> None:
        """Overwrite in place, which still works when the disk is full."""
        with os.fdopen(open_private(self.status, os.O_RDWR), "r+b") as file:
            if _try_lock(file.fileno(), fcntl.LOCK_EX):
                size = max(os.fstat(file.fileno()).st_size, _STATUS_BYTES)
                file.write(status_codec().dump_json(status).ljust(size))

    def read_status(self) -> Status | None:
        self.check()
        try:
            with self.status.open("rb") as file:
                for _ in range(100):
                    if _try_lock(file.fileno(), fcntl.LOCK_SH):
                        break
                    time.sleep(0.01)
                return status_codec().validate_json(file.read(_MAX_STATUS_BYTES))
        except (FileNotFoundError, ValidationError):
            return None

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path).free

    def keep_reserve(self) -> None:
        """Set some space aside for incidents, against the day that the disk fills."""
        whole = self._reserve.exists() and self._reserve.stat().st_size >= RESERVE_BYTES
        if not whole and self.free_bytes() > 2 * RESERVE_BYTES:
            descriptor = open_private(self._reserve, os.O_WRONLY)
            with suppress(OSError), os.fdopen(descriptor, "wb") as file:
                file.write(os.urandom(RESERVE_BYTES))  # zeros might be compressed away

    def spend_reserve(self) -> bool:
        """Give some of that space back if the disk is full, and say whether there was any."""
        with suppress(OSError):
            if self.free_bytes() < RESERVE_BYTES // 4:
                if (size := self._reserve.stat().st_size) > RESERVE_BYTES // 4:
                    os.truncate(self._reserve, size - RESERVE_BYTES // 4)
                else:
                    self._reserve.unlink()
                return True
        return False


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
