"""`vedette default-model`: remake or judge the model that ships."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from vedette.cli import options, workbench
from vedette.cli.extras import needs_extra

app = typer.Typer()
commands = typer.Typer(no_args_is_help=True, help="Remake or judge the model that ships.")
app.add_typer(commands, name="default-model")

_SIZE = 200
Corpus = Annotated[
    Path, typer.Argument(metavar="CORPUS", help="A folder of captures with a MANIFEST.tsv.")
]
Size = Annotated[
    int, typer.Option(min=4, max=2000, help="Simulated recordings of the plainest scenario.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="For all random choices.")]


@commands.command()
def train(
    corpus: Corpus,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The model folder to write.")
    ],
    size: Size = _SIZE,
    seed: Seed = 0,
    force: options.Force = False,
) -> None:
    """Fit the simulator, adapt to the corpus, and set thresholds on sources held out in turn."""
    from vedette.detect.folder import check_folder

    check_folder(output, force=force)
    with needs_extra("train"):
        from vedette.learn.captures import default

    with workbench.showing_progress("Starting"):
        default.train(corpus, output, size, seed, force=force)
    print(f"Saved the model in {output}.", file=sys.stderr)


@commands.command()
def evaluate(corpus: Corpus, size: Size = _SIZE, seed: Seed = 0) -> None:
    """Retrain with whole sources held out in turn, and print the scores on those, as JSON."""
    with needs_extra("train"):
        from vedette.learn.captures import default

    with workbench.showing_progress("Starting"):
        figures = default.evaluate(corpus, size, seed)
    print(json.dumps(figures, indent=1))
