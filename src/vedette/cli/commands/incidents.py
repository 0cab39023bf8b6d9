"""`vedette incidents`: what the knowledge base holds."""

from typing import Annotated, Any

import typer

from vedette.cli import options
from vedette.cli.values import TIME_HELP, parse_choice, parse_network, parse_time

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
    sensor: options.Sensor = None,
    since: Annotated[str | None, _text("--since", "TIME", f"From {TIME_HELP}.")] = None,
    until: Annotated[str | None, _text("--until", "TIME", "Likewise.")] = None,
    only_open: Annotated[bool, typer.Option("--open", help="Only those still going on.")] = False,
    limit: options.Limit = 50,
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

    kinds: dict[str, str] = {str(name): name for name in (*Family, *SUBTYPES)}
    kind = parse_choice("--family", family, kinds) if family else None
    levels = {name: level for level, word in SEVERITIES.items() for name in (word, str(level))}
    ways = {way.value: way for way in Direction}
    query = Query(
        id=id.strip().lower() if id else None,
        sensor=sensor,
        family=kind if isinstance(kind, Family) else None,
        subtype=None if isinstance(kind, Family) else kind,
        severity=parse_choice("--severity", severity, levels) if severity else None,
        open=only_open or None,
        direction=parse_choice("--direction", direction, ways) if direction else None,
        since=parse_time("--since", since),
        until=parse_time("--until", until),
        host=parse_network("--host", host),
        attacker=parse_network("--attacker", attacker),
        target=parse_network("--target", target),
    )
    with opened(state, config) as (_, folder, database), database.transaction() as connection:
        if id:
            show_incident(connection, folder, query, in_json=in_json)
        else:
            list_incidents(connection, query, limit, in_json=in_json)
