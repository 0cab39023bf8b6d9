"""Reading captures for a command: progress, the compiling notice, warnings and the exit status."""

import sys
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache

import typer

from vedette.capture import Captures, Tally
from vedette.kernels import on_first_compile
from vedette.records.packets import Table

_QUIET_SECONDS = 0.5
_MAX_WARNINGS = 20


@contextmanager
def reading(reader: Captures, *, warn: bool = True) -> Iterator[Iterator[Table]]:
    """Give the reader's batches, keeping the user informed on standard error."""
    batches = _with_progress(reader) if sys.stderr.isatty() else iter(reader)
    with on_first_compile(announce_compiling), closing(batches):
        yield batches
    if warn:
        print_warnings(reader.tally)


def print_warnings(tally: Tally) -> None:
    warnings = tally.warnings
    for warning in warnings[:_MAX_WARNINGS]:
        print(f"vedette: warning: {warning}", file=sys.stderr)
    if len(warnings) > _MAX_WARNINGS:
        print(f"vedette: and {len(warnings) - _MAX_WARNINGS:,} more warnings", file=sys.stderr)


def exit_if_damaged(tally: Tally) -> None:
    """Call this after giving the results: they are partial if a capture was damaged."""
    if tally.damaged:
        raise typer.Exit(1)


@cache
def announce_compiling() -> None:
    print(
        "Compiling for this machine. Only a first run does this, in under a minute.",
        file=sys.stderr,
    )


def _with_progress(reader: Captures) -> Generator[Table, None, None]:
    with ExitStack() as stack:
        batches = stack.enter_context(closing(iter(reader)))
        deadline = time.monotonic() + _QUIET_SECONDS
        for batch in batches:
            yield batch
            if time.monotonic() > deadline:
                break
        else:
            return

        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn("Reading"),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TextColumn("{task.fields[packets]:,} packets"),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        done, total = reader.progress
        task = bar.add_task("", total=total, completed=done, packets=reader.tally.packets)
        stack.enter_context(bar)
        for batch in batches:
            bar.update(task, completed=reader.progress[0], packets=reader.tally.packets)
            yield batch
