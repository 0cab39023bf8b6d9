"""`vedette config`: checking a configuration file."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def config(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A TOML file.")] = None,
    reference: Annotated[
        bool, typer.Option("--reference", help="Describe every key instead, in Markdown.")
    ] = False,
) -> None:
    """Check a configuration file, or describe every key."""
    if reference == bool(file):
        raise typer.BadParameter("name a file to check, or give --reference")
    if reference:
        from vedette.config.reference import reference as page

        print(page(), end="")
        return

    from vedette.config import load_settings
    from vedette.risk import RiskModel

    RiskModel(load_settings(file))
    print(f"{file} is valid.")
