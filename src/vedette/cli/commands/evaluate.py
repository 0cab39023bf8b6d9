"""`vedette evaluate`: a model's scores on labelled data."""

import typer

from vedette.cli import options, workbench

app = typer.Typer()


@app.command()
def evaluate(
    folder: workbench.Model,
    data: workbench.Data,
    label: workbench.LabelColumn = None,
    benign_labels: workbench.BenignLabels = None,
    meter: workbench.TableMeter = None,
    report: workbench.Report = None,
    as_json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Score a model on labelled tables, leaving out the rows that it was trained on."""
    from vedette.cli.extras import needs_extra
    from vedette.files import check_output
    from vedette.learn import evaluation
    from vedette.learn.model import TableModel

    if report:
        check_output(report, force=force, inputs=data)
    model = TableModel.load(folder)
    with workbench.showing_progress("Reading", quiet_in_logs=True):
        table = model.read(*data, label=label, benign=benign_labels or (), meter=meter)
        result = evaluation.evaluate(model, table)
    with needs_extra("train"):  # for the report's plots
        workbench.give_evaluation(model.manifest, result, report, as_json)
