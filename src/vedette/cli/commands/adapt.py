"""`vedette adapt`: an EDT-PPO model learns new traffic from rewards alone."""

import json

import typer

from vedette.cli import options, workbench

app = typer.Typer()


@app.command()
def adapt(
    folder: workbench.Model,
    data: workbench.Data,
    output: workbench.NewModel,
    label: workbench.LabelColumn = None,
    benign_labels: workbench.BenignLabels = None,
    meter: workbench.TableMeter = None,
    seed: workbench.Seed = 0,
    as_json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Adapt a PPO table model to new rows, telling it only which verdicts were right."""
    from vedette.cli.extras import needs_extra
    from vedette.detect.folder import check_folder
    from vedette.learn.model import TableModel
    from vedette.learn.sheets import comparison_sheet

    check_folder(output, force=force)
    model = TableModel.load(folder)
    with needs_extra("train"), workbench.showing_progress("Reading"):
        from vedette.learn import adapting

        table = model.read(*data, label=label, benign=benign_labels or (), meter=meter)
        result = adapting.adapt(model, table, seed)
        result.model.save(output, force=force)
    workbench.tell([result.model.manifest.notes[-1], f"Saved the model in {output}."])
    scores = {"frozen": result.frozen, "adapting": result.adapting}
    if as_json:
        figures = {name: one.model_dump() for name, one in scores.items()}
        print(json.dumps({"format": 1, **figures}, indent=1))
    else:
        title = "Each batch, judged before it was learnt from"
        workbench.print_sheet(comparison_sheet(title, scores))
