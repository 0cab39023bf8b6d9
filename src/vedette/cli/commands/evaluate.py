"""`vedette evaluate`: a model's scores on labelled data."""

import typer

from vedette.cli import options, site, workbench

app = typer.Typer()


@app.command()
def evaluate(
    context: typer.Context,
    folder: workbench.Model,
    data: workbench.Data,
    labels: site.Labels = None,
    all_benign: site.AllBenign = False,
    label: workbench.LabelColumn = None,
    benign_labels: workbench.BenignLabels = None,
    meter: workbench.TableMeter = None,
    report: workbench.Report = None,
    as_json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Score a model on labelled tables or captures.

    Rows that it was trained on are left out. For captures, DIR may be `default`.
    """
    if labels or all_benign:
        site.refuse_table_options(context, {"folder", "as_json"})
        site.evaluate(folder, data, labels, as_json)
        return
    from vedette.cli.extras import needs_extra
    from vedette.files import check_output
    from vedette.learn import evaluation
    from vedette.learn.model import TableModel
    from vedette.learn.tables.sources import list_files

    if report:
        check_output(report, force=force, inputs=list_files(data))
    model = TableModel.load(folder)
    with workbench.showing_progress("Reading", quiet_in_logs=True):
        table = model.read(*data, label=label, benign=benign_labels or (), meter=meter)
        result = evaluation.evaluate(model, table)
    with needs_extra("train"):  # for the report's plots
        workbench.give_evaluation(model.manifest, result, report, as_json)
