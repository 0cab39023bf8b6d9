"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vedette.errors import VedetteError


def check_output(path: Path, *, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output file that cannot or must not be written. Call it before any long work."""
    if not path.parent.is_dir():
        raise VedetteError(f"cannot write {path}: the folder {path.parent} does not exist")
    if not path.exists():
        return
    if any(source.exists() and source.samefile(path) for source in inputs):
        raise VedetteError(f"{path} is an input and will not be overwritten")
    if not path.is_file():
        raise VedetteError(f"cannot write {path}: it is not a regular file")
    if not force:
        raise VedetteError(f"{path} already exists; add --force to replace it")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Give a scratch path that replaces `path` if the block succeeds, and vanishes otherwise."""
    path = path.resolve()
    scratch = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_private(path: Path, text: str) -> None:
    """Write a secret, which no other user can read even for an instant."""
    with whole_file(path) as scratch:
        scratch.touch(0o600, exist_ok=False)
        with scratch.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
