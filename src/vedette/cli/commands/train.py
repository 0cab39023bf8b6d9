"""`vedette train`: labelled data to a model folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette.cli import options, site, workbench
from vedette.learn.choices import Method, Selection, Split

if TYPE_CHECKING:
    from vedette.learn.model import TableManifest

app = typer.Typer()


@app.command()
def train(
    context: typer.Context,
    data: workbench.Data,
    output: workbench.NewModel,
    labels: site.Labels = None,
    all_benign: site.AllBenign = False,
    base: Annotated[
        Path | None,
        typer.Option(
            "--model", metavar="DIR", help="For captures: build on this model, not the default."
        ),
    ] = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="M",
            help=f"One of {', '.join(Method)}. Or one for each level, as in cnn,knn (attack, then "
            "subtype) or cnn,knn,tree (attack, family, subtype).",
        ),
    ] = Method.AUTO.value,
    select: Annotated[
        Selection | None,
        typer.Option(help="How to rank features. By default none, or entropy-tree for edt-ppo."),
    ] = None,
    features: Annotated[
        str | None,
        typer.Option(metavar="N|sweep", help="How many ranked features to keep.  [default: 32]"),
    ] = None,
    correlation: Annotated[
        float | None,
        typer.Option(
            metavar="R",
            min=0.1,
            max=1,
            help="Leave out columns more correlated than this with another. 0.99 for edt-ppo.",
        ),
    ] = None,
    resample: Annotated[
        bool,
        typer.Option("--resample", help="Even out attack and benign; repeat rare attack types."),
    ] = False,
    false_alarms: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="Set the threshold where this share of held-out benign rows alarm, as in 0.01.",
        ),
    ] = None,
    split: Annotated[
        Split | None, typer.Option(help="Hold back 30% of the rows, and score on them.")
    ] = None,
    test: Annotated[
        list[Path] | None,
        typer.Option(metavar="DATA", help="Score on these, using the columns that both have."),
    ] = None,
    label: workbench.LabelColumn = None,
    benign_labels: workbench.BenignLabels = None,
    meter: workbench.TableMeter = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Use a column that would be left out. Repeatable."),
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave out a column. Repeatable.")
    ] = None,
    seed: workbench.Seed = 0,
    report: workbench.Report = None,
    as_json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Train a model on labelled tables, or teach the detector a network's own captures."""
    if labels or all_benign:
        site.refuse_table_options(context, {"output", "base", "seed"})
        site.train(data, labels, base, output, seed, force)
        return
    if base:
        raise typer.BadParameter("--model is for captures: add --labels or --benign")
    methods, count = _methods(method), _feature_count(features)
    if features and select is None:
        select = Selection.ENTROPY_TREE
    if false_alarms is not None and not 0 <= false_alarms <= 0.5:
        hint = "give a share from 0 to 0.5, such as 0.01 for 1%"
        raise typer.BadParameter(hint, param_hint="--false-alarms")
    if resample and methods[0] == Method.AUTO:
        raise typer.BadParameter("--resample needs a --method: auto weighs the rows instead")
    if split and test:
        raise typer.BadParameter("give either --split or --test")
    if (report or as_json) and not (split or test):
        raise typer.BadParameter("--report and --json give test scores: add --split or --test")

    from vedette.cli.extras import needs_extra
    from vedette.detect.folder import check_folder
    from vedette.files import check_output
    from vedette.learn.evaluation import evaluate
    from vedette.learn.tables import read_table
    from vedette.learn.tables.sources import list_files

    check_folder(output, force=force)
    inputs = list_files([*data, *(test or ())])
    if report:
        check_output(report, force=force, inputs=inputs)
    with needs_extra("train"):
        with workbench.showing_progress("Reading"):
            from vedette.learn import training

            benign, keep = benign_labels or (), keep or []
            recipe = training.Recipe(
                methods, select, count or "sweep", false_alarms, keep, seed, correlation, resample
            )
            table = read_table(
                *data, label=label, benign=benign, meter=meter, keep=keep, drop=drop or ()
            ).labelled()
            held = None
            if split:
                table, held = training.hold_back(table, split, recipe)
            elif test:
                kinds = table.kinds
                held = read_table(*test, label=label, benign=benign, meter=meter, numeric=kinds)
                table, held = table.shared_with(held), held.labelled()
            model = training.train(table, recipe, split)
            model.save(output, force=force)
            result = None if held is None else evaluate(model, held)
        _describe(model.manifest, output, scored=result is not None)
        if result:
            workbench.give_evaluation(model.manifest, result, report, as_json)


def _methods(text: str) -> list[Method]:
    names = [name.strip().lower() for name in text.split(",")]
    if len(names) > 3 or not set(names) <= set(Method):
        hint = f"give up to three of {', '.join(Method)}, with commas between"
        raise typer.BadParameter(hint, param_hint="--method")
    return [Method(name) for name in names]


def _feature_count(text: str | None) -> int | None:
    """None stands for the sweep."""
    if text == "sweep":
        return None
    if text is not None and not (text.isdecimal() and len(text) < 7 and int(text)):
        raise typer.BadParameter("give a number above 0, or sweep", param_hint="--features")
    return int(text or 32)


def _describe(manifest: "TableManifest", output: Path, *, scored: bool) -> None:
    from vedette.learn.sheets import detection_sheet, training_lines

    workbench.tell([*training_lines(manifest), f"Saved the model in {output}."])
    if manifest.held_out and not scored:
        title = "On the held-out rows that set the threshold (for a test, run `vedette evaluate`)"
        workbench.print_sheet(detection_sheet(manifest.held_out, title))
