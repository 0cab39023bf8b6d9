"""Streaming frames of flows to Parquet or CSV.

The caller's thread makes the frames, so its errors and Ctrl-C arrive as they would anywhere else,
while another thread encodes them.
"""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import chain
from queue import SimpleQueue
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from vedette import __version__
from vedette.config.flows import FlowSettings
from vedette.features.flows.meter import FRAME_ROWS

FORMAT_VERSION = 1
_TIME_FORMAT = "%Y-%m-%d %H:%M:%S%.6f"


def write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO, settings: FlowSettings) -> None:
    metadata = {
        "vedette.meter": f"vedette {__version__}",
        "vedette.format": str(FORMAT_VERSION),
        **{f"vedette.{key}": str(value) for key, value in settings.model_dump().items()},
    }

    def write(queued: Iterator[pl.DataFrame]) -> None:
        if (first := next(queued, None)) is None:
            return
        register_io_source(lambda *_: chain([first], queued), schema=first.schema).sink_parquet(
            file,
            compression="zstd",
            compression_level=1,
            row_group_size=2 * FRAME_ROWS,  # Polars holds 0.3 MB for each until the footer
            metadata=metadata,
        )

    _write_behind(frames, write)


def write_csv(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    def write(queued: Iterator[pl.DataFrame]) -> None:
        for number, frame in enumerate(queued):
            frame.write_csv(file, include_header=number == 0, datetime_format=_TIME_FORMAT)

    _write_behind(frames, write)


def _write_behind(
    frames: Iterable[pl.DataFrame], write: Callable[[Iterator[pl.DataFrame]], None]
) -> None:
    """Every wait has a timeout, since with Polars imported Ctrl-C ends no other."""
    queue: SimpleQueue[pl.DataFrame | None] = SimpleQueue()
    room, writing = threading.Semaphore(1), Future[None]()

    def take() -> Iterator[pl.DataFrame]:
        while (frame := queue.get()) is not None:
            room.release()
            yield frame
        queue.put(None)  # for any other taker

    def work() -> None:
        try:
            write(take())
            writing.set_result(None)
        except BaseException as error:  # noqa: BLE001 (the caller raises it)
            writing.set_exception(error)

    # A daemon, since a write to a stalled pipe cannot be interrupted.
    thread = threading.Thread(target=work, name="vedette-write", daemon=True)
    thread.start()
    try:
        for frame in frames:
            while not (writing.done() or room.acquire(timeout=0.2)):
                pass
            if writing.done():
                break
            queue.put(frame)
    finally:
        queue.put(None)
        thread.join(1)
    while not writing.done():
        thread.join(0.2)
    # Polars keeps only the text of a system error, and callers need its number.
    if found := re.search(r"\(os error (\d+)\)", str(writing.exception())):
        raise OSError(int(found[1]), os.strerror(int(found[1])))
    writing.result()
