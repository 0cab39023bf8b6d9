"""`vedette verdict`, `missed`, `verdicts` and `silences`: telling the sensor what it got wrong."""

from enum import StrEnum
from typing import Annotated

import typer

from vedette.cli import options
from vedette.cli.values import TIME_HELP, parse_address, parse_family, parse_time

app = typer.Typer()

MOST_KEY = 2**31 - 1
Note = Annotated[str, typer.Option(metavar="TEXT", help="Why, for whoever reads it later.")]


class Judgement(StrEnum):
    TRUE = "true"
    FALSE = "false"


@app.command()
def verdict(
    id: Annotated[str, typer.Argument(metavar="ID", help="An incident's id; a prefix will do.")],
    judgement: Annotated[Judgement, typer.Argument(metavar="true|false", case_sensitive=False)],
    family: Annotated[
        str | None, typer.Option(metavar="F", help="What it really was, if true but misnamed.")
    ] = None,
    note: Note = "",
    sensor: options.Sensor = None,
    state: options.State = None,
    in_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Judge an incident. A false one is unblocked and silenced at once."""
    if not id.strip():
        raise typer.BadParameter("it is empty", param_hint="ID")
    if family and judgement is Judgement.FALSE:
        raise typer.BadParameter("a false alert has no family", param_hint="--family")
    named = None if family is None else parse_family(family)

    from vedette.cli.state import opened
    from vedette.cli.verdicts import judge_incident
    from vedette.knowledge.incidents import Query

    query = Query(id=id.strip().lower(), sensor=sensor)
    with opened(state, config) as opening:
        judge_incident(*opening, query, judgement is Judgement.TRUE, named, note, in_json=in_json)


@app.command()
def missed(
    family: Annotated[str, typer.Option(metavar="F", help="The kind of attack.")],
    since: Annotated[str, typer.Option(metavar="TIME", help=f"When it began: {TIME_HELP}.")],
    until: Annotated[str, typer.Option(metavar="TIME", help="When it ended.")] = "0s",
    attacker: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Its source.")] = None,
    target: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Its victim.")] = None,
    note: Note = "",
    state: options.State = None,
    in_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Report an attack that raised no incident, by address and time."""
    if not (attacker or target):
        raise typer.BadParameter("give --attacker, --target or both")
    hosts = parse_address("--attacker", attacker), parse_address("--target", target)
    span = parse_time("--since", since) or 0, parse_time("--until", until) or 0
    if span[0] >= span[1]:
        raise typer.BadParameter("it must be earlier than --until", param_hint="--since")
    named = parse_family(family)

    from vedette.cli.state import opened
    from vedette.cli.verdicts import record_miss

    with opened(state, config) as opening:
        record_miss(*opening, named, hosts, span, note, in_json=in_json)


@app.command()
def verdicts(
    withdraw: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=MOST_KEY, help="Forget one, and end its silence."),
    ] = None,
    limit: options.Limit = 200,
    state: options.State = None,
    in_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """List verdicts and reported misses, or withdraw one."""
    from vedette.cli import verdicts as work
    from vedette.cli.state import opened

    with opened(state, config) as (_, _, database):
        if withdraw:
            work.withdraw(database, withdraw, in_json=in_json)
        else:
            work.list_verdicts(database, limit, in_json=in_json)


@app.command()
def silences(
    number: Annotated[
        int | None,
        typer.Argument(metavar="[N]", min=1, max=MOST_KEY, help="Show what this one held back."),
    ] = None,
    revoke: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=MOST_KEY, help="End this one now.")
    ] = None,
    ended: Annotated[
        bool, typer.Option("--all", help="Include those that expired, broke or were revoked.")
    ] = False,
    limit: options.Limit = 200,
    state: options.State = None,
    in_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """List what false verdicts have silenced, or revoke a silence."""
    if number and revoke:
        raise typer.BadParameter("show one or revoke one, not both")

    from vedette.cli import verdicts as work
    from vedette.cli.state import opened

    with opened(state, config) as (_, _, database):
        if revoke:
            work.revoke(database, revoke, in_json=in_json)
        elif number:
            work.show_silence(database, number, limit, in_json=in_json)
        else:
            work.list_silences(database, limit, ended=ended, in_json=in_json)
