"""`vedette scan`: captures to incidents."""

from pathlib import Path
from typing import Annotated

import typer

from vedette.cli import options

app = typer.Typer()


@app.command()
def scan(
    captures: options.Captures,
    eve: Annotated[
        Path | None,
        typer.Option("--eve", metavar="OUT", help="Write each incident as a Suricata EVE alert."),
    ] = None,
    state: options.State = None,
    report: Annotated[
        Path | None,
        typer.Option("--report", metavar="OUT.html", help="Write a report that opens offline."),
    ] = None,
    in_json: options.Json = False,
    model: options.ModelFolder = None,
    config: options.Config = None,
    force: options.Force = False,
) -> None:
    """Find the attacks in captures, and say who, when and why."""
    from vedette.capture import Captures
    from vedette.cli.reading import exit_if_damaged, reading
    from vedette.cli.results import print_scan
    from vedette.config import load_settings
    from vedette.detect.model import load_model
    from vedette.files import check_output, whole_file
    from vedette.outputs.eve import alert_record, eve_line
    from vedette.records.addresses import direction_of, prefix_set
    from vedette.risk import RiskModel
    from vedette.sensor.pipeline import Pipeline
    from vedette.sensor.scan import run_scan

    settings = load_settings(config)
    RiskModel(settings)  # refuses senseless judgements now, not after the scan
    reader = Captures(captures, digest_pipes=bool(report))
    if eve and report and eve.resolve() == report.resolve():
        raise typer.BadParameter("--eve and --report name the same file")
    for output in filter(None, [eve, report]):
        check_output(output, force=force, inputs=[*reader.files, *filter(None, [config])])
    model = model or settings.detection.model
    chosen = load_model(model)
    if report:
        from vedette.sensor.report import Reporter

        reporter = Reporter(reader, model, settings)
    with reading(reader) as batches:
        if report:
            batches = reporter.watching(batches)
        if state:
            from vedette.sensor.storing import scan_and_store

            result = scan_and_store(reader, batches, chosen, settings, state)
        else:
            pipeline = Pipeline(chosen, settings.detection, updates=False)
            result = run_scan(reader, batches, pipeline, settings)
    if report:
        reporter.write(reporter.report(result), report)
    if eve:
        home = prefix_set(settings.network.home_networks)
        with whole_file(eve) as scratch, scratch.open("w") as file:
            for incident in result.incidents:
                record = alert_record(incident, direction=direction_of(incident, home))
                print(eve_line(record), file=file)
    print_scan(result, in_json=in_json)
    exit_if_damaged(reader.tally)
