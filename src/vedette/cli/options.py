"""Arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer


def home_path(given: str | Path) -> Path:
    """A shell leaves the ~ alone in --state=~/x. Like one, leave that of an unknown user."""
    return Path(os.path.expanduser(given))  # noqa: PTH111


Captures = Annotated[
    list[Path],
    typer.Argument(
        metavar="CAPTURE...",
        help="pcap or pcapng files, compressed or not; folders of them; or - for standard input.",
    ),
]
Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A TOML file.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an output that already exists.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
State = Annotated[
    Path | None,
    typer.Option(
        "--state", metavar="DIR", parser=home_path, help="The folder of the knowledge base."
    ),
]
ModelFolder = Annotated[
    Path | None, typer.Option("--model", metavar="DIR", help="A model made by `vedette train`.")
]
TableOutput = Annotated[
    Path,
    typer.Option(
        "--output",
        "-o",
        metavar="OUT",
        help="A .parquet or .csv file, or - for CSV on standard output.",
    ),
]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="The most to list.")]
Sensor = Annotated[
    str | None, typer.Option(metavar="NAME", help="In a shared database: NAME or SITE/NAME.")
]
