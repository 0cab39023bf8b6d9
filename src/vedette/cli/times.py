"""Times as users type them."""

import re
from datetime import UTC, datetime, timedelta

import typer

TIME_HELP = "a time such as 2026-01-02T03:04 (UTC), or an age such as 30m, 12h or 7d"
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_time(option: str, given: str | None) -> int | None:
    if given is None:
        return None
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", given.strip()):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        else:
            moment = datetime.fromisoformat(given.strip().removesuffix(" UTC"))
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise typer.BadParameter(f"{given!r} is not {TIME_HELP}", param_hint=option) from None
    return min(max(round(seconds * 1e6) * 1000, 0), 2**63 - 1)
