"""Counts, sizes and times as every message and page words them."""

from datetime import UTC, datetime, timedelta

from vedette.records.times import SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DURATIONS = ((2 * 86_400, 86_400, "days"), (7200, 3600, "h"), (120, 60, "min"), (1, 1, "s"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """Text from outside as one line that cannot steer a terminal, and can be stored as UTF-8."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def size_text(size: float) -> str:
    for power, unit in ((12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")):
        if size >= 10**power:
            return f"{_short(size / 10**power)} {unit}"
    return counted(round(size), "byte")


def duration_text(nanoseconds: int) -> str:
    seconds = nanoseconds / SECOND
    for least, length, unit in _DURATIONS:
        if seconds >= least:
            return f"{_short(seconds / length)} {unit}"
    return f"{_short(seconds * 1000)} ms"


def moment(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time // 1000)


def time_text(time: int) -> str:
    """To the second, in UTC, without saying so."""
    return f"{moment(time):%Y-%m-%d %H:%M:%S}"


def span_text(start: int, end: int) -> str:
    first, last = time_text(start), time_text(end)
    last = last.removeprefix(first[:11])
    return f"{first} to {last} UTC ({duration_text(end - start)})"


def _short(number: float) -> str:
    return f"{number:.0f}" if number >= 10 else f"{number:.1f}".removesuffix(".0")
