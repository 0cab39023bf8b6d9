"""`vedette predict`: a verdict for each row of a table."""

import sys
from pathlib import Path

import typer

from vedette.cli import options, workbench

app = typer.Typer()


@app.command()
def predict(
    folder: workbench.Model,
    data: workbench.Data,
    output: options.TableOutput,
    meter: workbench.TableMeter = None,
    force: options.Force = False,
) -> None:
    """Judge each row of a table: its identifiers, then attack, score, family and subtype."""
    piped = output == Path("-")
    if not piped and output.suffix.lower() not in (".parquet", ".csv"):
        raise typer.BadParameter("the name must end in .parquet or .csv", param_hint="--output")

    from vedette.files import check_output
    from vedette.learn import progress
    from vedette.learn.model import TableModel
    from vedette.learn.tables.sources import list_files
    from vedette.learn.tables.writing import stream_csv, write_table

    if not piped:
        check_output(output, force=force, inputs=list_files(data))
    model = TableModel.load(folder)
    with workbench.showing_progress("Reading", quiet_in_logs=True):
        table = model.read(*data, meter=meter, labels=False)
        progress.begin("Judging")
        verdicts = model.predict(table).select(*table.identifiers.values(), "*")
        if not piped:
            write_table(verdicts, output)
    if piped:
        stream_csv(verdicts, sys.stdout.buffer)
    attacks, place = verdicts["attack"], "standard output" if piped else output
    lines = [
        *table.notes,
        f"Wrote {len(attacks):,} rows to {place}: {attacks.sum():,} are attacks.",
    ]
    if attacks.null_count():
        lines.append(f"Rows without a verdict, as they have no values: {attacks.null_count():,}.")
    workbench.tell(lines)
