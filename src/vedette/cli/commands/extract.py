"""`vedette extract`: one incident's packets, as a capture of their own."""

import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette.cli import options
from vedette.errors import VedetteError

if TYPE_CHECKING:
    from vedette.records.incidents import Incident

app = typer.Typer()

_MOST_LISTED = 20


@app.command()
def extract(
    captures: options.Captures,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .pcap or .pcapng file, or - for pcap on standard output.",
        ),
    ],
    id: Annotated[
        str,
        typer.Option(
            "--incident",
            "-i",
            metavar="ID",
            help="As `scan` shows it; a prefix will do. Needed when there are several.",
            show_default=False,
        ),
    ] = "",
    payloads: Annotated[
        bool, typer.Option("--payloads", help="Keep whole packets, not only their headers.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep only the first N packets.")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Look the incident up here, rather than scan for it."),
    ] = None,
    model: options.ModelFolder = None,
    config: options.Config = None,
    force: options.Force = False,
) -> None:
    """Write one incident's packets to a small capture, headers only unless asked."""
    piped, suffix = output == Path("-"), output.suffix.lower()
    if not piped and suffix not in (".pcap", ".pcapng"):
        raise typer.BadParameter("the name must end in .pcap or .pcapng", param_hint="--output")
    if piped and sys.stdout.isatty():
        raise typer.BadParameter("standard output is a terminal", param_hint="--output")

    from vedette.capture import Captures
    from vedette.capture.excerpt import Excerpt
    from vedette.cli.reading import exit_if_damaged, reading
    from vedette.detect.membership import belonging
    from vedette.files import check_output, whole_file
    from vedette.records.wording import counted

    files, id = Captures(captures).files, id.strip().lower()
    if not piped:
        check_output(output, force=force, inputs=files)
    incident = _choose(_stored(id, state, config) if state else _scanned(files, model, config), id)

    folder = None if piped else output.parent
    with closing(Excerpt(partial(belonging, incident), folder, whole=payloads)) as excerpt:
        reader = Captures(files, onlooker=excerpt.add)
        with reading(reader) as batches:
            for _ in batches:
                pass
        if not len(excerpt):
            raise VedetteError(f"the captures hold no packet of incident {_describe(incident)}")
        with ExitStack() as stack:
            file = sys.stdout.buffer
            if not piped:
                file = stack.enter_context(stack.enter_context(whole_file(output)).open("wb"))
            written = excerpt.write(file, pcapng=suffix == ".pcapng", limit=limit)
            file.flush()
        share = f"the first {written:,} of " * (written < len(excerpt))
        print(
            f"Wrote {share}{counted(len(excerpt), 'packet')} to "
            f"{'standard output' if piped else output}, {'whole' if payloads else 'headers only'}: "
            f"incident {_describe(incident)}.",
            file=sys.stderr,
        )
    exit_if_damaged(reader.tally)


def _scanned(files: list[Path], model: Path | None, config: Path | None) -> list["Incident"]:
    from vedette.capture import Captures
    from vedette.cli.reading import reading
    from vedette.config import load_settings
    from vedette.detect.model import load_model
    from vedette.sensor.pipeline import Pipeline
    from vedette.sensor.scan import run_scan

    reader, settings = Captures(files), load_settings(config)
    if reader.progress[1] is None:
        raise VedetteError(
            "a pipe cannot be read twice, to find the incident and then to copy it; "
            "save it to a file, or name a stored incident with --state"
        )
    chosen = load_model(model or settings.detection.model)
    with reading(reader, warn=False) as batches:
        pipeline = Pipeline(chosen, settings.detection, updates=False)
        return run_scan(reader, batches, pipeline, settings).incidents


def _stored(id: str, state: Path, config: Path | None) -> list["Incident"]:
    from vedette.cli.state import opened
    from vedette.knowledge.incidents import Query, find_incidents

    with opened(state, config) as (_, _, database), database.transaction() as connection:
        found = find_incidents(connection, Query(id=id or None), limit=_MOST_LISTED + 1)
    return list({stored.incident.id: stored.incident for stored in found}.values())


def _choose(incidents: list["Incident"], id: str) -> "Incident":
    matching = [incident for incident in incidents if incident.id.startswith(id)]
    if len(matching) == 1:
        return matching[0]
    problem = "there are several incidents" if matching else f"there is no incident {id}".strip()
    if not (choices := matching or incidents):
        raise VedetteError(problem)
    lines = [*map(_describe, choices[:_MOST_LISTED]), *["..."] * (len(choices) > _MOST_LISTED)]
    raise VedetteError("\n  ".join([f"{problem}; choose one with --incident:", *lines]))


def _describe(incident: "Incident") -> str:
    from vedette.records.taxonomy import SUBTYPES
    from vedette.records.wording import span_text

    count = incident.target_count
    targets = incident.targets[0] if count == 1 else f"{count:,} hosts"
    when = span_text(incident.start, incident.end)
    return f"{incident.id}, {SUBTYPES[incident.subtype].title}, to {targets}, {when}"
