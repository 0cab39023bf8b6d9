"""`vedette` itself: every module in `commands` has an `app`, whose commands are added here."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

import typer

from vedette import __version__
from vedette.cli import commands

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in iter_modules(commands.__path__):
    app.add_typer(import_module(f"{commands.__name__}.{module.name}").app)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"vedette {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find floods, slow attacks, scans, password guessing and botnets from headers and timing.

    New here? Try `vedette demo`, then `vedette scan CAPTURE`.
    """
