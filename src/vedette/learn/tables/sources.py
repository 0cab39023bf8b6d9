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
MAX_EXPANSION = 500  # real tables unpack to under 100 times their size
FREELY_UNPACKED_BYTES = 128 << 20  # below this, any expansion is harmless

_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".arff", ".parquet"}
_PACKED_SUFFIXES = {".gz", ".xz", ".bz2", ".zst", ".zip"}
_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh": bz2.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
# A zip archive raises RuntimeError for a password, and for a method or version that Python lacks.
_DAMAGE = (
    *(EOFError, OSError, RuntimeError, ValueError),
    *(lzma.LZMAError, zipfile.BadZipFile, zlib.error, zstd.ZstdError),
)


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
                raise VedetteError(
                    f"{path} holds no table ({kinds}, compressed or not). For captures, add "
                    "--labels FILE or --benign"
                )
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def unpack(path: Path) -> Iterator[tuple[str, Path]]:
    """Give the name and a plain file for each table in `path`. A file lasts until the next."""
    if not path.is_file():
        raise VedetteError(f"{path} is not a regular file; save the table first")
    with path.open("rb") as file:
        magic, size = file.read(8), path.stat().st_size
    opener = next((opener for start, opener in _OPENERS.items() if magic.startswith(start)), None)
    if opener:
        with opener(path) as stream, _spooled(stream, str(path), size) as plain:
            yield str(path), plain
    elif magic.startswith(b"PK\x03\x04"):
        yield from _members(path)
    else:
        check_size(size, size, str(path))
        yield str(path), path


@contextmanager
def _naming_damage(name: object) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise VedetteError(f"{name} is damaged or locked, and does not unpack: {error}") from error


def _members(path: Path) -> Iterator[tuple[str, Path]]:
    with _naming_damage(path):
        archive = zipfile.ZipFile(path)
    with archive:
        if "xl/workbook.xml" in archive.namelist():
            raise VedetteError(f"{path} is an Excel workbook; save the sheet as CSV")
        members = [entry for entry in archive.infolist() if _is_table(Path(entry.filename))]
        if not members:
            raise VedetteError(f"{path} holds no table")
        size = path.stat().st_size
        check_size(sum(member.file_size for member in members), size, str(path))
        for member in sorted(members, key=lambda member: member.filename):
            name = f"{path}/{member.filename}"
            with _naming_damage(name):
                stream = archive.open(member)
            with stream, _spooled(stream, name, size) as plain:
                yield name, plain


@contextmanager
def _spooled(stream: IO[bytes], name: str, packed: int) -> Iterator[Path]:
    def read() -> bytes:
        with _naming_damage(name):  # and not the writing, whose fault is a full disk
            return stream.read(4 << 20)

    with tempfile.NamedTemporaryFile(prefix="vedette-") as scratch:
        while chunk := read():
            scratch.write(chunk)
            check_size(scratch.tell(), packed, name)
        scratch.flush()
        yield Path(scratch.name)


def check_size(size: int, packed: int, name: str) -> None:
    """Refuse a file of `packed` bytes that unpacks to `size`, if that is too much."""
    if size > MAX_TABLE_BYTES:
        raise VedetteError(f"{name} is larger than the {MAX_TABLE_BYTES >> 30} GiB allowed")
    if size > max(FREELY_UNPACKED_BYTES, MAX_EXPANSION * packed):
        raise VedetteError(
            f"{name} unpacks to more than the {MAX_EXPANSION} times its size allowed; if it is "
            "a real table, save it as plain CSV"
        )


def _is_table(path: Path) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
    return not hidden and path.suffix.lower() in _SUFFIXES | _PACKED_SUFFIXES
