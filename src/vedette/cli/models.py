"""Printing model versions, what `vedette learn` did, and the feature graph."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING

from vedette.cli.printing import print_json, print_views
from vedette.knowledge.database import Database
from vedette.knowledge.graph import Edge
from vedette.knowledge.schema import Origin
from vedette.knowledge.versions import Version, find_versions
from vedette.outputs.listings import grid
from vedette.records.wording import time_text

if TYPE_CHECKING:
    from vedette.learn.loop.session import Outcome

_FEATURES_SHOWN = 6


def print_outcome(outcome: "Outcome", *, in_json: bool) -> None:
    version = outcome.version
    if in_json:
        print_json(asdict(outcome) | {"accuracy": version and version.scores.get("accuracy")})
        return
    for key, reason in sorted(outcome.set_aside.items()):
        print(f"Verdict {key} is set aside: {reason}.")
    for family, features in outcome.selected.items():
        print(f"Selected for {family}: {', '.join(features)}.")
    if version is None:
        print(outcome.remark)
        return
    scores = version.scores
    print(
        f"On the reference set, version {version.number} finds {scores['found']:,} of "
        f"{scores['attacks']:,} attacks (version 0: {scores['found_before']:,}) and alerts on "
        f"{scores['alerting']:,} of {scores['harmless']:,} harmless recordings "
        f"(version 0: {scores['alerting_before']:,})."
    )
    if version.objection:
        print(f"Version {version.number} is kept but not promoted: {version.objection}.")
    else:
        print(f"Version {version.number} is promoted: {version.summary}.")


def list_versions(database: Database, origin: Origin, *, in_json: bool) -> None:
    with database.transaction() as connection:
        versions = [version for _, version in find_versions(connection, origin)]
    if in_json:
        print_json(versions)
        return
    first = "" if any(version.active for version in versions) else "in use"
    rows = [*map(_row, versions), ("0", first, "", "", "", "", "the model that they descend from")]
    print_views(grid(rows, "Version", "State", "Made (UTC)", "By", "Found", "Alerting", "Learned"))


def _row(version: Version) -> tuple[str, ...]:
    scores = version.scores
    shares = (
        f"{scores[part]}/{scores[whole]}" if {part, whole} <= scores.keys() else ""
        for part, whole in (("found", "attacks"), ("alerting", "harmless"))
    )
    state = "in use" if version.active else "failed" if version.objection else ""
    told = "; ".join(filter(None, (version.summary, version.objection)))
    return str(version.number), state, time_text(version.stored), version.actor, *shares, told


def print_graph(edges: Sequence[Edge], *, in_json: bool) -> None:
    if in_json:
        print_json([edge._asdict() for edge in edges])
        return
    rows = [
        (*names, ", ".join(f"{e.feature} {e.weight:.2f}" for e in list(own)[:_FEATURES_SHOWN]))
        for names, own in groupby(edges, lambda edge: edge[:2])
    ]
    print_views(grid(rows, "Family", "Subtype", "Strongest features, with their distance"))
