"""One file's columns under their usual names: numbers as 32-bit floats, and the rest as text."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from vedette.errors import VedetteError
from vedette.learn.choices import Meter
from vedette.learn.tables import layouts
from vedette.learn.tables.dialect import MAX_COLUMNS, MISSING, Dialect, sniff
from vedette.learn.tables.layouts import Layout
from vedette.learn.tables.sources import check_size

Columns = dict[str, pl.Series]
# Says whether a column must be read as numbers (True) or as text (False), or is to be guessed.
Kinds = Callable[[Layout, str], bool | None]


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    layout: Layout
    columns: Columns
    cut: bool = False  # its last row is incomplete, and is left empty

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())))


def read_part(path: Path, name: str, kinds: Kinds) -> Part:
    with _naming_faults(name):
        return (_read_parquet if _is_parquet(path) else _read_text)(path, name, kinds)


def read_layout(path: Path, name: str) -> Layout:
    """What the header alone says."""
    with _naming_faults(name):
        if _is_parquet(path):
            return layouts.recognise(pl.scan_parquet(path, glob=False).collect_schema().names())
        return layouts.recognise(sniff(path, name).names)


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


@contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200]
        if "more fields" in cause:
            cause = "a row has more cells than the header"
        raise VedetteError(f"{name} cannot be read as a table: {cause}") from error


def _read_parquet(path: Path, name: str, kinds: Kinds) -> Part:
    scan = pl.scan_parquet(path, glob=False)
    schema = scan.collect_schema()
    if len(schema) > MAX_COLUMNS:
        raise VedetteError(f"{name} has more than the {MAX_COLUMNS} columns allowed")
    packed = path.stat().st_size
    check_size(4 * len(schema) * scan.select(pl.len()).collect().item(), packed, name)
    layout = layouts.recognise(schema.names())
    if layout.meter and _written_by_vedette(path):
        layout = Layout("Vedette flows", Meter.VEDETTE)
    types, wanted, written_out = schema.dtypes(), [], {}
    texts: list[str] = []
    places = _places(layout, schema.names(), name)
    for column, place in places.items():
        stored, cells = types[place], pl.nth(place).alias(str(place))
        if stored.is_nested() or stored == pl.Binary:
            raise VedetteError(f"{name}: column {column!r} holds {stored}, not numbers or text")
        if stored == pl.Duration:
            cells = cells.dt.total_microseconds()
        stored_as_number = stored.is_numeric() or stored in (pl.Boolean, pl.Duration, pl.Null)
        numeric = kinds(layout, column)
        if numeric and not stored_as_number:
            written_out[str(place)] = column
        as_number = stored_as_number and numeric is not False
        wanted.append(cells.cast(pl.Float32) if as_number else cells)
        texts += [] if as_number else [str(place)]
    frame = scan.select(wanted).collect(engine="streaming")
    check_size(sum(_text_bytes(frame[column]) for column in texts), packed, name)
    rows = frame.lazy().cast(dict.fromkeys(texts, pl.String))
    frame = _parse(rows, written_out, name).collect()
    return Part(name, layout, {column: frame[str(place)] for column, place in places.items()})


def _text_bytes(cells: pl.Series) -> int:
    """Rows that share a text share its bytes, but only until it is changed."""
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return 0
    sizes = cells.str.len_bytes() if cells.dtype == pl.String else cells.cat.len_bytes()
    return int(sizes.cast(pl.Int64).sum())


def _written_by_vedette(path: Path) -> bool:
    return "vedette" in json.dumps(list(pl.read_parquet_metadata(path))).casefold()


def _read_text(path: Path, name: str, kinds: Kinds) -> Part:
    dialect = sniff(path, name)
    layout = layouts.recognise(dialect.names)
    places = _places(layout, dialect.names, name)
    numeric = {}
    for column, place in places.items():
        kind = kinds(layout, column)
        if dialect.is_numeric(place) if kind is None else kind:
            numeric[str(place)] = column
    comma = dialect.uses_decimal_comma(list(map(int, numeric)), name)
    kept = list(map(str, places.values()))

    def scan(number: type[pl.DataType]) -> pl.LazyFrame:
        schema = {str(place): pl.String for place in range(len(dialect.names))}
        rows = pl.scan_csv(
            path,
            glob=False,
            has_header=False,
            skip_lines=dialect.skip_lines,
            separator=dialect.separator,
            quote_char=dialect.quote,
            eol_char=dialect.line_end,
            comment_prefix="%" if dialect.quote == "'" else None,
            decimal_comma=comma,
            encoding="utf8-lossy",
            schema=schema | dict.fromkeys(numeric, number),
        ).select(kept)
        return rows.filter(~_is_blank(kept, numeric if number is pl.Float32 else {}))

    try:
        frame = scan(pl.Float32).collect(engine="streaming")
        frame = frame.head(-1) if dialect.cut else frame
    except pl.exceptions.ComputeError:  # some cell is no bare number, so each must be looked at
        rows = scan(pl.String).filter(~_is_header(dialect, list(numeric) or kept))
        if dialect.cut:
            rows = rows.head(rows.select(pl.len()).collect().item() - 1)
        frame = _parse(rows, numeric, name, comma).collect(engine="streaming")
    if dialect.cut:
        frame = pl.concat([frame, frame.clear(1)])
    columns = {column: frame[str(place)] for column, place in places.items()}
    return Part(name, layout, columns, dialect.cut)


def _places(layout: Layout, spellings: list[str], name: str) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, spelling in enumerate(spellings):
        column = layout.name(spelling) or f"unnamed:_{place}"
        if column in places and column != "Fwd Header Length":  # which CIC wrote twice
            raise VedetteError(f"{name} has two columns named {spelling.strip()!r}")
        places.setdefault(column, place)
    return places


def _is_blank(columns: list[str], numeric: dict[str, str]) -> pl.Expr:
    return pl.all_horizontal(
        pl.col(column).is_null()
        if column in numeric
        else pl.col(column).fill_null("").str.strip_chars() == ""
        for column in columns
    )


def _is_header(dialect: Dialect, columns: list[str]) -> pl.Expr:
    def repeats(column: str) -> pl.Expr:
        cells = pl.col(column).fill_null("").str.strip_chars(" \t\ufeff").str.to_lowercase()
        return cells == dialect.names[int(column)].lower()

    return pl.all_horizontal(map(repeats, columns[-3:]))


def _parse(
    rows: pl.LazyFrame, numeric: dict[str, str], name: str, comma: bool = False
) -> pl.LazyFrame:
    """Turn text into numbers, refusing the first cell that is neither a number nor missing."""
    if not numeric:
        return rows
    numbers, faults = [], []
    for column in numeric:
        cells = pl.col(column).cast(pl.String).str.strip_chars()
        plain = cells.str.replace(",", ".", literal=True) if comma else cells
        numbers.append(plain.cast(pl.Float32, strict=False))
        unread = pl.when(numbers[-1].is_null()).then(cells)
        faults.append(pl.when(~unread.str.to_lowercase().is_in(MISSING)).then(pl.lit(column)))
    frame = rows.with_columns(*numbers, fault=pl.coalesce(faults)).collect(engine="streaming")
    if frame["fault"].null_count() < frame.height:
        row = frame["fault"].is_not_null().arg_true()[0]
        column = frame["fault"][row]
        cell = rows.select(column).slice(row, 1).collect().item()
        raise VedetteError(
            f"{name}: row {row + 1} has {cell[:40]!r} in the column of numbers {numeric[column]!r}."
            " Write a plain number there, or leave the cell empty"
        )
    return frame.drop("fault").lazy()
