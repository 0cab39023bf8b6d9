"""Scoring a model on labelled rows, under a protocol that is always named."""

from enum import StrEnum
from typing import Any

import polars as pl
from pydantic import BaseModel

from vedette.learn import progress
from vedette.learn.choices import Split
from vedette.learn.encoding import row_hashes
from vedette.learn.metrics import Detection, Interval, Naming, score_detection, score_naming, wilson
from vedette.learn.model import TableModel
from vedette.learn.tables import BENIGN, Table, listed
from vedette.learn.tables.labels import ATTACK
from vedette.learn.tables.layouts import is_official_split
from vedette.records.wording import counted


class Protocol(StrEnum):
    OFFICIAL = "official"
    RANDOM = "random"
    BY_TIME = "by-time"
    CROSS = "cross-data-set"
    SEPARATE = "separate-files"
    TRAINING = "training-rows"


MEANINGS = {
    Protocol.OFFICIAL: "the publisher's training and test files",
    Protocol.RANDOM: "30% of the table, held back at random with their duplicates",
    Protocol.BY_TIME: "the latest 30% of the table",
    Protocol.CROSS: "trained on one data set and tested on another",
    Protocol.SEPARATE: "rows that training never saw, split by the user",
    Protocol.TRAINING: "the rows that the model learnt from, which says nothing of new traffic",
}


class Caught(BaseModel):
    """How much of one attack type raised the alarm, under whatever name."""

    subtype: str
    rows: int
    recall: float
    interval: Interval
    trained_on: bool


class Evaluation(Detection):
    """The figures of attack against benign, and then those of naming, where both sides name."""

    format: int = 1
    protocol: Protocol
    trained_on: list[str]
    tested_on: list[str]
    notes: list[str]
    caught: list[Caught]
    unseen_recall: float | None  # over the rows of the attack types that training lacked
    families: Naming | None = None  # end to end, benign included
    subtypes: Naming | None = None
    attack_families: Naming | None = None  # the namer alone, on every true attack
    attack_subtypes: Naming | None = None


def evaluate(model: TableModel, table: Table) -> Evaluation:
    progress.begin("Scoring")
    table, protocol, notes = _under_protocol(model, table.labelled())
    manifest, attack = model.manifest, table.attack
    scores, named = model.judge(table, also_name=attack)
    alarm = model.alarms(scores)

    rows = pl.DataFrame({"truth": table.subtypes, "named": named, "alarm": alarm})
    by_type = rows.filter(attack).group_by("truth").agg(pl.len(), pl.col("alarm").sum())
    caught = [
        Caught(
            subtype=name,
            rows=count,
            recall=hits / count,
            interval=wilson(hits, count),
            trained_on=name in manifest.subtypes or ATTACK in (name, *manifest.subtypes),
        )
        for name, count, hits in by_type.sort("len", "truth", descending=[True, False]).iter_rows()
    ]
    unseen = table.subtypes.is_in([one.subtype for one in caught if not one.trained_on]).to_numpy()
    naming: dict[str, Any] = {}
    if all(set(names) - {BENIGN, ATTACK} for names in (table.families, manifest.subtypes)):
        rows = rows.with_columns(said=pl.when("alarm").then("named").otherwise(pl.lit(BENIGN)))
        levels = {"subtypes": rows}
        levels["families"] = rows.select(
            pl.col("truth").replace(table.families),
            pl.col("named", "said").replace(manifest.families),
        )
        for level, names in levels.items():
            naming[level] = score_naming(names["truth"], names["said"])
            names = names.filter(attack)
            naming[f"attack_{level}"] = score_naming(names["truth"], names["named"])
    return Evaluation(
        **dict(score_detection(attack, alarm)),
        protocol=protocol,
        trained_on=manifest.sources,
        tested_on=table.sources,
        notes=notes,
        caught=caught,
        unseen_recall=alarm[unseen].mean() if unseen.any() else None,
        **naming,
    )


def _under_protocol(model: TableModel, table: Table) -> tuple[Table, Protocol, list[str]]:
    """Name the protocol, and leave out the rows that it forbids."""
    manifest, layout = model.manifest, table.layout
    notes = [note for note in table.notes if note not in manifest.notes]
    missing, differing = model.mismatch(table)
    if missing:
        notes.append(f"The table lacks {listed(missing)}, which count as missing values.")
    if differing:
        notes.append(
            f"The model's meter is {manifest.meter} and the table's is {layout.meter}, so "
            f"{len(differing)} shared columns mean something else: {listed(differing)}."
        )

    if (layout.dataset, layout.meter) != (manifest.dataset, manifest.meter):
        protocol = Protocol.CROSS
    elif manifest.split and sorted(table.sources) == sorted(manifest.sources):
        protocol = Protocol.BY_TIME if manifest.split == Split.TIME else Protocol.RANDOM
    elif not manifest.split and is_official_split(
        manifest.sources, table.sources, manifest.rows > len(table)
    ):
        protocol = Protocol.OFFICIAL
    else:
        protocol = Protocol.SEPARATE

    if not manifest.compared.keys() <= table.features.keys():
        notes.append("Without every training column, rows seen in training cannot be left out.")
        return table, protocol, notes
    hashes = row_hashes({name: table.features[name] for name in manifest.compared})
    seen = pl.Series(hashes).is_in(pl.Series(model.fingerprints).implode()).to_numpy()
    if seen.all():
        return table, Protocol.TRAINING, notes
    if (count := int(seen.sum())) and protocol == Protocol.OFFICIAL:
        notes.append(f"{count:,} test rows repeat a training row. They are kept, as published.")
    elif count:
        notes.append(f"Left out {counted(count, 'row')} that training saw.")
        table = table.take(~seen)
    return table, protocol, notes
