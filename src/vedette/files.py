"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from vedette.errors import VedetteError


def check_output(path: Path, *, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output file that cannot or must not be written. Call it before any long work."""
    if path == Path("-"):
        raise VedetteError("this output cannot go to standard output: name a file")
    if not path.parent.is_dir():
        raise VedetteError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists():
        if any(source.exists() and source.samefile(path) for source in inputs):
            raise VedetteError(f"{path} is an input and will not be overwritten")
        if not path.is_file():
            raise VedetteError(f"cannot write {path}: it is not a regular file")
        if not force:
            raise VedetteError(f"{path} already exists; add --force to replace it")
    if not os.access(folder := _real(path).parent, os.W_OK):
        raise VedetteError(f"cannot write {path}: the folder {folder} is not writable")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Give a scratch path that replaces `path` if the block succeeds, and vanishes otherwise.

    It takes over the owner and permissions of the file that it replaces.
    """
    old = path.stat() if path.exists() else None
    with _replacing(path) as scratch:
        if old:
            scratch.touch(0o600, exist_ok=False)
        yield scratch
        if old:
            with suppress(PermissionError):
                os.chown(scratch, old.st_uid, old.st_gid)
            with suppress(PermissionError):  # not every file system has permissions
                scratch.chmod(old.st_mode & 0o777)


@contextmanager
def private_file(path: Path) -> Iterator[BinaryIO]:
    """A whole file that outlasts a power cut, and that nobody else can read even for an instant."""
    with _replacing(path) as scratch:
        scratch.touch(0o600, exist_ok=False)
        with scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    folder = os.open(scratch.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_private(path: Path, text: str) -> None:
    with private_file(path) as file:
        file.write(text.encode())


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path = _real(path)
    # The end of the name keeps its suffix, and leaves room however long the name is.
    scratch = path.with_name(f".{secrets.token_hex(4)}.{path.name[-50:]}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, it does not crash on a loop of links."""
    return Path(os.path.realpath(path))
