"""Streaming frames of flows to Parquet or CSV.

The caller's thread makes the frames, so its errors and Ctrl-C arrive as they would anywhere else,
while another thread encodes them.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from queue import Queue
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
    queue: Queue[pl.DataFrame | None] = Queue(1)
    stopped = False

    def take() -> Iterator[pl.DataFrame]:
        while (frame := queue.get()) is not None:
            yield frame
        queue.put(None)  # for any other taker

    def work() -> None:
        nonlocal stopped
        try:
            write(take())
        finally:
            stopped = True
            for _ in take():  # so that a writer that fails never leaves the meter waiting
                pass

    with ThreadPoolExecutor(1, "vedette-write") as pool:
        writing = pool.submit(work)
        try:
            for frame in frames:
                queue.put(frame)
                if stopped:
                    break
        finally:
            queue.put(None)
    # Polars keeps only the text of a system error, and callers need its number.
    if found := re.search(r"\(os error (\d+)\)", str(writing.exception())):
        raise OSError(int(found[1]), os.strerror(int(found[1])))
    writing.result()
