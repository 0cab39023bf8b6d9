"""`vedette blocks`: listing and lifting blocks."""

from typing import Annotated

import typer

from vedette.cli import options
from vedette.errors import VedetteError

app = typer.Typer()


@app.command()
def blocks(
    ended: Annotated[
        bool, typer.Option("--all", help="Include those that expired or were lifted.")
    ] = False,
    limit: options.Limit = 200,
    state: options.State = None,
    in_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """List blocks: which the kernel enforces, and which are only decided."""
    import sys
    import time
    from dataclasses import asdict

    from vedette.cli.printing import mention_the_rest, print_json, print_views
    from vedette.cli.state import opened
    from vedette.knowledge.responses import find_blocks
    from vedette.outputs.listings import block_list
    from vedette.sensor.lifting import as_in_kernel

    now = time.time_ns()
    with (
        opened(state, config) as (_, folder, database),
        database.transaction() as connection,
    ):
        found = find_blocks(connection, active_at=None if ended else now, limit=limit + 1)
    try:
        found = as_in_kernel(folder, found, now)
    except VedetteError as error:
        warning = f"the sensor is not running, and the kernel cannot be asked: {error}"
        print(f"vedette: warning: {warning}", file=sys.stderr)
    if in_json:
        print_json([asdict(b) | asdict(o) | {"state": b.state(now)} for o, b in found[:limit]])
    elif found:
        print_views(block_list([block for _, block in found[:limit]], now))
    else:
        print("No blocks are stored." if ended else "No block is active.")
    mention_the_rest(found, limit)


@app.command()
def unblock(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[WHAT]...", help="Blocks' or incidents' ids, or blocked addresses or prefixes."
        ),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Lift every block.")] = False,
    state: options.State = None,
    config: options.Config = None,
) -> None:
    """Lift blocks, whether or not their sensor is running."""
    if bool(names) == everything:
        raise typer.BadParameter("name what to unblock, or give --all")

    from vedette.cli.state import opened, operator
    from vedette.sensor.lifting import choose_blocks, lift_blocks

    with opened(state, config) as (_, folder, database):
        chosen = choose_blocks(database, names or [])
        lift_blocks(folder, database, chosen, operator())
    for _, block in chosen:
        print(f"Lifted {block.id}: {block.rule}")
    if not chosen:
        print("No block is active.")
