"""`vedette simulate`: labelled traffic, written to files only."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from vedette.cli import options

app = typer.Typer()


def _list(wanted: bool) -> None:
    if wanted:
        from vedette.records.taxonomy import SUBTYPES
        from vedette.simulate.scenarios import ATTACKS, BENIGN

        print(f"{'office':24}half an hour of a small network under several attacks")
        for name in ATTACKS:
            print(f"{name:24}{SUBTYPES[name].family}: {SUBTYPES[name].title}")
        for name in BENIGN:
            print(f"{name:24}benign")
        raise typer.Exit


@app.command()
def simulate(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="See --list.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT.pcap", help="Its labels go beside it, in OUT.labels.csv."
        ),
    ],
    seed: Annotated[int, typer.Option(min=0, help="Each seed gives another network and tool.")] = 0,
    ipv6: Annotated[bool, typer.Option("--ipv6", help="Use IPv6 addresses.")] = False,
    rough: Annotated[
        bool,
        typer.Option(
            "--rough", help="As in training: maybe lossy, one-way, cut short or with background."
        ),
    ] = False,
    force: options.Force = False,
    _: Annotated[
        bool, typer.Option("--list", callback=_list, is_eager=True, help="Name the scenarios.")
    ] = False,
) -> None:
    """Write a labelled capture of an attack or of harmless traffic. Nothing is sent."""
    from vedette.files import check_output, whole_file
    from vedette.records.wording import counted
    from vedette.simulate import office, scenarios
    from vedette.simulate.labelling import labels_text
    from vedette.simulate.pcap import write_pcap

    if rough and scenario == "office":
        raise typer.BadParameter("the office is always recorded whole", param_hint="--rough")
    check_output(output, force=force)
    labels = output.with_name(f"{output.stem}.labels.csv")
    check_output(labels, force=force)
    if scenario == "office":
        recording = office.office(seed)
    else:
        recording = scenarios.simulate(scenario, seed, clean=not rough)
    recording = recording.as_ipv6() if ipv6 else recording
    with whole_file(output) as capture, whole_file(labels) as table:
        write_pcap(recording.packets, capture)
        table.write_text(labels_text(recording))
    written = counted(len(recording.packets), "packet")
    print(f"Wrote {written} to {output}, and their labels to {labels}.", file=sys.stderr)
