"""`vedette learn`, `models`, `rollback`, `graph` and `learn-path`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from vedette.cli import options, workbench
from vedette.cli.commands.verdicts import MOST_KEY
from vedette.cli.extras import needs_extra
from vedette.cli.values import parse_family

app = typer.Typer()

Base = Annotated[
    Path | None,
    typer.Option("--model", metavar="DIR", help="Version 0, if the sensor runs with --model."),
]


@app.command()
def learn(
    family: Annotated[
        list[str] | None,
        typer.Option(metavar="F", help="Also retrain this detector, on selected features."),
    ] = None,
    afresh: Annotated[
        bool,
        typer.Option("--afresh", help="Replace that detector, instead of adding trees to it."),
    ] = False,
    tuning: Annotated[
        str, typer.Option(metavar="JSON", help="Hyper-parameters of the verdict policy.")
    ] = "{}",
    seed: workbench.Seed = 0,
    model: Base = None,
    state: options.State = None,
    in_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Learn from every verdict, and promote the new model if it passes the reference set."""
    if afresh and not family:
        raise typer.BadParameter("it needs --family", param_hint="--afresh")
    families = frozenset(map(parse_family, family or ()))

    from pydantic import ValidationError

    from vedette.cli.models import print_outcome
    from vedette.cli.state import opened, operator, own_origin
    from vedette.config.learning import Tuning
    from vedette.config.reading import describe_faults

    try:
        tuned = Tuning.model_validate_json(tuning)
    except ValidationError as error:
        raise typer.BadParameter(describe_faults(error), param_hint="--tuning") from None
    with (
        opened(state, config) as (settings, folder, database),
        needs_extra("train"),
        workbench.showing_progress("Reading the verdicts"),
    ):
        from vedette.learn.loop import session

        source, origin = model or settings.detection.model, own_origin(settings, folder)
        request = session.Request(source, families, afresh, tuned, seed, operator())
        outcome = session.learn(database, folder, origin, settings.learning, request)
    print_outcome(outcome, in_json=in_json)
    if outcome.version and outcome.version.objection:
        raise typer.Exit(1)


@app.command()
def models(
    state: options.State = None, in_json: options.Json = False, config: options.Config = None
) -> None:
    """List the versions of the model, and say which is in use."""
    from vedette.cli.models import list_versions
    from vedette.cli.state import opened, own_origin

    with opened(state, config) as (settings, folder, database):
        list_versions(database, own_origin(settings, folder), in_json=in_json)


@app.command()
def rollback(
    number: Annotated[
        int | None,
        typer.Argument(metavar="[VERSION]", min=0, max=MOST_KEY, help="Else the one before."),
    ] = None,
    state: options.State = None,
    config: options.Config = None,
) -> None:
    """Use another version of the model. A running sensor follows within a second."""
    from vedette.cli.state import audit, opened, own_origin
    from vedette.detect.model import load_model
    from vedette.knowledge.versions import roll_back, version_folder

    with (
        opened(state, config) as (settings, folder, database),
        database.transaction(write=True) as connection,
    ):
        if chosen := roll_back(connection, own_origin(settings, folder), number):
            load_model(version_folder(folder, chosen))  # a damaged one undoes the change
        audit(connection, "rollback", f"version {chosen}")
    print(f"Version {chosen} is in use.")


@app.command()
def graph(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT.graphml", help="Export it.")
    ] = None,
    model: Base = None,
    state: options.State = None,
    in_json: options.Json = False,
    config: options.Config = None,
    force: options.Force = False,
) -> None:
    """Show the features that give each subtype away, and keep them in the knowledge base."""
    from vedette.cli.models import print_graph
    from vedette.cli.state import opened
    from vedette.files import check_output, whole_file

    if output:
        check_output(output, force=force, inputs=filter(None, [config]))
    with (
        opened(state, config) as (settings, folder, database),
        needs_extra("train"),
        workbench.showing_progress("Deriving the graph", quiet_in_logs=True),
    ):
        from vedette.cli.state import own_origin
        from vedette.learn.loop import feature_graph, session

        origin, source = own_origin(settings, folder), model or settings.detection.model
        edges = session.refresh_graph(database, folder, origin, settings.learning, source)
    if output:
        with whole_file(output) as scratch:
            scratch.write_text(feature_graph.as_graphml(edges), encoding="utf-8")
        print(f"Wrote {len(edges):,} edges to {output}.", file=sys.stderr)
    if in_json or not output:
        print_graph(edges, in_json=in_json)


@app.command("learn-path")
def learn_path(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The policy folder to write.")
    ],
    size: Annotated[
        int | None, typer.Option(min=1, max=500, help="Recordings of the plainest scenario.")
    ] = None,
    seed: workbench.Seed = 0,
    model: options.ModelFolder = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Use the accuracy and cost that its sensor recorded."),
    ] = None,
    config: options.Config = None,
    force: options.Force = False,
) -> None:
    """Train the policy that picks each window's detectors, for `detection.path_policy`."""
    from vedette.config import load_settings
    from vedette.detect.folder import check_folder
    from vedette.detect.model import load_model

    check_folder(output, force=force)
    chosen, feedback = load_model(model or load_settings(config).detection.model), None
    if state:
        from vedette.cli.state import opened, own_origin
        from vedette.sensor.learning import recorded_feedback

        with opened(state, config) as (settings, folder, database):
            feedback = recorded_feedback(database, own_origin(settings, folder))
    with needs_extra("train"), workbench.showing_progress("Loading"):
        from vedette.learn.loop.path_folders import make_policy

        scores = make_policy(chosen, feedback, output, size, seed, force=force).scores
    print(
        f"Saved the policy in {output}. On {scores['windows']:,} flagged windows that it had not "
        f"seen, it made {scores['calls']:,} detector calls to the full chain's "
        f"{scores['full_calls']:,}, and named {scores['misnamed']:,} differently."
    )
