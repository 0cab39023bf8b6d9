"""`train` and `evaluate` on captures, where the model judges packets and not a table's rows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette.cli import workbench
from vedette.cli.extras import needs_extra
from vedette.errors import VedetteError
from vedette.records.wording import counted, printable

if TYPE_CHECKING:
    from vedette.detect.model import Model
    from vedette.learn.captures.examples import Examples
    from vedette.learn.captures.study import Attack, Scores

Labels = Annotated[
    Path | None,
    typer.Option(
        "--labels",
        metavar="FILE",
        help="DATA are captures, and this CSV file lists their attacks. The rest is benign.",
    ),
]
AllBenign = Annotated[bool, typer.Option("--benign", help="DATA are captures with no attack.")]
_MOST_LISTED = 10
_SHARED = {"data", "labels", "all_benign", "force"}


def refuse_table_options(context: typer.Context, allowed: set[str]) -> None:
    if context.params["labels"] and context.params["all_benign"]:
        raise typer.BadParameter("give either --labels or --benign")
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if source and source.name == "COMMANDLINE" and option.name not in allowed | _SHARED:
            raise typer.BadParameter(f"{option.opts[0]} is for tables, not captures")


def train(
    data: list[Path], labels: Path | None, base: Path | None, output: Path, seed: int, force: bool
) -> None:
    from vedette.detect.folder import check_folder
    from vedette.detect.model import load_model

    check_folder(output, force=force)
    with needs_extra("train"):
        from vedette.learn.captures import folders, site
    model = load_model(base)
    known = model.manifest
    if known.verdict_columns:
        raise VedetteError(
            f"{base} has learned from verdicts, which training on captures would lose: build on "
            "the model that it began from, and then run `vedette learn` again"
        )
    before, examples = _study(model, data, labels, seed)
    workbench.tell(["Before training:", *_lines(before)])
    # A mistyped label would leave a real attack unlabelled, to be learned as harmless.
    if absent := [attack for attack in before.attacks if not attack.packets]:
        raise VedetteError(
            f"no packet fits the label {_parties(absent[0])}: check its addresses, and that its "
            "times are in UTC"
        )
    if turned := [attack for attack in before.attacks if attack.backwards]:
        raise VedetteError(
            f"the label {_parties(turned[0])} fits an attack in the other direction: are its "
            "attackers and targets swapped?"
        )
    with workbench.showing_progress("Starting"):
        ensemble = site.adapted(folders.load(model, base), examples, seed)
        sources = known.sources | {f"local {len(known.sources) + 1}": "the user's own captures"}
        folders.save(
            ensemble, output, force=force, seed=seed, simulated=known.simulated, sources=sources
        )
    workbench.tell([f"Saved the model in {output}. Use it with: vedette scan --model {output}"])


def evaluate(folder: Path, data: list[Path], labels: Path | None, as_json: bool) -> None:
    from vedette.detect.model import load_model

    ships = str(folder) == "default" and not folder.exists()
    scores, _ = _study(load_model(None if ships else folder), data, labels, 0)
    if as_json:
        print(scores.model_dump_json(indent=1))
    else:
        print("\n".join(map(printable, _lines(scores))))


def _study(
    model: "Model", data: list[Path], labels: Path | None, seed: int
) -> "tuple[Scores, Examples]":
    from vedette.capture import Captures
    from vedette.cli.reading import exit_if_damaged, reading
    from vedette.learn.captures.labels import read_labels
    from vedette.learn.captures.study import study

    attacks, reader = read_labels(labels) if labels else [], Captures(data)
    with reading(reader) as batches:
        result = study(model, batches, attacks, seed)
    exit_if_damaged(reader.tally)
    return result


def _parties(attack: "Attack") -> str:
    ends = (" ".join(hosts[:3]) or "anyone" for hosts in (attack.attackers, attack.targets))
    return f"{attack.label} from {' to '.join(ends)}"


def _lines(scores: "Scores") -> list[str]:
    lines = []
    if attacks := scores.attacks:
        found, named = sum(one.found for one in attacks), sum(one.named for one in attacks)
        lines.append(f"Of {counted(len(attacks), 'attack')}, {found} found and {named} named.")
        for attack in [one for one in attacks if not one.named][:_MOST_LISTED]:
            fate = f"taken for {attack.verdict}" if attack.found else "missed"
            lines.append(f"  {_parties(attack)}: {fate}")
    false = counted(len(scores.false_alerts), "false alert")
    lines.append(f"{false} in {counted(scores.flows, 'flow')}.")
    lines += [f"  {evidence}" for evidence in scores.false_alerts[:_MOST_LISTED]]
    lines.append(
        f"Over {scores.hostile_windows:,} hostile and {scores.benign_windows:,} benign windows: "
        f"accuracy {scores.accuracy:.2%}, F1 {scores.f1:.2%}, "
        f"false alarms {scores.false_alarm_rate:.2%}."
    )
    return lines
