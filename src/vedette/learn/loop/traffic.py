"""Simulated windows that remember which recording they came from."""

import hashlib
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette import __version__
from vedette.features.behaviour.catalogue import COLUMNS
from vedette.files import whole_file
from vedette.learn import progress
from vedette.learn.captures.examples import Examples, examples_of
from vedette.learn.captures.simulation import plan
from vedette.records.recordings import TRUTHS, Recording, family_of
from vedette.records.taxonomy import Family
from vedette.simulate.scenarios import simulate

FORMAT = 1
_ROWS_A_RECORDING = 40
_FAMILY_OF = np.array([-1, *(tuple(Family).index(family_of(truth)) for truth in TRUTHS[1:])])


class Use(IntEnum):
    """The first seed for each. The default model's training counts up from 0."""

    REHEARSAL = 1 << 20
    REFERENCE = 2 << 20
    TESTING = 3 << 20


@dataclass(frozen=True)
class Traffic:
    examples: Examples
    recordings: NDArray[np.int32]  # each row's recording, numbered from 0

    @classmethod
    def of(cls, parts: Iterable[Examples]) -> "Traffic":
        kept = [part for part in parts if len(part)]
        numbers = np.repeat(np.arange(len(kept), dtype=np.int32), [len(part) for part in kept])
        return cls(Examples.joined(kept), numbers)

    @property
    def families(self) -> NDArray[np.int8]:
        """What each window is: an index into `tuple(Family)`, or -1 if it is no ripe attack."""
        ripe = self.examples.targets[:, -1] == 1
        return np.where(ripe, _FAMILY_OF[self.examples.truth], -1).astype(np.int8)

    def any_of(self, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each recording, whether it has one of these rows."""
        return np.bincount(self.recordings, rows) > 0


def windows_of(recording: Recording, seed: int) -> Examples:
    return examples_of(recording).thinned(_ROWS_A_RECORDING, np.random.default_rng(seed))


def simulated(use: Use, size: int) -> Traffic:
    """`size` recordings of the plainest scenario, and more of the varied ones."""
    draws = [(name, use + seed) for name, count in plan(size).items() for seed in range(count)]
    progress.begin(f"Simulating {len(draws):,} recordings for {use.name.lower()}")
    parts = []
    for name, seed in draws:
        parts.append(windows_of(simulate(name, seed), seed))
        progress.advance(len(parts) / len(draws))
    return Traffic.of(parts)


def stored(folder: Path, use: Use, size: int, model: str) -> Traffic:
    """Kept in the folder, and made again for another release, model or size, or if damaged."""
    key = hashlib.sha256(repr((__version__, COLUMNS, model, size)).encode()).hexdigest()[:12]
    name, names = use.name.lower(), [field.name for field in fields(Examples)]
    path = folder / f"{name}-{FORMAT}-{key}.npz"
    damage = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
    with suppress(*damage), path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return Traffic(Examples(*(arrays[name] for name in names)), arrays["recordings"])
    traffic = simulated(use, size)
    folder.mkdir(mode=0o700, exist_ok=True)
    for old in folder.glob(f"{name}-{FORMAT}-*.npz"):
        old.unlink()
    with whole_file(path) as scratch, scratch.open("wb") as out:
        columns = {name: getattr(traffic.examples, name) for name in names}
        np.savez(out, recordings=traffic.recordings, **columns)
    return traffic
