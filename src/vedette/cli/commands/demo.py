"""`vedette demo`: simulate a small network under attack, scan it and show the result."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

app = typer.Typer()


@app.command()
def demo() -> None:
    """Simulate a small network under attack, scan it and show the result."""
    from vedette.capture import Captures
    from vedette.cli.reading import reading
    from vedette.cli.results import print_scan
    from vedette.config import Settings
    from vedette.detect.model import load_model
    from vedette.sensor.pipeline import Pipeline
    from vedette.sensor.scan import run_scan
    from vedette.simulate.office import office
    from vedette.simulate.pcap import write_pcap

    print("Simulating half an hour of an office under attack, in a file.\n", file=sys.stderr)
    settings = Settings()
    with TemporaryDirectory(prefix="vedette-") as folder:
        capture = Path(folder, "office.pcap")
        write_pcap(office().packets, capture)
        reader = Captures(capture)
        with reading(reader) as batches:
            pipeline = Pipeline(load_model(), settings.detection, updates=False)
            result = run_scan(reader, batches, pipeline, settings)
    print_scan(result)
    print("\nNow try a capture of your own: vedette scan CAPTURE", file=sys.stderr)
