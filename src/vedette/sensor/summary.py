"""A scan's result in words, and as JSON."""

from dataclasses import asdict
from typing import Any

from vedette import __version__
from vedette.outputs.eve import timestamp
from vedette.records.wording import counted, span_text
from vedette.sensor.scan import Scan

FORMAT = 1
_TIMES = ("start", "end", "detected", "time")
_MOSTLY_ONE_WAY = 0.3


def what_was_read(scan: Scan) -> list[str]:
    """The span, what was skipped or shed, and how much of the traffic went one way."""
    tally, coverage = scan.tally, scan.coverage
    assert tally.first is not None
    assert tally.last is not None
    shed = [
        counted(count, noun) + why
        for count, noun, why in (
            (coverage.shed_packets, "flood packet", " counted but not followed"),
            (coverage.shed_connections, "connection", " forgotten early"),
            (coverage.shed_windows, "window", " forgotten early"),
        )
        if count
    ]
    one_way = "no established TCP connections"
    if established := coverage.established_connections:
        one_way = f"{coverage.one_way_share:.0%} of {counted(established, 'TCP connection')}"
    if coverage.one_way_share > _MOSTLY_ONE_WAY:
        one_way += "; the capture misses replies, so trust what is called unanswered less"
    return [
        f"Read {counted(tally.packets, 'packet')}, {span_text(tally.first, tally.last)}.",
        f"Skipped: {tally.describe_skipped() or 'nothing'}. Shed: {', '.join(shed) or 'nothing'}.",
        f"Seen one way only: {one_way}.",
        *[f"Silenced: {counted(scan.silenced, 'incident')}; see `vedette silences`."]
        * bool(scan.silenced),
    ]


def as_json(scan: Scan) -> dict[str, Any]:
    tally = scan.tally
    return {
        "format": FORMAT,
        "version": __version__,
        "model": scan.model,
        "captures": list(map(str, scan.files)),
        **_dated([("start", tally.first), ("end", tally.last)]),
        "packets": tally.packets,
        "skipped": tally.skipped,
        "unread_bytes": tally.unread_bytes,
        "warnings": tally.warnings,
        "coverage": asdict(scan.coverage) | {"one_way_share": scan.coverage.one_way_share},
        "incidents": [asdict(incident, dict_factory=_dated) for incident in scan.incidents],
        "silenced": scan.silenced,
        "risk": asdict(scan.risk, dict_factory=_dated),
    }


def _dated(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    dated = {name: timestamp(value) if name in _TIMES else value for name, value in fields}
    if (proven := dict(fields).get("proven_at")) is not None:
        dated["proven_at"] = timestamp(proven) if proven else None
    return dated
