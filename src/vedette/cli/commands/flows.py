"""`vedette flows`: captures to a table of flows."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette.cli import options

if TYPE_CHECKING:
    from vedette.capture import Tally
    from vedette.features.flows.meter import Meter
    from vedette.learn.flow_labels import FlowLabeller

app = typer.Typer()


@app.command()
def flows(
    captures: options.Captures,
    output: options.TableOutput,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Add a Label column from this list of attacks, for `vedette train`.",
        ),
    ] = None,
    config: options.Config = None,
    force: options.Force = False,
) -> None:
    """Write each flow's CICFlowMeter columns and Community ID to a table."""
    piped, suffix = output == Path("-"), output.suffix.lower()
    if not piped and suffix not in (".parquet", ".csv"):
        raise typer.BadParameter("the name must end in .parquet or .csv", param_hint="--output")

    from vedette.capture import Captures
    from vedette.cli.reading import exit_if_damaged, reading
    from vedette.config import load_settings
    from vedette.features.flows.meter import Meter, flow_frames
    from vedette.features.flows.writers import write_csv, write_parquet
    from vedette.files import check_output, whole_file

    meter = Meter(load_settings(config).flows)
    reader, labeller = Captures(captures), _labeller(labels) if labels else None
    with ExitStack() as stack:
        file = sys.stdout.buffer
        if not piped:
            check_output(output, force=force, inputs=[*reader.files, *filter(None, [labels])])
            file = stack.enter_context(stack.enter_context(whole_file(output)).open("wb"))
        frames = flow_frames(reader, stack.enter_context(reading(reader)), meter)
        if labeller:
            frames = map(labeller.labelled, frames)
        if suffix == ".parquet":
            write_parquet(frames, file, meter.settings)
        else:
            write_csv(frames, file)
    print(_summary(meter, reader.tally, "standard output" if piped else output), file=sys.stderr)
    if labeller:
        print(*labeller.summary(), sep="\n", file=sys.stderr)
    exit_if_damaged(reader.tally)


def _labeller(path: Path) -> "FlowLabeller":
    from vedette.learn.captures.labels import read_labels
    from vedette.learn.flow_labels import FlowLabeller

    return FlowLabeller(read_labels(path))


def _summary(meter: "Meter", tally: "Tally", output: object) -> str:
    lines = [f"Wrote {meter.flows:,} flows of {tally.decoded:,} packets to {output}."]
    if tally.packets > tally.decoded:
        lines.append(f"Packets in no flow: {tally.describe_undecoded()}.")
    if meter.closed_early:
        lines.append(
            f"{meter.closed_early:,} flows are marked Closed Early, because "
            f"{meter.settings.max_flows:,} were open at once (the setting flows.max_flows)."
        )
    return "\n".join(lines)
