"""`vedette watch`: a live sensor."""

from pathlib import Path
from typing import Annotated

import typer

from vedette.cli import options
from vedette.cli.extras import needs_extra

app = typer.Typer()


@app.command()
def watch(
    interfaces: Annotated[
        list[str],
        typer.Argument(
            metavar="INTERFACE...", help="Interfaces to capture, or - for pcap on standard input."
        ),
    ],
    eve: Annotated[
        Path | None,
        typer.Option(
            "--eve",
            metavar="OUT",
            parser=options.home_path,
            help="Append each event as a Suricata EVE alert.",
        ),
    ] = None,
    state: options.State = None,
    enforce: Annotated[
        bool, typer.Option("--enforce", help="Apply blocks with nftables, not only record them.")
    ] = False,
    in_json: Annotated[bool, typer.Option("--json", help="Print events as EVE records.")] = False,
    fleet: Annotated[
        Path | None,
        typer.Option(
            "--fleet", metavar="FILE", help="Join a fleet, by a file from `vedette centre enrol`."
        ),
    ] = None,
    model: options.ModelFolder = None,
    config: options.Config = None,
) -> None:
    """Detect attacks on live traffic, until stopped. SIGHUP reads the settings again."""
    if "-" in interfaces and len(interfaces) > 1:
        raise typer.BadParameter("- cannot be watched along with interfaces")
    if eve == Path("-"):
        raise typer.BadParameter("for standard output, use --json", param_hint="--eve")

    from contextlib import ExitStack, closing

    from vedette.cli.daemon import run_sensor, terminal_sink
    from vedette.cli.reading import announce_compiling, exit_if_damaged, print_warnings
    from vedette.config import load_settings
    from vedette.detect.model import load_model
    from vedette.kernels import on_first_compile
    from vedette.knowledge.state import StateFolder
    from vedette.outputs.sinks import eve_writer, open_sinks
    from vedette.sensor.assembly import open_sensor
    from vedette.sensor.feeds import Pipe

    settings = load_settings(config)
    if fleet := fleet or settings.fleet.enrolment:
        with needs_extra("fleet"):
            from vedette.fleet.agent.link import Link, named_by
            from vedette.fleet.enrolment import Enrolment
        enrolment = Enrolment.read(fleet)
        settings = named_by(enrolment, settings)
    folder = StateFolder(settings.knowledge.folder(state))
    chosen = load_model(model or settings.detection.model)
    with ExitStack() as stack:
        with on_first_compile(announce_compiling):
            opening = open_sensor(settings, interfaces, folder, chosen, enforce=enforce)
            sensor = stack.enter_context(opening)

        if fleet:
            given = {"--config": config, "--model": model}
            Link(sensor, enrolment, fleet, [f"{key}={v}" for key, v in given.items() if v])
        line = eve_writer(settings, [name for name in interfaces if name != "-"])
        sensor.add_sink("standard output", terminal_sink(line if in_json else None, sensor.stop))
        for name, sink in open_sinks(settings, line, eve, stack).items():
            sensor.add_sink(name, sink)
        if settings.outputs.metrics:
            from vedette.outputs.metrics import serving_metrics

            stack.enter_context(serving_metrics(settings.outputs.metrics, lambda: sensor.status))
        if settings.netconf.listen:
            with needs_extra("netconf"):
                from vedette.netconf.publisher import Publisher

            publisher = stack.enter_context(closing(Publisher(settings.netconf)))
            sensor.add_observer(publisher.observe)
            sensor.add_service("NETCONF", publisher.run)

        run_sensor(sensor, config)
    if isinstance(sensor.feed, Pipe):
        print_warnings(sensor.feed.reader.tally)
        exit_if_damaged(sensor.feed.reader.tally)
