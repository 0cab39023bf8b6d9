"""`vedette console` and `vedette users`: the web console, and who may use it."""

import time
from enum import StrEnum
from typing import Annotated

import typer

from vedette.cli import options

app = typer.Typer()
users = typer.Typer(no_args_is_help=True, help="Say who may use the console.")
app.add_typer(users, name="users")


class _Role(StrEnum):  # as `knowledge.users.Role`, which is too slow to import for `--help`
    VIEWER = "viewer"
    ANALYST = "analyst"
    ADMINISTRATOR = "administrator"


@app.command()
def console(
    state: options.State = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Instead of 127.0.0.1. Any but loopback needs TLS."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65_535, metavar="N", help="Instead of 8480; 0 takes any."),
    ] = None,
    config: options.Config = None,
) -> None:
    """Serve the web console of a sensor or a fleet, until stopped."""
    from vedette.cli.extras import needs_extra
    from vedette.cli.users import opened_for_console
    from vedette.config import load_settings

    with needs_extra("console"):
        from vedette.console.server import listen, serve

    settings = load_settings(config)
    given = {"host": host and host.strip("[] ").lower(), "port": port}
    place = settings.console.model_copy(
        update={k: v for k, v in given.items() if v not in (None, "")}
    )
    with listen(place) as listener, opened_for_console(state, config) as database:
        serve(listener, settings.model_copy(update={"console": place}), database)


@users.command()
def add(
    name: str,
    role: Annotated[
        _Role, typer.Option(help="Each may do all that the one before may.")
    ] = _Role.VIEWER,
    state: options.State = None,
    config: options.Config = None,
) -> None:
    """Make a user, and print their token. It cannot be shown again."""
    from vedette.cli.users import acting
    from vedette.knowledge.users import Role, add_user

    with acting(state, config, "add user", f"{name} as {role}") as connection:
        # If nobody reads the token, the user is not made.
        print(add_user(connection, name, Role(role), time.time_ns()), flush=True)


@users.command()
def remove(name: str, state: options.State = None, config: options.Config = None) -> None:
    """End a user's token and sessions at once."""
    from vedette.cli.users import acting
    from vedette.knowledge.users import remove_user

    with acting(state, config, "remove user", name) as connection:
        remove_user(connection, name)


@users.command("list")
def list_users(
    state: options.State = None, in_json: options.Json = False, config: options.Config = None
) -> None:
    """Show each user's role."""
    from vedette.cli.printing import print_json, print_views
    from vedette.cli.state import opened
    from vedette.knowledge.users import find_users
    from vedette.outputs.listings import grid
    from vedette.records.wording import time_text

    with opened(state, config) as (_, _, database), database.transaction() as connection:
        found = find_users(connection)
    if in_json:
        print_json(found)
    else:
        rows = [(user.name, user.role.value, time_text(user.created)) for user in found]
        print_views(
            grid(rows) if rows else "There are no users: `vedette users add NAME` makes one."
        )
