"""`vedette risk`: what is at risk, and why."""

from pathlib import Path
from typing import Annotated

import typer

from vedette.cli import options
from vedette.cli.values import TIME_HELP, parse_time

app = typer.Typer()


@app.command()
def risk(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]", help="Show the history of a host, a subnet, an area or 'network'."
        ),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help=f"History from {TIME_HELP}.")
    ] = None,
    sensor: options.Sensor = None,
    weights: Annotated[
        bool, typer.Option("--weights", help="Show the weights that the judgements give instead.")
    ] = False,
    limit: Annotated[
        int, typer.Option(min=1, max=100_000, help="The most of each level, or of the history.")
    ] = 20,
    state: options.State = None,
    in_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Show the risk of the network, its areas, subnets and hosts, and what it is made of."""
    first = parse_time("--since", since)
    if weights:
        _show_weights(config, in_json=in_json)
        return

    from vedette.cli.risk import show_history, show_standings
    from vedette.cli.state import opened

    with opened(state, config) as (_, folder, database), database.transaction() as connection:
        if name or since:
            show_history(connection, name or "network", sensor, first or 0, limit, in_json=in_json)
        else:
            show_standings(connection, folder, sensor, limit, in_json=in_json)


def _show_weights(config: Path | None, *, in_json: bool) -> None:
    from vedette.cli.printing import print_json, print_views
    from vedette.config import load_settings
    from vedette.outputs.risk import weights_view
    from vedette.risk import RiskModel

    model = RiskModel(load_settings(config))
    tables = {"danger": model.danger, "importance": model.importance}
    if in_json:
        print_json(tables)
    else:
        print_views(*(weights_view(key, priorities) for key, priorities in tables.items()))
