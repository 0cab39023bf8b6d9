"""`vedette` itself: every module in `commands` has an `app`, whose commands are added here."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from vedette import __version__
from vedette.cli import commands

_SECTIONS = {
    "Captures": "demo scan flows extract simulate",
    "A sensor": "watch status incidents risk blocks unblock config console users",
    "Correcting a sensor": "verdict missed verdicts silences learn models rollback graph",
    "Many sensors": "centre subscribe",
}
_THE_REST = "Training and research"


class _Sections(TyperGroup):
    """Lists the commands by purpose, each with its whole first sentence."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = {title: names.split() for title, names in _SECTIONS.items()}
        sections[_THE_REST] = sorted(set(self.commands).difference(*sections.values()))
        width = max(map(len, self.commands))
        for title, names in sections.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), self.commands[n].get_short_help_str(200)) for n in names]
                )


app = typer.Typer(
    cls=_Sections,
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
