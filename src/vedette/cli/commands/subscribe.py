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
    import asyncio
    import logging
    import signal
    import time
    from contextlib import closing

    from vedette.config import load_settings
    from vedette.config.netconf import host_and_port
    from vedette.knowledge.database import Database
    from vedette.knowledge.retention import Retention
    from vedette.knowledge.schema import Origin
    from vedette.knowledge.state import StateFolder
    from vedette.knowledge.windows import WindowBuffer, remove_scraps
    from vedette.records.wording import counted

    try:
        host, port = host_and_port(sensor)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="HOST[:PORT]") from None
    with needs_extra("netconf"):
        from vedette.netconf import keys
        from vedette.netconf.subscriber import Source, Subscriber

    settings = load_settings(config)
    source = Source(host, port, keys.private_key(key), keys.public_key(host_key))
    folder = StateFolder(settings.knowledge.folder(state))
    logging.basicConfig(format="vedette: %(message)s", level=logging.ERROR)
    log = logging.getLogger("vedette")
    log.setLevel(logging.INFO)

    def tidy() -> None:
        retention.expire(time.time_ns())
        retention.fit(time.time_ns())

    async def run() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        await subscriber.run(stopping)

    with folder.held(), closing(Database.of(folder, settings.knowledge, create=True)) as database:
        remove_scraps(folder)
        origin = Origin(settings.sensor.site, settings.sensor.name)
        retention = Retention(folder, database, origin, settings.knowledge)
        tidy()
        # The sensor has already thinned what it sends.
        subscriber = Subscriber(source, WindowBuffer(folder, benign_per_second=2**31), tidy)
        asyncio.run(run())
    received, dropped = counted(subscriber.windows, "window"), subscriber.dropped
    log.info("stored %s in %s; the sensor left out %s", received, folder.windows, f"{dropped:,}")
