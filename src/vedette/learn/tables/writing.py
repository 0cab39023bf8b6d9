"""Writing a table of results."""

from pathlib import Path
from typing import BinaryIO

import polars as pl

from vedette.files import whole_file

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """As Parquet if the name says so, and otherwise as CSV."""
    with whole_file(path) as scratch:
        if path.suffix.lower() == ".parquet":
            frame.write_parquet(scratch)
        else:
            spreadsheet_safe(frame).write_csv(scratch)


def stream_csv(frame: pl.DataFrame, stream: BinaryIO) -> None:
    """Python does the writing, since Polars would hide that an error is a closed pipe."""
    for place, piece in enumerate(spreadsheet_safe(frame).iter_slices(100_000)):
        stream.write(piece.write_csv(include_header=not place).encode())
    stream.flush()


def spreadsheet_safe(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before any text, headings included, that would run as a formula."""
    names = pl.Series(frame.columns).str.replace(_FORMULA, "'$1")
    safe = frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    return safe.rename(dict(zip(frame.columns, names, strict=True)))
