"""How a text table is written, learnt from its first lines: separator, header and decimal mark."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from vedette.errors import VedetteError
from vedette.learn.tables.layouts import headerless_names

MAX_COLUMNS = 2000
MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "?", "-")

_HEAD_BYTES = 1 << 20
_SAMPLE_ROWS = 500
# Wider than what parses, so that "1,234" or "5%" is refused by name and not taken for a category.
_LIKE_A_NUMBER = re.compile(
    r"[-+\u2212($€£ ]*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[-%)$€£\s]*|[-+]?inf(inity)?", re.IGNORECASE
)
_CAPTURE = re.compile(rb"\xa1\xb2..|..\xb2\xa1|\n\r\r\n.{0,3}\0", re.DOTALL)  # pcap, pcapng
_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}")
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Dialect:
    names: list[str]
    sample: list[list[str]]  # the first rows of data
    skip_lines: int  # before the first of them
    separator: str
    quote: str
    line_end: str
    cut: bool  # the file stops in the middle of its last row

    def is_numeric(self, place: int) -> bool:
        cells = [row[place] for row in self.sample if row[place].casefold() not in MISSING]
        return 2 * sum(map(_looks_numeric, cells[:100])) >= len(cells[:100])

    def uses_decimal_comma(self, places: list[int], name: str) -> bool:
        if self.separator == ",":
            return False
        cells = [row[place] for row in self.sample for place in places]
        commas = [cell for cell in cells if "," in cell]
        points = [cell for cell in cells if "." in cell]
        if commas and points:
            raise VedetteError(
                f"{name} has both {commas[0]!r} and {points[0]!r}, so its decimal mark is "
                "unclear: save it without thousands separators"
            )
        grouped = all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
        if commas and grouped:
            raise VedetteError(
                f"{name}: the comma in {commas[0]!r} could mark decimals or thousands: save the "
                "table with decimal points and without thousands separators"
            )
        return bool(commas) or (self.separator == ";" and not points)


def sniff(path: Path, name: str) -> Dialect:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        file.seek(max(0, path.stat().st_size - _HEAD_BYTES))
        tail = file.read()
    if _CAPTURE.match(head) and b"\0" in head:
        raise VedetteError(
            f"{name} is a capture, not a table. `vedette flows` makes a table of it; to train or "
            "evaluate on the packets themselves, add --labels FILE or --benign"
        )
    if b"\0" in head:
        raise VedetteError(f"{name} is neither Parquet nor UTF-8 text; save it as UTF-8 CSV")
    text = head.decode("utf-8-sig", errors="replace")
    line_end = "\n" if "\n" in text or "\r" not in text else "\r"
    if len(head) == _HEAD_BYTES:
        text = text[: text.rfind(line_end) + 1]

    arff = re.search(r"^[ \t]*@data[ \t]*\r?$", text, re.IGNORECASE | re.MULTILINE)
    quote = "'" if arff and '"' not in text[arff.end() :] else '"'
    body = text[arff.end() :] if arff else text
    readings = {separator: _rows(body, separator, quote) for separator in ",|\t;"}
    separator = max(reversed(readings), key=lambda separator: _regularity(readings[separator]))
    rows, (regularity, width) = readings[separator], _regularity(readings[separator])
    if not regularity:
        raise VedetteError(f"{name} is not a table: no columns were found in it")
    if width > MAX_COLUMNS:
        raise VedetteError(f"{name} has more than the {MAX_COLUMNS} columns allowed")

    if arff:
        preamble = text[: arff.end()]
        names = ["".join(match) for match in _ATTRIBUTE.findall(preamble)]
        rows = [(line + preamble.count("\n"), row) for line, row in rows if row[0][:1] != "%"]
    else:
        names, rows = _split_header(rows, width, name)
    if not rows:
        raise VedetteError(f"{name} has no rows below its header")
    if len(rows[0][1]) != len(names):
        raise VedetteError(
            f"{name}: line {rows[0][0] + 1} has {len(rows[0][1])} cells for {len(names)} columns"
        )
    sample = [row for _, row in rows if len(row) == len(names) and row != names]
    last = _rows(tail.decode(errors="replace").rpartition(line_end)[2], separator, quote)
    cut = bool(last) and 1 < len(last[0][1]) < len(names)
    return Dialect(names, sample, rows[0][0], separator, quote, line_end, cut)


_Rows = list[tuple[int, list[str]]]  # each with the count of lines before it


def _rows(text: str, separator: str, quote: str) -> _Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, quotechar=quote)
    rows, line = [], 0
    try:
        for row in islice(reader, _SAMPLE_ROWS):
            cells = [cell.strip() for cell in row]
            if any(cells):
                rows.append((line, cells))
            line = reader.line_num
    except csv.Error:  # an endless cell: this separator or quote is not the file's
        pass
    return rows


def _regularity(rows: _Rows) -> tuple[int, int]:
    """The commonest width above one, after the number of rows that have it."""
    widths = Counter(len(row) for _, row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _split_header(rows: _Rows, width: int, name: str) -> tuple[list[str], _Rows]:
    """The header is the first full row. Titles above it are narrower, or padded with nothing."""
    full = (len(row) == width and 2 * sum(map(bool, row)) > width for _, row in rows)
    start = next((place for place, found in enumerate(full) if found), 0)
    first = rows[start][1]
    numbered = first[:-1] == [str(place) for place in range(width - 1)]
    if numbered or 2 * sum(map(_looks_numeric, first)) < width:
        return first, rows[start + 1 :]
    if names := headerless_names(first):
        return names, rows[start:]
    raise VedetteError(
        f"{name}: line {rows[start][0] + 1} has {width} cells of data, with no header of as many "
        "names above it. Only KDD99, NSL-KDD and UNSW-NB15 are known without one"
    )


def _looks_numeric(cell: str) -> bool:
    return bool(len(cell) < 400 and _LIKE_A_NUMBER.fullmatch(cell) and not _ADDRESS.fullmatch(cell))
