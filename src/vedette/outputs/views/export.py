"""Incidents as CSV that a spreadsheet shows as text."""

import csv
import io
from collections.abc import Iterable

from vedette.outputs.views.entries import Entry
from vedette.records.wording import moment

COLUMNS = (
    *("id", "site", "sensor", "start", "end", "open", "severity", "family", "subtype"),
    *("source", "source_name", "source_standing", "sources", "target", "target_name", "targets"),
    *("protocol", "port", "direction", "packets", "bytes", "confidence", "technique", "verdict"),
    *("evidence", "wireshark_filter"),
)


def csv_lines(entries: Iterable[Entry], *, header: bool = True) -> str:
    """The header begins with a byte order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    if header:
        text.write("\ufeff")
        writer.writerow(COLUMNS)
    writer.writerows(map(_inert, _row(entry)) for entry in entries)
    return text.getvalue()


def _row(entry: Entry) -> tuple[object, ...]:
    i = entry.incident
    source, target = i.attackers[0], i.targets[0]
    times = (moment(time).isoformat(timespec="microseconds") for time in (i.start, i.end))
    return (
        *(i.id, entry.site, entry.sensor, *times, entry.open, i.severity, i.family, i.subtype),
        *(source.address, entry.name_of(source.address), source.standing, i.attacker_count),
        *(target, entry.name_of(target), i.target_count, i.protocol, i.port, entry.direction),
        *(i.packets, i.bytes, i.confidence, i.technique, entry.verdict),
        *(i.evidence, i.display_filter),
    )


def _inert(cell: object) -> object:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
