"""Reading SSH keys, with errors that name the file."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import asyncssh

from vedette.errors import VedetteError

T = TypeVar("T")

_MOST_BYTES = 1 << 20


def private_key(path: Path) -> asyncssh.SSHKey:
    key = _read(path, "a private key without a passphrase", asyncssh.import_private_key)
    if path.stat().st_mode & 0o077:
        raise VedetteError(f"other users can read the private key {path}; run: chmod 600 {path}")
    return key


def authorized_keys(path: Path) -> asyncssh.SSHAuthorizedKeys:
    return _read(path, "a list of authorized keys", asyncssh.import_authorized_keys)


def public_key(path: Path) -> asyncssh.SSHKey:
    return _read(path, "a public key", asyncssh.import_public_key)


def _read(path: Path, what: str, parse: Callable[[str], T]) -> T:
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES)
    try:
        return parse(data.decode("utf-8-sig").replace("\r\n", "\n"))
    except ValueError as error:
        raise VedetteError(f"{path} is not {what}: {error}") from error
