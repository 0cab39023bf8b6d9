"""One capture file: its format, its frames, and what became of its end."""

import hashlib
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from vedette.capture import pcap, pcapng
from vedette.capture.frames import DAMAGED, FRAME, FULL, HEADER, Bytes, DamageError, as_bytes
from vedette.capture.sources import SIGNATURE_SIZE, STANDARD_INPUT, Source
from vedette.capture.tally import Tally
from vedette.capture.timeline import WITNESS
from vedette.errors import VedetteError
from vedette.records.packets import Table

_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"7z\xbc\xaf": "a 7-Zip archive; unpack it first",
    b"Rar!": "a RAR archive; unpack it first",
    b"\x04\x22\x4d\x18": "compressed with LZ4; pipe it through `lz4 -dc`",
    b"\x1f\x8b": "compressed twice; decompress it first",
    b"snoop\0": "a snoop capture; convert it with editcap",
    b"GMBU": "a Network Monitor capture; convert it with editcap",
    b"XCP\0": "a NetXRay capture; convert it with editcap",
    b"TRSNIFF": "a Sniffer capture; convert it with editcap",
    b"PAR1": "a Parquet table",
    b"version ": "probably a Git LFS pointer; run `git lfs pull`",
}


class Container:
    """A pcap or pcapng file, which may be compressed or a pipe."""

    def __init__(self, path: Path, *, digest_pipe: bool = False) -> None:
        self.path = path
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self.size = path.stat().st_size if path != STANDARD_INPUT and path.is_file() else None
        self.done = 0
        self.digest = hashlib.sha256() if digest_pipe and self.size is None else None

    def is_capture(self) -> bool:
        with closing(Source(self.path)) as source:
            with suppress(EOFError, DamageError):
                head = source.advance(0)
                return head is not None and head[:4].tobytes() in (*pcap.MAGICS, pcapng.MAGIC)
            return any("cap" in suffix for suffix in self.path.suffixes)  # broken, but meant as one

    def start(self) -> int:
        """Give the earliest time of a regular file's first few frames, or 0 if it has none."""
        with closing(self.frames(Tally(), WITNESS + 1)) as batches:
            return next((int(frames["time"].min()) for _, frames in batches), 0)

    def frames(self, tally: Tally, batch: int) -> Generator[tuple[Bytes, Table], None, None]:
        """Yield buffers with the frames in them. Both are valid only until the next is taken."""
        frames = np.empty(batch, FRAME)
        data, at, passed = as_bytes(b""), 0, 0
        layout: pcap.Pcap | pcapng.Pcapng | None = None
        tap = self.digest.update if self.digest else None
        with closing(Source(self.path, tap=tap)) as source:
            try:
                while (window := source.advance(at)) is not None:
                    data, at, passed, self.done = window, 0, passed + at, source.done
                    if layout is None and len(data) < SIGNATURE_SIZE:
                        continue
                    layout = layout or self._recognise(data)
                    while True:
                        count, at, stop = layout.walk(data, at, frames)
                        if count:
                            yield data, frames[:count]
                        if stop == DAMAGED:
                            raise DamageError(layout.fault)
                        if stop == HEADER and (size := layout.read_header(data, at)):
                            at += size
                        elif stop != FULL:
                            break
            except EOFError:
                self._report_cut(tally, len(data) - at)
            except DamageError as damage:
                self._report_damage(tally, damage, source, passed + at, len(data) - at)
            else:
                if not passed + len(data):
                    tally.warnings.append(f"{self.name} is empty")
                elif at < len(data):
                    layout = layout or self._recognise(data)
                    self._report_cut(tally, len(data) - at)
        self.done = self.size or source.done
        if layout and layout.mistimed:
            tally.warnings.append(
                f"{self.name} has {layout.mistimed:,} timestamps outside 1970 to 2106; "
                "those packets took the time of the one before"
            )

    def _recognise(self, data: Bytes) -> pcap.Pcap | pcapng.Pcapng:
        head = data[:512].tobytes()
        if head.startswith(pcap.MAGICS):
            return pcap.Pcap()
        if head.startswith(pcapng.MAGIC):
            return pcapng.Pcapng()
        known = (what for magic, what in _OTHER_FORMATS.items() if head.startswith(magic))
        if head[257:262] == b"ustar":
            hint = "it is a tar archive; unpack it first"
        elif what := next(known, None):
            hint = f"it is {what}"
        else:
            hint = f"it begins with {repr(head[:16])[1:]}"
        raise VedetteError(f"{self.name} is not a pcap or pcapng capture: {hint}")

    def _report_cut(self, tally: Tally, unread: int) -> None:
        tally.unread_bytes += unread
        tally.warnings.append(f"{self.name} is cut off; every whole packet before the cut was read")

    def _report_damage(
        self, tally: Tally, damage: DamageError, source: Source, offset: int, held: int
    ) -> None:
        unread = held if source.size is None else held + max(source.size - source.done, 0)
        if source.size is not None and not source.compressed:
            amount = f"{(unread := source.size - offset):,}"
        else:
            amount = f"at least {unread:,}"
        place = f"byte {offset:,}" + (" of its contents" if source.compressed else "")
        tally.damaged = True
        tally.unread_bytes += unread
        tally.warnings.append(
            f"{self.name} is damaged at {place}: {damage}; {amount} bytes were not read"
        )
