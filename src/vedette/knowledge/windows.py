"""Scored windows in Parquet: one row holds a window's behaviour and its detection result.

Flagged windows are all kept, and benign ones sampled, in folders of their own so that the benign
can go first. A file is named after its first and last traffic numbers.
"""

import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vedette.errors import VedetteError
from vedette.files import private_file
from vedette.knowledge.state import StateFolder
from vedette.records.judgements import Judgements
from vedette.records.taxonomy import DETECTED_FAMILIES, Family
from vedette.records.times import SECOND

if TYPE_CHECKING:
    import polars as pl

BENIGN, FLAGGED = "benign", "flagged"
_NAME = re.compile(r"(0|[1-9][0-9]{0,17})-(0|[1-9][0-9]{0,17})\.parquet")
_FILE_ROWS = 30_000
_KEY_FIELDS = ("time", "src_hi", "src_lo", "dst_hi", "dst_lo", "protocol", "port")
_ROW_FIELDS = ("numbers", "windows", "features", "gate", "scores", "verdicts")


@dataclass(frozen=True, slots=True)
class WindowFile:
    shelf: Path
    first: int
    last: int
    size: int
    stored: int

    @property
    def path(self) -> Path:
        return self.shelf / f"{self.first}-{self.last}.parquet"


def thin(judged: Judgements, benign_per_second: int) -> Judgements:
    """Keep the flagged windows, and about so many benign ones from each second."""
    keep = judged.verdicts >= 0
    _, second, counts = np.unique(
        judged.windows["time"][~keep] // SECOND, return_inverse=True, return_counts=True
    )
    draws = np.random.default_rng(int(judged.numbers[:1].sum())).random(len(second))
    keep[~keep] = draws * counts[second] < benign_per_second
    return some_of(judged, keep)


def some_of(judged: Judgements, rows: NDArray[Any]) -> Judgements:
    return replace(judged, **{name: getattr(judged, name)[rows] for name in _ROW_FIELDS})


class WindowBuffer:
    """Windows on their way to a file. One thread may add while another flushes."""

    def __init__(self, folder: StateFolder, benign_per_second: int) -> None:
        self._folder, self._benign_per_second = folder, benign_per_second
        self._batches: list[Judgements] = []
        self._rows = 0
        self._lock = threading.Lock()

    @property
    def full(self) -> bool:
        return self._rows >= _FILE_ROWS

    def add(self, judged: Judgements) -> None:
        """Windows are bulk: if the disk cannot keep up, they are left out."""
        if self._rows < 4 * _FILE_ROWS:
            kept = thin(judged, self._benign_per_second)
            if len(kept.numbers):
                with self._lock:
                    self._batches.append(kept)
                    self._rows += len(kept.numbers)

    def flush(self, now: int, *, discard: bool = False) -> int:
        """Give the number of bytes written."""
        with self._lock:
            batches, self._batches, self._rows = self._batches, [], 0
        return 0 if discard or not batches else write_windows(self._folder, batches, now)


def write_windows(folder: StateFolder, batches: Sequence[Judgements], now: int) -> int:
    """Write a file each of flagged and benign windows, and give their size in bytes."""
    import polars as pl

    alike: dict[object, list[Judgements]] = {}
    for batch in batches:
        alike.setdefault((batch.columns, batch.kinds), []).append(batch)
    frame = pl.concat(map(_frame, alike.values()), how="diagonal")
    flagged = pl.col("verdict") != BENIGN
    written = 0
    for shelf, rows in ((FLAGGED, frame.filter(flagged)), (BENIGN, frame.filter(~flagged))):
        if rows.is_empty():
            continue
        folder.windows.mkdir(mode=0o700, exist_ok=True)
        (folder.windows / shelf).mkdir(mode=0o700, exist_ok=True)
        numbers = rows["traffic_number"].to_numpy()
        path = folder.windows / shelf / f"{numbers.min()}-{numbers.max()}.parquet"
        with private_file(path) as file:
            try:
                rows.write_parquet(file)
            except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
                raise OSError(str(error)) from error
        os.utime(path, ns=(now, now))
        written += path.stat().st_size
    return written


def window_files(
    folder: StateFolder, shelves: Iterable[str] = (BENIGN, FLAGGED)
) -> list[WindowFile]:
    """Shelf by shelf, the oldest first."""
    files = []
    for shelf in shelves:
        found, place = [], folder.windows / shelf
        for entry in os.scandir(place) if place.is_dir() else ():
            if named := _NAME.fullmatch(entry.name):
                with suppress(FileNotFoundError):
                    status, first, last = entry.stat(), int(named[1]), int(named[2])
                    found.append(WindowFile(place, first, last, status.st_size, status.st_mtime_ns))
        files += sorted(found, key=lambda file: file.first)
    return files


def remove_scraps(folder: StateFolder) -> None:
    """Delete files that a killed writer left half written."""
    for path in folder.windows.glob("*/.*.parquet"):
        path.unlink(missing_ok=True)


def next_traffic_number(folder: StateFolder, now: int) -> int:
    """Start from the time in microseconds, so numbers stay unique after their files expire."""
    return max([now // 1000, *(file.last + 1 for file in window_files(folder))])


def read_windows(
    folder: StateFolder,
    numbers: Sequence[int] | None = None,
    shelves: Iterable[str] = (BENIGN, FLAGGED),
) -> "pl.LazyFrame":
    """The stored windows, or those with the given traffic numbers."""
    import polars as pl

    frames = []
    for file in window_files(folder, shelves):
        if numbers is None or any(file.first <= number <= file.last for number in numbers):
            with naming_damage(file.path), suppress(FileNotFoundError):  # it has just aged out
                scan = pl.scan_parquet(file.path, glob=False)
                scan.collect_schema()
                frames.append(scan)
    frame = pl.concat(
        [pl.LazyFrame(schema={"traffic_number": pl.Int64}), *frames], how="diagonal_relaxed"
    )
    return frame if numbers is None else frame.filter(pl.col("traffic_number").is_in(numbers))


def window_rows(folder: StateFolder, numbers: Sequence[int]) -> list[dict[str, Any]]:
    """Those of an incident's windows that are stored. A detector that did not run gives None."""
    with naming_damage(folder.windows / FLAGGED):
        frame = read_windows(folder, numbers, [FLAGGED]).fill_nan(None)
        return frame.sort("traffic_number").collect().to_dicts()


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Around code that reads windows from this file or folder."""
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise VedetteError(f"{path} is damaged; deleting it loses only windows") from error


def _frame(batches: list[Judgements]) -> "pl.DataFrame":
    import polars as pl

    numbers, windows, features, gate, scores, verdicts = (
        np.concatenate([getattr(batch, name) for batch in batches]) for name in _ROW_FIELDS
    )
    names = [BENIGN, *(family.value for family in Family)]
    return pl.DataFrame(
        {
            "traffic_number": numbers,
            "kind": pl.Series(batches[0].kinds).gather(windows["kind"].astype(np.uint32)),
            **{name: np.ascontiguousarray(windows[name]) for name in _KEY_FIELDS},
            "verdict": pl.Series(names).gather((verdicts + 1).astype(np.uint32)),
            "gate": gate,
            **{f"score.{name}": scores[:, n] for n, name in enumerate(DETECTED_FAMILIES)},
            **{f"feature.{name}": features[:, n] for n, name in enumerate(batches[0].columns)},
        }
    )
