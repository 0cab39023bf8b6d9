"""`vedette incidents`: what the knowledge base holds."""

from typing import Annotated, Any

import typer

from vedette.cli import options
from vedette.cli.times import TIME_HELP, parse_time

app = typer.Typer()


def _text(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


@app.command()
def incidents(
    id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Show this one in full; a prefix will do.")
    ] = None,
    family: Annotated[str | None, _text("--family", "NAME", "A family or a subtype.")] = None,
    severity: Annotated[
        str | None, _text("--severity", "LEVEL", "critical, high, medium or low, or worse.")
    ] = None,
    host: Annotated[str | None, _text("--host", "PREFIX", "An attacker or a target.")] = None,
    attacker: Annotated[str | None, _text("--attacker", "PREFIX", "An address or prefix.")] = None,
    target: Annotated[str | None, _text("--target", "PREFIX", "An address or prefix.")] = None,
    direction: Annotated[
        str | None, _text("--direction", "WAY", "inbound, outbound, internal or external.")
    ] = None,
    sensor: Annotated[str | None, _text("--sensor", "NAME", "In a shared database.")] = None,
    since: Annotated[str | None, _text("--since", "TIME", f"From {TIME_HELP}.")] = None,
    until: Annotated[str | None, _text("--until", "TIME", "Likewise.")] = None,
    only_open: Annotated[bool, typer.Option("--open", help="Only those still going on.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="The most to list.")] = 50,
    state: options.State = None,
    in_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """List stored incidents, the latest first, or show one in full."""
    from vedette.cli.incidents import list_incidents, show_incident
    from vedette.cli.state import opened
    from vedette.knowledge.incidents import Query
    from vedette.outputs.terminal import SEVERITIES
    from vedette.records.addresses import Direction
    from vedette.records.taxonomy import SUBTYPES, Family

    families = {known.value: known for known in Family}
    _choose("--family", family, {**families, **SUBTYPES})
    levels = {name: level for level, word in SEVERITIES.items() for name in (word, str(level))}
    query = Query(
        id=id.strip().lower() if id else None,
        sensor=sensor,
        family=families.get(family or ""),
        subtype=None if family in families else family,
        severity=_choose("--severity", severity, levels),
        open=only_open or None,
        direction=_choose("--direction", direction, {way.value: way for way in Direction}),
        since=parse_time("--since", since),
        until=parse_time("--until", until),
        host=_prefix("--host", host),
        attacker=_prefix("--attacker", attacker),
        target=_prefix("--target", target),
    )
    with opened(state, config) as (_, folder, database), database.transaction() as connection:
        if id:
            show_incident(connection, folder, query, in_json=in_json)
        else:
            list_incidents(connection, query, limit, in_json=in_json)


def _choose(option: str, given: str | None, choices: dict[str, Any]) -> Any:
    if given is not None and given not in choices:
        raise typer.BadParameter(f"{given!r} is not one of {', '.join(choices)}", param_hint=option)
    return choices.get(given or "")


def _prefix(option: str, given: str | None) -> Any:
    from vedette.config.network import parse_prefix

    try:
        return None if given is None else parse_prefix(given)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None
