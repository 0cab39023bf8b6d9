"""From the paths that a user names to plain files, with folders listed and archives unpacked."""

import bz2
import gzip
import lzma
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from vedette.errors import VedetteError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_TABLE_BYTES = 16 << 30  # of one file, unpacked

_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".arff", ".parquet"}
_PACKED_SUFFIXES = {".gz", ".xz", ".bz2", ".zst", ".zip"}
_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh": bz2.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error, zstd.ZstdError)


def list_files(paths: Sequence[Path]) -> list[Path]:
    """Give each file once, a folder standing for the tables in it and below it."""
    files: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise VedetteError(f"{path} does not exist")
        found = [path]
        if path.is_dir():
            below = sorted(file for file in path.rglob("*") if file.is_file())
            found = [file for file in below if _is_table(file.relative_to(path))]
            if not found:
                kinds = ", ".join(sorted(_SUFFIXES))
                raise VedetteError(f"{path} holds no table ({kinds}, compressed or not)")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def unpack(path: Path) -> Iterator[tuple[str, Path]]:
    """Give the name and a plain file for each table in `path`. A file lasts until the next."""
    if not path.is_file():
        raise VedetteError(f"{path} is not a regular file; save the table first")
    with path.open("rb") as file:
        magic = file.read(8)
    opener = next((opener for start, opener in _OPENERS.items() if magic.startswith(start)), None)
    try:
        if opener:
            with opener(path) as stream, _spooled(stream, str(path)) as plain:
                yield str(path), plain
        elif magic.startswith(b"PK\x03\x04"):
            yield from _members(path)
        else:
            _check_size(path.stat().st_size, str(path))
            yield str(path), path
    except (*_DAMAGE, zipfile.BadZipFile) as error:
        raise VedetteError(f"{path} is damaged and does not unpack: {error}") from error


def _members(path: Path) -> Iterator[tuple[str, Path]]:
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            raise VedetteError(f"{path} is an Excel workbook; save the sheet as CSV")
        members = [entry for entry in archive.infolist() if _is_table(Path(entry.filename))]
        if not members:
            raise VedetteError(f"{path} holds no table")
        _check_size(sum(member.file_size for member in members), str(path))
        for member in sorted(members, key=lambda member: member.filename):
            name = f"{path}/{member.filename}"
            try:
                stream = archive.open(member)
            except RuntimeError as error:  # a password, or a method that Python lacks
                raise VedetteError(f"{name} does not unpack: {error}") from error
            with stream, _spooled(stream, name) as plain:
                yield name, plain


@contextmanager
def _spooled(stream: IO[bytes], name: str) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(prefix="vedette-") as scratch:
        while chunk := stream.read(4 << 20):
            scratch.write(chunk)
            _check_size(scratch.tell(), name)
        scratch.flush()
        yield Path(scratch.name)


def _check_size(size: int, name: str) -> None:
    if size > MAX_TABLE_BYTES:
        raise VedetteError(f"{name} is larger than the {MAX_TABLE_BYTES >> 30} GiB allowed")


def _is_table(path: Path) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
    return not hidden and path.suffix.lower() in _SUFFIXES | _PACKED_SUFFIXES
