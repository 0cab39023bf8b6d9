"""Finding the published data sets among the user's files.

The CIC sets are known by their columns, and the official splits by their publishers' file names.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vedette.errors import VedetteError
from vedette.learn.encoding import Matrix, encode, fit_columns, row_hashes
from vedette.learn.splits import codes, representatives, subsample
from vedette.learn.tables import Table, listed, read_table, screen
from vedette.learn.tables.files import read_layout
from vedette.learn.tables.sources import list_files, unpack

CIC_2017, CIC_CORRECTED = "CIC-IDS2017", "corrected CIC flows"
CIC_2018, CIC_2019 = "CSE-CIC-IDS2018", "CIC-DDoS2019"

# Patterns for `Library.named`. An ARFF copy lacks the attacks' names.
NSL_TRAIN, NSL_TRAIN_20 = r"KDDTrain\+\.(?!arff)", r"KDDTrain\+_20Percent\.(?!arff)"
NSL_TEST, NSL_TEST_21 = r"KDDTest\+\.(?!arff)", r"KDDTest-21\.(?!arff)"
KDD99_TRAIN, KDD99_TEST = r"kddcup\.data_10_percent", r"corrected(\.gz)?$"

QUICK_ROWS = 1500


@dataclass(frozen=True)
class Library:
    """The tables in some folders. With `quick`, each gives only a small sample."""

    folders: Sequence[Path]
    quick: bool = False

    def named(self, pattern: str) -> Table | None:
        """The first file whose name starts like this."""
        paths = [path for path in self._files if re.match(pattern, path.name)]
        return self._read(paths[:1])

    def each_named(self, pattern: str) -> list[Table]:
        paths = [path for path in self._files if re.match(pattern, path.name)]
        return [table for path in paths if (table := self._read([path]))]

    def merged(self, *datasets: str) -> Table | None:
        """The distinct rows of every file of these CIC sets."""
        return self._read([path for path, kind in self._kinds if kind in datasets], distinct=True)

    def lacks(self, wanted: str) -> VedetteError:
        return VedetteError(f"{listed(list(map(str, self.folders)))} holds no file of {wanted}")

    def _read(self, paths: list[Path], distinct: bool = False) -> Table | None:
        if not paths:
            return None
        table = read_table(*paths).labelled()
        if distinct:
            table = table.take(representatives(row_hashes(table.features), codes(table.subtypes)))
        return table.take(subsample(codes(table.subtypes), QUICK_ROWS)) if self.quick else table

    @cached_property
    def _files(self) -> list[Path]:
        return list_files(self.folders)

    @cached_property
    def _kinds(self) -> list[tuple[Path, str]]:
        return [(path, kind) for path in self._files if (kind := _dataset_of(path))]


def matrices(training: Table, *tests: Table) -> list[Matrix]:
    """Each table's inputs, screened and encoded by what the training rows alone show."""
    for test in tests:
        training = training.shared_with(test)
    columns = fit_columns(screen(training).features)
    return [encode(columns, table.features) for table in (training, *tests)]


def _dataset_of(path: Path) -> str | None:
    try:
        return next(read_layout(plain, name).dataset for name, plain in unpack(path))
    except VedetteError:  # a folder of data sets holds notes and lists of features too
        return None
