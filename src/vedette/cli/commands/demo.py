"""`vedette demo`: simulate a small network under attack, scan it and show the result."""

import os
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Annotated

import typer

from vedette.cli import options

app = typer.Typer()


@app.command()
def demo(
    report: Annotated[
        Path | None,
        typer.Option("--report", metavar="OUT.html", help="Instead of vedette-demo.html."),
    ] = None,
    console: Annotated[
        bool, typer.Option("--console", help="Then play it to a sensor, and serve its console.")
    ] = False,
    force: options.Force = False,
) -> None:
    """Simulate a small network under attack, scan it and show the result."""
    from dataclasses import replace

    from vedette.capture import Captures
    from vedette.cli.extras import needs_extra
    from vedette.cli.reading import reading
    from vedette.cli.results import print_scan
    from vedette.config import Settings
    from vedette.detect.model import load_model
    from vedette.files import check_output
    from vedette.sensor.pipeline import Pipeline
    from vedette.sensor.report import Reporter
    from vedette.sensor.scan import run_scan
    from vedette.simulate.office import office
    from vedette.simulate.pcap import write_pcap

    settings = Settings()
    if console:
        with needs_extra("console"):
            from vedette.console.server import listen
            from vedette.console.showcase import office_settings, show

        settings = office_settings()
    report = report or _report_path(force)
    check_output(report, force=force)
    print("Simulating half an hour of an office under attack, in a file.\n", file=sys.stderr)
    recording = office()
    with TemporaryDirectory(prefix="vedette-") as folder:
        capture = Path(folder, "office.pcap")
        write_pcap(recording.packets, capture)
        reader = Captures(capture)
        reporter = Reporter(reader, None, settings)
        with reading(reader) as batches:
            pipeline = Pipeline(load_model(), settings.detection, updates=False)
            result = run_scan(reader, reporter.watching(batches), pipeline, settings)
        facts = reporter.report(result)
    reporter.write(replace(facts, inputs=[replace(facts.inputs[0], name=capture.name)]), report)
    print_scan(result)
    print(f"\nThe report is in {report}: open it in a browser.", file=sys.stderr)
    if console:
        with listen(settings.console.model_copy(update={"port": 0})) as listener:
            show(listener, recording, settings)
    else:
        print("Watch the same attacks live: vedette demo --console", file=sys.stderr)
        print("Or try a capture of your own: vedette scan CAPTURE", file=sys.stderr)


def _report_path(force: bool) -> Path:
    """The demo can be run again and anywhere, and replaces nothing unless it is told to."""
    folder = Path() if os.access(".", os.W_OK) else Path(mkdtemp(prefix="vedette-"))
    paths = (folder / f"vedette-demo{f'-{n}' * (n > 1)}.html" for n in count(1))
    return next(path for path in paths if force or not path.exists())
