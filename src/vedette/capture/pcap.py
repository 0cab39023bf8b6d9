"""The pcap format: a file header, then a small header before each frame."""

import struct

from vedette.capture.frames import (
    DAMAGED,
    FULL,
    HEADER,
    HUNGRY,
    MAX_FRAME,
    Bytes,
    DamageError,
    be32,
    le32,
)
from vedette.kernels import inlined, kernel, prefetch
from vedette.records.packets import SECOND, Table

# By magic number: the nanoseconds in a tick, and the size of a record's header.
_VARIANTS = {0xA1B2C3D4: (1000, 16), 0xA1B23C4D: (1, 16), 0xA1B2CD34: (1000, 24)}
MAGICS = tuple(struct.pack(f"{order}I", magic) for magic in _VARIANTS for order in "<>")
_MAGIC_WORDS = tuple(int.from_bytes(magic) for magic in MAGICS)
_VERSION_WORDS = (0x00020004, 0x02000400)
_HEADER_SIZE = 24
_MAX_LENGTH = 1 << 24
_LINE = 64
_READ_AHEAD = 2048


class Pcap:
    """Reads one pcap file, or several joined end to end."""

    fault = f"a packet's header is invalid, or claims over {MAX_FRAME >> 20} MiB"
    mistimed = 0  # every timestamp that the format can hold is possible

    def __init__(self) -> None:
        self._layout: tuple[bool, int, int, int] | None = None

    def read_header(self, data: Bytes, at: int) -> int:
        """Take in the header at `at` and give its size, or 0 if it is not all there."""
        if at + _HEADER_SIZE > len(data):
            return 0
        big_endian = bool(data[at] == 0xA1)
        fields = ">IH14xI" if big_endian else "<IH14xI"
        magic, major, link = struct.unpack_from(fields, data.data, at)
        if major != 2:
            raise DamageError(f"its header gives pcap version {major}, not 2")
        self._layout = (big_endian, *_VARIANTS[magic], link & 0xFFFF)
        return _HEADER_SIZE

    def walk(self, data: Bytes, at: int, frames: Table) -> tuple[int, int, int]:
        """Fill `frames` from `at`. Give their number, the next offset and why the walk stopped."""
        if self._layout is None:
            return 0, at, HEADER
        return _walk(data, at, frames, *self._layout)


@inlined
def word(data: Bytes, at: int, big_endian: bool) -> int:
    return be32(data, at) if big_endian else le32(data, at)


@inlined
def read_ahead(data: Bytes, at: int, fetched: int) -> int:
    """Fetch the bytes beyond `at`, as each record's place is known only from the one before."""
    fetched = max(fetched, at)
    while fetched < at + _READ_AHEAD:
        prefetch(data, fetched)
        fetched += _LINE
    return fetched


@kernel
def _walk(
    data: Bytes, at: int, frames: Table, big_endian: bool, tick: int, header: int, link: int
) -> tuple[int, int, int]:
    fetched = at
    for count in range(len(frames)):
        if at + header > len(data):
            return count, at, HUNGRY
        fetched = read_ahead(data, at, fetched)
        if be32(data, at + 4) in _VERSION_WORDS and be32(data, at) in _MAGIC_WORDS:
            return count, at, HEADER
        seconds, ticks = word(data, at, big_endian), word(data, at + 4, big_endian)
        captured, length = word(data, at + 8, big_endian), word(data, at + 12, big_endian)
        if captured > MAX_FRAME or length > _MAX_LENGTH or seconds | length == 0:
            return count, at, DAMAGED
        if captured > length + 64:  # some writers leave the link header out of the length
            return count, at, DAMAGED
        if at + header + captured > len(data):
            return count, at, HUNGRY
        frame = frames[count]
        frame.offset, frame.time = at + header, seconds * SECOND + ticks * tick
        frame.captured, frame.length, frame.link = captured, length, link
        at += header + captured
    return len(frames), at, FULL
