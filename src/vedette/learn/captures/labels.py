"""The label file: a CSV table with a row for each attack. docs/training.md gives its format."""

import csv
import io
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from ipaddress import ip_network
from pathlib import Path

from vedette.errors import VedetteError
from vedette.records.addresses import Network
from vedette.records.labels import LABEL_COLUMNS, Label
from vedette.records.packets import SECOND
from vedette.records.recordings import TRUTHS
from vedette.records.taxonomy import Family
from vedette.records.wording import moment

MAX_BYTES = 16 << 20
_SYNONYMS = {
    "attacker": "attackers",
    "target": "targets",
    "victim": "targets",
    "victims": "targets",
}
_REMARKS = ("", "note", "notes", "comment")
_ANYONE = ("*", "any", "many")
_EXAMPLE = "2026-01-31 09:30:00, in UTC"
_TIME = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?P<seconds>:\d\d(?P<fraction>[.,]\d+)?)?")


def read_labels(path: Path) -> list[Label]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise VedetteError(f"{path} is larger than the {MAX_BYTES >> 20} MiB allowed for labels")
    if b"\0" in data:
        raise VedetteError(f"{path} is not UTF-8 text; save it as UTF-8 CSV")
    names, rows = _table(data.decode("utf-8-sig", errors="replace"), path)
    labels = []
    for line, cells in rows:
        try:
            if any(cells[len(names) :]):
                raise ValueError("it has more cells than the header")
            labels.append(_label(dict(zip(names, cells, strict=False))))
        except ValueError as error:
            raise VedetteError(f"{path}, line {line}: {error}") from error
    if not labels:
        raise VedetteError(f"{path} has no rows; for captures with no attack, use --benign")
    return labels


def _table(text: str, path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header is the first row that names a family column, under whichever separator."""
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        try:
            rows = [(reader.line_num, [cell.strip().lower() for cell in row]) for row in reader]
        except csv.Error:
            continue
        header = next((cells for _, cells in rows if "family" in cells), None)
        if header is None:
            continue
        names = [_SYNONYMS.get(name, name) for name in header]
        whole = {*LABEL_COLUMNS} <= {*names}  # or a strange column may be a misspelt one
        for name in names:
            if names.count(name) > 1 if name in LABEL_COLUMNS else not (whole or name in _REMARKS):
                fault = "twice" if name in LABEL_COLUMNS else "which is not one of"
                raise VedetteError(f"{path} has a column {name!r} {fault}: {_columns()}, note")
        below = rows[[cells for _, cells in rows].index(header) :]
        kept = [(n, cells) for n, cells in below if any(cells) and cells != header]
        return names, [(n, cells) for n, cells in kept if not cells[0].startswith(("#", "```"))]
    raise VedetteError(f"{path} is not a label file: it needs a header of {_columns()}")


def _columns() -> str:
    return ", ".join(LABEL_COLUMNS)


def _label(row: dict[str, str]) -> Label:
    truth = re.sub(r"[\s_\u2010-\u2015]+", "-", row.get("family", ""))
    if truth not in TRUTHS:
        known = ", ".join(Family)
        raise ValueError(f"{truth[:40]!r} is not benign, a subtype or one of the families {known}")
    attackers, targets = _networks(row.get("attackers", "")), _networks(row.get("targets", ""))
    if not (attackers or targets or truth == "benign"):
        raise ValueError("an attack needs attackers, targets or both")
    start, end = _time(row.get("start", ""), ending=False), _time(row.get("end", ""), ending=True)
    if start is not None and end is not None and end < start:
        raise ValueError("it ends before it starts")
    return Label(truth, attackers, targets, start, end)


def _networks(text: str) -> tuple[Network, ...]:
    words = [] if text in _ANYONE else re.findall(r"[^\s,;]+", text)
    return tuple(ip_network(word, strict=False) for word in words)


def _time(text: str, *, ending: bool) -> int | None:
    """An end takes in the whole of its last written unit: 10:05 lasts until 10:06."""
    if not text:
        return None
    if re.fullmatch(r"\d{1,10}([.,]\d+)?", text):
        if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
            raise ValueError(f"{text} may be a spreadsheet's date; write it as {_EXAMPLE}")
        unit = SECOND if text.isdigit() else 1000
        return int(Decimal(text.replace(",", ".")) * SECOND) + ending * (unit - 1)
    text = re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text)
    written = _TIME.match(text)
    if not written:
        raise ValueError(f"write the time {text[:40]!r} as {_EXAMPLE}")
    time = datetime.fromisoformat(text.removesuffix("utc").strip().upper())
    since = time.replace(tzinfo=time.tzinfo or UTC) - moment(0)
    unit = 1000 if written["fraction"] else SECOND if written["seconds"] else 60 * SECOND
    return min(since // timedelta(microseconds=1) * 1000 + ending * (unit - 1), 2**63 - 1)
