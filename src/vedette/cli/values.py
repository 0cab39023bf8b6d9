"""Times, addresses and names as users type them. A bad one is wrong usage."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, TypeVar

import typer

if TYPE_CHECKING:
    from vedette.records.addresses import Network
    from vedette.records.taxonomy import Family

Choice = TypeVar("Choice")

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


def parse_network(option: str, given: str | None) -> "Network | None":
    from vedette.config.network import parse_prefix

    try:
        return None if given is None else parse_prefix(given)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def parse_address(option: str, given: str | None) -> str | None:
    if (prefix := parse_network(option, given)) is None:
        return None
    if prefix.num_addresses > 1:
        raise typer.BadParameter("name one host, not a prefix", param_hint=option)
    return str(prefix[0])


def parse_choice(option: str, given: str, choices: Mapping[str, Choice]) -> Choice:
    """Case does not matter, and a space or an underscore stands for a hyphen."""
    name = "-".join(given.lower().replace("_", " ").split())
    if name not in choices:
        raise typer.BadParameter(f"{given!r} is not one of {', '.join(choices)}", param_hint=option)
    return choices[name]


def parse_family(given: str) -> "Family":
    """One that has a detector. A subtype stands for its family."""
    from vedette.records.taxonomy import DETECTED_FAMILIES, SUBTYPES

    families = {family.value: family for family in DETECTED_FAMILIES}
    subtypes = {name: one.family for name, one in SUBTYPES.items() if one.family in families}
    return parse_choice("--family", given, families | subtypes)
