"""What the commands on tables share: their options, their progress and their printing."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette.learn import progress
from vedette.learn.choices import Meter
from vedette.records.wording import printable

if TYPE_CHECKING:
    from vedette.learn.evaluation import Evaluation
    from vedette.learn.model import TableManifest
    from vedette.learn.sheets import Sheet

Data = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATA...",
        help="CSV, ARFF or Parquet files, compressed or not, or folders of them. "
        "With --labels or --benign, captures.",
    ),
]
Model = Annotated[Path, typer.Argument(metavar="DIR", help="A model made by `vedette train`.")]
NewModel = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="The model folder to write.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="For all random choices.")]
LabelColumn = Annotated[
    str | None,
    typer.Option("--label", metavar="COLUMN", help="The column of labels, if its name is unusual."),
]
BenignLabels = Annotated[
    list[str] | None,
    typer.Option(
        "--benign-label", metavar="LABEL", help="A label that means benign, if unusual. Repeatable."
    ),
]
TableMeter = Annotated[
    Meter | None,
    typer.Option(
        "--meter", help="What measured CICFlowMeter columns. By default, read from the header."
    ),
]
Report = Annotated[
    Path | None,
    typer.Option("--report", metavar="OUT.html", help="Write the scores and plots as one page."),
]


@contextmanager
def showing_progress(first: str, *, quiet_in_logs: bool = False) -> Iterator[None]:
    """Show each stage on standard error: a bar on a terminal, and otherwise a line."""
    if not sys.stderr.isatty():
        said: set[str] = set()

        def say(stage: str | None, _: float) -> None:
            if stage and stage not in said and not quiet_in_logs:
                said.add(stage)
                print(f"{printable(stage)}...", file=sys.stderr)

        with progress.listening(say):
            progress.begin(first)
            yield
        return

    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn()
    with bars.Progress(
        *columns,
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task(first, total=1)

        def show(stage: str | None, done: float) -> None:
            # Short of the total, or the clock would stop at the end of the first stage.
            bar.update(task, description=stage and printable(stage), completed=0.999 * done)

        with progress.listening(show):
            yield


def tell(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def print_sheet(sheet: "Sheet") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for place, heading in enumerate(sheet.headings):
        table.add_column(heading, justify="right" if place else "left", overflow="fold")
    for row in sheet.rows:
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else 160
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    console.print(f"\n{printable(sheet.title)}", style="bold")
    console.print(table)
    for note in sheet.notes:
        console.print(printable(note), soft_wrap=True)


def give_evaluation(
    manifest: "TableManifest", result: "Evaluation", report: Path | None, as_json: bool
) -> None:
    from vedette.files import whole_file
    from vedette.learn.sheets import evaluation_sheets, protocol_lines

    if report:
        from vedette.learn.report import render_report

        with whole_file(report) as scratch:
            scratch.write_text(render_report(manifest, result), encoding="utf-8")
    if as_json:
        tell(protocol_lines(result))
        print(result.model_dump_json(indent=1))
        return
    for line in protocol_lines(result):
        print(printable(line))
    for sheet in evaluation_sheets(result, full=False):
        print_sheet(sheet)
