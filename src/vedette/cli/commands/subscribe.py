"""`vedette subscribe`: store the windows that a sensor publishes over NETCONF."""

from pathlib import Path
from typing import Annotated

import typer

from vedette.cli import options
from vedette.cli.extras import needs_extra

app = typer.Typer()


@app.command()
def subscribe(
    sensor: Annotated[str, typer.Argument(metavar="HOST[:PORT]", help="Its netconf.listen.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="Our private SSH key.")],
    host_key: Annotated[Path, typer.Option(metavar="FILE", help="The sensor's public SSH key.")],
    state: options.State = None,
    config: options.Config = None,
) -> None:
    """Store the windows that a sensor publishes over NETCONF, until stopped."""
    from vedette.cli.service import run_until_stopped, start_logging
    from vedette.config import load_settings
    from vedette.config.netconf import host_and_port
    from vedette.knowledge.state import StateFolder

    try:
        host, port = host_and_port(sensor)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="HOST[:PORT]") from None
    with needs_extra("netconf"):
        from vedette.netconf import keys
        from vedette.netconf.subscriber import Source, subscribing

    settings = load_settings(config)
    source = Source(host, port, keys.private_key(key), keys.public_key(host_key))
    folder = StateFolder(settings.knowledge.folder(state))
    start_logging()
    with subscribing(source, folder, settings) as subscriber:
        run_until_stopped(subscriber.run)
