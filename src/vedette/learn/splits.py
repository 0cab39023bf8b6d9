"""Dividing rows into training and test sets, with a row and its twins always on one side."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vedette.errors import VedetteError
from vedette.learn.encoding import Hashes, row_hashes
from vedette.learn.tables import Table
from vedette.learn.tables.labels import ATTACK

Rows = NDArray[np.intp]

_CLOCKS = ("timestamp", "stime", "ts", "time", "start_time", "datetime", "date")
_ISO = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M", "%Y-%m-%d")
_DAY_FIRST = ("%d/%m/%Y %I:%M:%S %p", "%d/%m/%Y %H:%M:%S", "%d/%m/%Y %H:%M")


def random_split(table: Table, share: float = 0.3, seed: int = 0) -> tuple[Rows, Rows]:
    """Hold out `share` of each subtype's distinct rows, each with all of its duplicates."""
    _, first, group = np.unique(row_hashes(table.features), return_index=True, return_inverse=True)
    held = stratified_ranks(codes(table.subtypes)[first], seed) < share
    return np.flatnonzero(~held[group]), np.flatnonzero(held[group])


def time_split(table: Table, share: float = 0.3) -> tuple[Rows, Rows]:
    """Hold out the latest rows, except those that repeat an earlier one."""
    times, hashes = _times(table), row_hashes(table.features)
    late = times > np.quantile(times, 1 - share, method="lower")
    return np.flatnonzero(~late), np.flatnonzero(late & ~np.isin(hashes, hashes[~late]))


def representatives(hashes: Hashes, classes: NDArray[Any] | pl.Series) -> Rows:
    """One row of each set of duplicates, with the label that most of them have.

    Given subtypes, an attack with a name wins a tie with one without.
    """
    rows = pl.DataFrame({"hash": hashes, "class": classes}).with_row_index()
    votes = rows.group_by("hash", "class").agg(pl.len(), pl.col("index").min())
    unnamed = pl.col("class").cast(pl.String) == ATTACK
    ranked = votes.sort("len", unnamed, "index", descending=[True, False, False])
    return np.sort(ranked.unique("hash", keep="first")["index"].to_numpy()).astype(np.intp)


def balanced(attack: NDArray[Any], seed: int | None = 0) -> Rows:
    """As many rows of each class as the rarest has, shuffled."""
    random = np.random.default_rng(seed)
    sides = [np.flatnonzero(attack == side) for side in np.unique(attack)]
    size = min(map(len, sides))
    return random.permutation(np.concatenate([random.permutation(rows)[:size] for rows in sides]))


def subsample(classes: NDArray[Any], limit: int, seed: int | None = 0) -> Rows:
    """At most about `limit` rows, in proportion, except that a rare class keeps a floor."""
    if len(classes) <= limit:
        return np.arange(len(classes))
    _, members, counts = np.unique(classes, return_inverse=True, return_counts=True)
    floors = np.minimum(counts, max(1, limit // (10 * len(counts))))
    spare = max(0, limit - floors.sum()) / (counts - floors).sum()
    shares = (floors + np.floor(spare * (counts - floors))) / counts
    return np.flatnonzero(stratified_ranks(members, seed) < shares[members])


def stratified_ranks(classes: NDArray[Any], seed: int | None) -> NDArray[np.float64]:
    """For each row a random number between 0 and 1, evenly spaced within its class."""
    random, ranks = np.random.default_rng(seed), np.empty(len(classes))
    for name in np.unique(classes):
        rows = np.flatnonzero(classes == name)
        ranks[rows] = (random.permutation(len(rows)) + 0.5) / len(rows)
    return ranks


def codes(names: pl.Series) -> NDArray[np.int32]:
    """Each name's position among the sorted names."""
    return names.cast(pl.Enum(sorted(names.unique()))).to_physical().cast(pl.Int32).to_numpy()


def _times(table: Table) -> NDArray[np.float64]:
    clocks = {name.casefold(): cells for name, cells in table.identifiers.items()}
    name = next((name for name in _CLOCKS if name in clocks), None)
    if name is None:
        raise VedetteError(f"a split by time needs one of the columns {', '.join(_CLOCKS)}")
    cell, is_cic = pl.first().str.strip_chars(), table.layout.meter is not None
    number = cell.cast(pl.Float64, strict=False)
    # Some copies of the CIC sets hold codes here, in no order of time.
    readings: list[pl.Expr] = [pl.when(number > (1e8 if is_cic else -np.inf)).then(number)]
    for pattern in _ISO + (_DAY_FIRST if is_cic else ()):
        time = cell.str.replace("T", " ").str.to_datetime(pattern, strict=False)
        seconds = time.dt.epoch("us") / 1e6
        if pattern in _DAY_FIRST[1:]:  # captured in working hours, and written without AM or PM
            seconds += time.dt.hour().is_between(1, 7) * 43_200
        readings.append(seconds)
    times = clocks[name].to_frame().select(pl.coalesce(readings)).to_series()
    if times.null_count():
        unread = clocks[name].filter(times.is_null())[0]
        raise VedetteError(
            f"{unread!r} in column {name!r} is not a certain time: write it as 2017-07-03 13:30:00"
        )
    return times.to_numpy()
