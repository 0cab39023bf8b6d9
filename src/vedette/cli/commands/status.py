"""`vedette status`: whether a sensor can be trusted."""

from typing import Annotated

import typer

from vedette.cli import options

app = typer.Typer()

_STALE_SECONDS = 10


@app.command()
def status(
    state: options.State = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 unless it is running without faults.")
    ] = False,
    in_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Show what a sensor sees, and any fault that could blind it."""
    import time
    from dataclasses import asdict

    from vedette.cli.printing import print_json, print_views
    from vedette.config import load_settings
    from vedette.errors import VedetteError
    from vedette.knowledge.state import StateFolder
    from vedette.outputs.listings import status_view
    from vedette.records.health import Fault
    from vedette.records.times import SECOND
    from vedette.records.wording import duration_text, time_text

    folder = StateFolder(load_settings(config).knowledge.folder(state))
    if (last := folder.read_status()) is None:
        if folder.status.exists():
            raise VedetteError(f"{folder.status} is damaged; a running sensor writes it afresh")
        raise VedetteError(
            f"no sensor has run with its state in {folder.path}; name it with --state"
        )
    running, age = folder.in_use() and not last.stopped, time.time_ns() - last.time
    faults = list(last.faults)
    if not running:
        how = "was stopped at" if last.stopped else "died after"
        faults = [Fault("stopped", "", f"it {how} {time_text(last.time)} UTC")]
    elif age > _STALE_SECONDS * SECOND:
        faults.insert(0, Fault("stalled", "", f"it has not reported for {duration_text(age)}"))
    if in_json:
        print_json({**asdict(last), "running": running, "healthy": not faults, "faults": faults})
    else:
        print_views(status_view(last, faults, running=running))
    if check and faults:
        raise typer.Exit(1)
