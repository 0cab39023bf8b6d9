"""Finding the published data sets among the user's files.

The CIC sets are known by their columns, and the official splits by their publishers' file names.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from vedette.errors import VedetteError
from vedette.learn.encoding import Matrix, encode, fit_columns, row_hashes
from vedette.learn.splits import codes, random_split, representatives, subsample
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

_UNSW_HALF = r"(training|testing)[-_ ]set"
_FAMILY_LABELS = ("dos", "bruteforce", "webattack")


@dataclass(frozen=True, slots=True)
class Trial:
    training: Table
    test: Table
    protocol: str

    @property
    def description(self) -> str:
        sources = list(dict.fromkeys([*self.training.sources, *self.test.sources]))
        return (
            f"Protocol: {self.protocol}. {len(self.training):,} training and {len(self.test):,} "
            f"test rows of {listed(sources, 3)}."
        )


@dataclass(frozen=True)
class Library:
    """The tables in some folders. With `quick`, each gives only a small sample."""

    folders: Sequence[Path]
    quick: bool = False

    def named(self, pattern: str) -> Table | None:
        """The first file whose name starts like this."""
        paths = [path for path in self._files if re.match(pattern, path.name)]
        return self._sampled(read_table(paths[0]).labelled()) if paths else None

    def official(self, training: str, test: str) -> Trial | None:
        first = self.named(training)
        second = self.named(test) if first else None
        return Trial(first, second, "official") if first and second else None

    def unsw(self) -> Trial | None:
        """Many copies have the two files' names swapped, so the larger is the training file."""
        paths = [path for path in self._files if re.search(_UNSW_HALF, path.name, re.IGNORECASE)]
        halves = sorted((read_table(path).labelled() for path in paths[:2]), key=len, reverse=True)
        if len(halves) == 2 and len(halves[0]) > len(halves[1]):
            return Trial(self._sampled(halves[0]), self._sampled(halves[1]), "official")
        if not halves:
            return None
        protocol = "a random 70/30 split of one official file, as the other was not found"
        return replace(at_random(self._sampled(halves[0])), protocol=protocol)

    def merged(self, *datasets: str, only_named: bool = False) -> Table | None:
        """The distinct rows of every file of these CIC sets.

        Some copies label attacks only by their family, and `only_named` leaves those rows out.
        """
        paths = [path for path, kind in self._kinds if kind in datasets]
        if not paths:
            return None
        table = read_table(*paths).labelled()
        if only_named:
            table = table.take(~table.subtypes.is_in(_FAMILY_LABELS).to_numpy())
        distinct = representatives(row_hashes(table.features), codes(table.subtypes))
        return self._sampled(table.take(distinct))

    def lacks(self, wanted: str) -> VedetteError:
        return VedetteError(f"{listed(list(map(str, self.folders)))} holds no file of {wanted}")

    def _sampled(self, table: Table) -> Table:
        return table.take(subsample(codes(table.subtypes), QUICK_ROWS)) if self.quick else table

    @cached_property
    def _files(self) -> list[Path]:
        return list_files(self.folders)

    @cached_property
    def _kinds(self) -> list[tuple[Path, str]]:
        return [(path, kind) for path in self._files if (kind := _dataset_of(path))]


def at_random(table: Table) -> Trial:
    """Always the same split, so that no seed tests on rows by which a setting was chosen."""
    training, test = random_split(screen(table))
    return Trial(table.take(training), table.take(test), "a random 70/30 split")


def shortened(estimator: Any) -> Any:
    """With only a moment's training, for a quick study."""
    little = {"samples": 4000, "trees": 10, "n_estimators": 10}
    names = estimator.get_params()
    return estimator.set_params(
        **{name: little[last] for name in names if (last := name.rpartition("__")[2]) in little}
    )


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
