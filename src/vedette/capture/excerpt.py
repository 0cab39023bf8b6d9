"""Copying chosen frames out of captures, into a pcap or pcapng file.

The frames are spooled first: their order across files, and their link types, are known only once
all of them have been read.
"""

import mmap
import struct
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from vedette.capture.frames import FRAME, MAX_FRAME, Bytes, as_bytes
from vedette.capture.pcapng import MAGIC
from vedette.errors import VedetteError
from vedette.kernels import kernel
from vedette.records.packets import SECOND, Table

_SNAP_LENGTH = 1 << 18  # libpcap's largest
_WRITE_SIZE = 16 << 20
_NOTHING = np.empty((0, 0), np.uint8)


class Excerpt:
    """Frames that `choose` accepts, by their packets, cut after their headers unless `whole`."""

    def __init__(
        self, choose: Callable[[Table], Table], folder: Path | None, *, whole: bool
    ) -> None:
        self._choose, self._whole = choose, whole
        self._spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._frames = [np.empty(0, FRAME)]

    def close(self) -> None:
        self._spool.close()

    def __len__(self) -> int:
        return sum(map(len, self._frames))

    def add(self, data: Bytes, frames: Table, packets: Table, headers: Table) -> None:
        """Take a batch as `Decoder.dissect` saw it."""
        places = np.flatnonzero(headers >= 0)[self._choose(packets)]
        chosen = frames[places]
        if not self._whole:
            chosen["captured"] = headers[places]
        sizes = chosen["captured"].astype(np.int64)
        start = self._spool.tell()
        self._spool.write(_records(data, chosen, _NOTHING, _NOTHING, 1).data)
        chosen["offset"] = start + sizes.cumsum() - sizes
        self._frames.append(chosen)

    def write(self, file: BinaryIO, *, pcapng: bool, limit: int | None = None) -> int:
        """Write the earliest `limit` frames in order of time, and give their number."""
        frames = np.concatenate(self._frames)
        frames = frames[frames["time"].argsort(kind="stable")[:limit]]
        frames["length"] = np.maximum(frames["length"], frames["captured"])
        self._spool.flush()
        with mmap.mmap(self._spool.fileno(), 0, prot=mmap.PROT_READ) as spooled:
            (_write_pcapng if pcapng else _write_pcap)(spooled, frames, file)
        return len(frames)


def _write_pcap(spooled: mmap.mmap, frames: Table, file: BinaryIO) -> None:
    link, *others = np.unique(frames["link"]).tolist()
    if others:
        raise VedetteError(
            "the packets have several link types, which only a .pcapng file can hold"
        )
    tick = 1 if (frames["time"] % 1000).any() else 1000
    snap = _SNAP_LENGTH if frames["captured"].max() <= _SNAP_LENGTH else MAX_FRAME
    magic = 0xA1B23C4D if tick == 1 else 0xA1B2C3D4
    file.write(struct.pack("<IHH8xII", magic, 2, 4, snap, link))
    for part in _parts(frames):
        seconds, rest = np.divmod(part["time"], SECOND)
        heads = _words(seconds, rest // tick, part["captured"], part["length"])
        file.write(_records(as_bytes(spooled), part, heads, _NOTHING, 1).data)


def _write_pcapng(spooled: mmap.mmap, frames: Table, file: BinaryIO) -> None:
    links = np.unique(frames["link"])
    file.write(MAGIC + struct.pack("<IIHHqI", 28, 0x1A2B3C4D, 1, 0, -1, 28))
    for link in links.tolist():  # each with option 9, for a clock of nanoseconds
        file.write(struct.pack("<IIH6xHHB7xI", 1, 32, link, 9, 1, 9, 32))
    for part in _parts(frames):
        size, time = 32 + (part["captured"] + 3) // 4 * 4, np.divmod(part["time"], 1 << 32)
        kind, interface = np.full(len(part), 6), links.searchsorted(part["link"])
        heads = _words(kind, size, interface, *time, part["captured"], part["length"])
        file.write(_records(as_bytes(spooled), part, heads, _words(size), 4).data)


def _parts(frames: Table) -> Iterable[Table]:
    blocks = frames["captured"].cumsum() // _WRITE_SIZE
    return np.split(frames, np.flatnonzero(np.diff(blocks)) + 1)


def _words(*columns: Table) -> Table:
    return np.column_stack(columns).astype("<u4").view(np.uint8)


def _records(data: Bytes, frames: Table, heads: Table, tails: Table, alignment: int) -> Bytes:
    """Join the frames' bytes, each padded to `alignment`, between its rows of heads and tails."""
    padded = -(-frames["captured"].astype(np.int64) // alignment) * alignment
    joined = np.zeros(padded.sum() + heads.size + tails.size, np.uint8)
    _join(data, frames, heads, tails, padded, joined)
    return joined


@kernel
def _join(
    data: Bytes, frames: Table, heads: Table, tails: Table, padded: Table, joined: Bytes
) -> None:
    at = 0
    for index in range(len(frames)):
        for place in range(heads.shape[1]):
            joined[at + place] = heads[index, place]
        at += heads.shape[1]
        source, target = data[frames[index].offset :], joined[at:]
        for place in range(frames[index].captured):
            target[place] = source[place]
        at += padded[index]
        for place in range(tails.shape[1]):
            joined[at + place] = tails[index, place]
        at += tails.shape[1]
