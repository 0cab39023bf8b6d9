"""The command line.

Every module in `commands` has an `app` whose commands are added here. They import the rest of
Vedette only when they run, which keeps `--help` instant. Results go to standard output and
messages to standard error. The exit status is 0 when the job was done, 1 on failure and 2 on
wrong usage.
"""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

import typer

from vedette import __version__
from vedette.cli import commands
from vedette.errors import VedetteError, explain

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


def main() -> None:
    # Imports make many objects that never die, and idle BLAS threads spin: both slow short runs.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name in the settings may not fit the terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="vedette")
    except (VedetteError, OSError) as error:
        sys.exit(f"vedette: {explain(error)}")
