"""`Captures`: files, folders and pipes, read as one timeline of decoded packets."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path

from vedette.capture.ahead import ahead
from vedette.capture.container import Container
from vedette.capture.decoder import Decoder
from vedette.capture.frames import Bytes
from vedette.capture.sources import STANDARD_INPUT
from vedette.capture.tally import Tally
from vedette.capture.timeline import gather, merge
from vedette.errors import VedetteError
from vedette.records.packets import Table

BATCH = 1 << 16
_CAPTURE_SUFFIXES = (".pcap", ".cap", ".dmp")

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Captures:
    """Iterate over this for arrays of `PACKET` rows, each safe to keep.

    `tally` is complete when the iteration ends. Input of another format, or with nothing in it
    that decodes, raises `VedetteError`. `onlooker` is called on the reading thread with each
    buffer, its frames and what `Decoder.dissect` made of them.
    """

    def __init__(
        self,
        paths: Paths,
        *,
        batch: int = BATCH,
        digest_pipes: bool = False,
        onlooker: Callable[[Bytes, Table, Table, Table], None] | None = None,
    ) -> None:
        self.tally = Tally()
        self._batch, self._onlooker = batch, onlooker
        named = [paths] if isinstance(paths, str | os.PathLike) else paths
        found: dict[str, Path] = {}
        for path in chain.from_iterable(self._expand(Path(path)) for path in named):
            found.setdefault(os.path.realpath(path), path)
        if not found:
            raise VedetteError("no capture was named")
        self.files = list(found.values())
        self._containers = [Container(path, digest_pipe=digest_pipes) for path in self.files]
        sizes = [container.size for container in self._containers]
        self._total = None if None in sizes else sum(filter(None, sizes))

    @property
    def progress(self) -> tuple[int, int | None]:
        """The bytes read so far, and the bytes in all unless a pipe is among the inputs."""
        return sum(container.done for container in self._containers), self._total

    @property
    def pipe_digests(self) -> dict[Path, tuple[int, str]]:
        """With `digest_pipes`, the size and SHA-256 of what each pipe gave."""
        return {c.path: (c.done, c.digest.hexdigest()) for c in self._containers if c.digest}

    def __iter__(self) -> Generator[Table, None, None]:
        if self.tally.packets:
            self.tally = Tally()
        with closing(ahead(self._read(), 4)) as ready:
            for batches in ready:  # a pipe's are small, but only those that are ready are joined
                yield from gather(iter(batches), self._batch // 4)
        if not self.tally.decoded + self.tally.arp:
            raise VedetteError(self.explain_emptiness())

    def explain_emptiness(self) -> str:
        """Say why the input gave no IP packet."""
        tally = self.tally
        name = self._containers[0].name if len(self.files) == 1 else "the captures"
        if not tally.packets:
            return "; ".join([f"no packets in {name}", *tally.warnings[:3]])
        link = "" if tally.unknown_link is None else f" (link type {tally.unknown_link})"
        summary = f"no IP packet could be decoded in {name}: {tally.describe_undecoded()}{link}"
        return "; ".join([summary, *tally.warnings[:3]])

    def _expand(self, path: Path) -> list[Path]:
        if path == STANDARD_INPUT:
            return [path]
        if not path.exists():
            raise VedetteError(f"{path} does not exist")
        if not path.is_dir():
            return [path]
        # Rotated files have any name, so contents decide; but a broken `.pcap` is not passed over.
        files = [
            file
            for file in sorted(path.rglob("*"))
            if not any(part.startswith(".") for part in file.relative_to(path).parts)
            and file.is_file()
            and (file.suffix.lower().startswith(_CAPTURE_SUFFIXES) or Container(file).is_capture())
        ]
        if not files:
            raise VedetteError(f"the folder {path} holds no pcap or pcapng capture")
        return files

    def _read(self) -> Generator[Table, None, None]:
        decoder = Decoder(self.tally)
        with ExitStack() as stack:
            streams: list[tuple[int, Iterator[Table]]] = []
            for container in self._containers:
                batches = stack.enter_context(closing(self._decode(container, decoder)))
                if len(self._containers) == 1:
                    streams.append((0, batches))
                elif container.size is not None:
                    streams.append((container.start(), batches))
                elif (first := next(batches, None)) is not None:  # a pipe is read only once
                    streams.append((int(first["time"].min()), chain([first], batches)))
            yield from gather(merge(streams), 1 if self._total is None else self._batch // 4)

    def _decode(self, container: Container, decoder: Decoder) -> Generator[Table, None, None]:
        for data, frames in container.frames(self.tally, self._batch):
            packets, headers = decoder.dissect(data, frames)
            if self._onlooker:
                self._onlooker(data, frames, packets, headers)
            if len(packets):
                yield packets
