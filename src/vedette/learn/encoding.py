"""From a table's columns to the matrix of finite numbers that estimators and graphs take."""

from collections.abc import Mapping, Sequence
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from vedette.errors import VedetteError

Matrix = NDArray[np.float32]
Hashes = NDArray[np.uint64]

MAX_CATEGORIES = 100
MAX_INPUTS = 5000
_FITTING_ROWS = 200_000


class Column(BaseModel):
    """A number, with stand-ins for the values that are not finite; or text, with its categories."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    categories: list[str] | None = None  # one input each; any other text sets none of them
    median: float = 0  # for a missing value
    lowest: float = 0  # for minus infinity
    highest: float = 0  # for infinity

    @property
    def inputs(self) -> list[str]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}={category}" for category in self.categories]


def stand_ins(values: NDArray[Any]) -> tuple[float, float, float]:
    """What replaces a missing value, minus infinity and infinity: the median and the extremes."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return 0.0, 0.0, 0.0
    middle = np.quantile(finite[:: 1 + len(finite) // _FITTING_ROWS], 0.5, method="lower")
    return float(middle), float(finite.min()), float(finite.max())


def fit_columns(features: Mapping[str, pl.Series]) -> list[Column]:
    """Learn the encoding. Give it training rows only."""
    columns = []
    for name, cells in features.items():
        if cells.dtype == pl.String:
            counts = cells.drop_nulls().alias("text").value_counts()
            common = counts.sort("count", "text", descending=[True, False])["text"]
            columns.append(Column(name=name, categories=sorted(common[:MAX_CATEGORIES])))
        else:
            median, lowest, highest = stand_ins(cells.to_numpy())
            columns.append(Column(name=name, median=median, lowest=lowest, highest=highest))
    if (count := sum(len(column.inputs) for column in columns)) > MAX_INPUTS:
        raise VedetteError(
            f"the columns make {count:,} inputs, one for each value of a text, and {MAX_INPUTS:,} "
            "are allowed: leave some columns of text out with --drop"
        )
    return columns


def narrowed(columns: Sequence[Column], wanted: NDArray[np.bool_]) -> list[Column]:
    """The columns that give only the inputs that a selector marked."""
    marks, kept = iter(wanted), []
    for column in columns:
        if column.categories is None:
            kept += [column] if next(marks) else []
        elif categories := [category for category in column.categories if next(marks)]:
            kept.append(column.model_copy(update={"categories": categories}))
    return kept


def encode(
    columns: Sequence[Column], features: Mapping[str, pl.Series], rows: NDArray[Any] | None = None
) -> Matrix:
    """Every row, or those numbered in `rows`. A column that `features` lacks counts as missing."""
    if rows is None:
        return _encode(columns, features)
    matrix = np.empty((len(rows), sum(len(column.inputs) for column in columns)), np.float32)
    for start in range(0, len(rows), _FITTING_ROWS):  # in pieces, so that no whole copy is made
        places = pl.Series(rows[start : start + _FITTING_ROWS])
        piece = {name: cells.gather(places) for name, cells in features.items()}
        matrix[start : start + len(places)] = _encode(columns, piece)
    return matrix


def _encode(columns: Sequence[Column], features: Mapping[str, pl.Series]) -> Matrix:
    rows = len(next(iter(features.values())))
    inputs, steps = {}, []
    for place, column in enumerate(columns):
        absent = pl.Series(dtype=pl.Float32 if column.categories is None else pl.String)
        cells = features.get(column.name)
        inputs[str(place)] = absent.extend_constant(None, rows) if cells is None else cells
        cell = pl.col(str(place))
        if column.categories is not None:
            steps += [cell.eq_missing(category) for category in column.categories]
        elif cells is not None and not cells.null_count() and cells.is_finite().all():
            steps.append(cell)
        else:
            extremes = {-np.inf: column.lowest, np.inf: column.highest}
            steps.append(cell.fill_nan(None).fill_null(column.median).replace(extremes))
    named = (step.cast(pl.Float32).alias(str(place)) for place, step in enumerate(steps))
    return pl.DataFrame(inputs).select(named).to_numpy(order="c", writable=True)


def row_hashes(features: Mapping[str, pl.Series]) -> Hashes:
    """Equal rows get equal hashes. Models store them, so the function is part of the format."""
    hashes = np.zeros(len(next(iter(features.values()))), np.uint64)
    for name in sorted(features):
        cells = features[name]
        if cells.dtype == pl.String:
            codes = {text: crc32(text.encode()) for text in cells.unique().drop_nulls()}
            hashes ^= cells.replace_strict(codes, default=0, return_dtype=pl.UInt32).to_numpy()
        else:  # adding zero makes minus zero plain, and every NaN is given the same bits
            values = cells.to_numpy() + np.float32(0)
            values[np.isnan(values)] = np.nan
            hashes ^= values.view(np.uint32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes
