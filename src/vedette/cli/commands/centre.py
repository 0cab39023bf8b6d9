"""`vedette centre`: running a fleet's monitoring centre, and managing its sensors."""

from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette.cli import options
from vedette.cli.extras import needs_extra

if TYPE_CHECKING:
    from vedette.cli.centre import Administrator

app = typer.Typer()
centre = typer.Typer()
app.add_typer(centre, name="centre")


class Role(StrEnum):
    SENSOR = "sensor"
    GUEST = "guest"


Folder = Annotated[
    Path | None,
    typer.Option(
        "--state",
        metavar="DIR",
        help="The centre's folder. By default /var/lib/vedette-centre for root, and "
        "~/.local/state/vedette-centre for others.",
    ),
]
Sensor = Annotated[str, typer.Argument(metavar="SITE/NAME", help="Such as paris/gateway.")]
Limit = Annotated[int, typer.Option(min=1, max=100_000, help="List no more than this many.")]
_ROLES = "A guest's reports are stored and shown, but sway no other sensor."


@centre.callback(invoke_without_command=True)
def run(context: typer.Context, state: Folder = None, config: options.Config = None) -> None:
    """Run the centre of a fleet, until stopped. Run it twice for two workers.

    \b
    vedette centre init centre.example.org
    vedette centre
    vedette centre enrol paris/gateway -o gateway.json
    vedette watch eth0 --fleet gateway.json
    """
    context.obj = state, config
    if context.invoked_subcommand is None:
        with _opened(context, None, None) as admin:
            admin.run()


@centre.command()
def init(
    context: typer.Context,
    addresses: Annotated[
        list[str],
        typer.Argument(
            metavar="HOST[:PORT]...", help="Where sensors will reach the broker. The port is 4222."
        ),
    ],
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST[:PORT]", help="Where the broker listens, if not everywhere."),
    ] = None,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="The addresses are NATS servers that you run.")
    ] = False,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="A PostgreSQL database, instead of SQLite.")
    ] = None,
    state: Folder = None,
) -> None:
    """Make the centre's certificate authority and settings."""
    if cluster and listen:
        raise typer.BadParameter("--listen is for the centre's own broker, not for a --cluster")
    with needs_extra("fleet"):
        from vedette.cli.centre import create
    create(state or context.obj[0], addresses, listen, database, cluster=cluster)


@centre.command()
def enrol(
    context: typer.Context,
    sensor: Sensor,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="For `vedette watch --fleet`.")
    ],
    role: Annotated[Role, typer.Option(help=_ROLES)] = Role.SENSOR,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the file, and any earlier key of this sensor.")
    ] = False,
    state: Folder = None,
    config: options.Config = None,
) -> None:
    """Give a sensor its name and key, in one file."""
    with _opened(context, state, config) as admin:
        admin.enrol(sensor, output, role, force=force)


@centre.command()
def revoke(
    context: typer.Context, sensor: Sensor, state: Folder = None, config: options.Config = None
) -> None:
    """Shut a sensor out. What it reported is kept."""
    with _opened(context, state, config) as admin:
        admin.revoke(sensor)


@centre.command()
def renew(
    context: typer.Context, sensor: Sensor, state: Folder = None, config: options.Config = None
) -> None:
    """Renew a sensor's certificate now. The centre also does so by itself."""
    with _opened(context, state, config) as admin:
        admin.renew(sensor)


@centre.command()
def role(
    context: typer.Context,
    sensor: Sensor,
    role: Annotated[Role, typer.Argument(metavar="|".join(Role), help=_ROLES)],
    state: Folder = None,
    config: options.Config = None,
) -> None:
    """Change how far a sensor is trusted."""
    with _opened(context, state, config) as admin:
        admin.assign(sensor, role)


@centre.command()
def publish(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="DIR", help="A model for packets.")],
    site: Annotated[str | None, typer.Option(help="For this site's sensors alone.")] = None,
    state: Folder = None,
    config: options.Config = None,
) -> None:
    """Sign a model, and have sensors run it."""
    with _opened(context, state, config) as admin:
        admin.publish(model, site)


@centre.command()
def retrain(context: typer.Context, state: Folder = None, config: options.Config = None) -> None:
    """Call a round of retraining now, in which each sensor learns from its verdicts."""
    with _opened(context, state, config) as admin:
        admin.retrain()


@centre.command()
def status(
    context: typer.Context,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 unless every sensor is healthy.")
    ] = False,
    in_json: options.Json = False,
    state: Folder = None,
    config: options.Config = None,
) -> None:
    """Show the fleet's risk, and each site and sensor."""
    with _opened(context, state, config) as admin:
        if not admin.show_status(in_json=in_json) and check:
            raise typer.Exit(1)


@centre.command()
def attacks(
    context: typer.Context,
    limit: Limit = 50,
    in_json: options.Json = False,
    state: Folder = None,
    config: options.Config = None,
) -> None:
    """List the attacks that several sensors saw."""
    with _opened(context, state, config) as admin:
        admin.show_attacks(limit, in_json=in_json)


@centre.command()
def attackers(
    context: typer.Context,
    in_json: options.Json = False,
    state: Folder = None,
    config: options.Config = None,
) -> None:
    """List the proven attackers that every sensor has been told of."""
    with _opened(context, state, config) as admin:
        admin.show_attackers(in_json=in_json)


def _opened(
    context: typer.Context, state: Path | None, config: Path | None
) -> "closing[Administrator]":
    """The options may stand before the subcommand or after it."""
    with needs_extra("fleet"):
        from vedette.cli.centre import Administrator
    return closing(Administrator(state or context.obj[0], config or context.obj[1]))
