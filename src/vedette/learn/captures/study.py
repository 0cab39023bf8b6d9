"""Scoring a model on a user's labelled captures. It needs no training library."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from vedette.config.detection import DetectionSettings
from vedette.detect.chain import BENIGN, judge
from vedette.detect.model import Model
from vedette.features.behaviour.tables import Snapshots
from vedette.features.behaviour.tracker import Tracker
from vedette.learn.captures.examples import IGNORED, Examples, labelled_examples
from vedette.learn.captures.scoring import concerns, outcome
from vedette.records.addresses import Network
from vedette.records.incidents import Incident
from vedette.records.labels import Label, truth_of
from vedette.records.packets import Table
from vedette.records.recordings import family_of
from vedette.sensor.pipeline import Pipeline

_MOST_ROWS = 20_000


class Attack(BaseModel):
    """What became of one label."""

    label: str
    attackers: list[str]
    targets: list[str]
    packets: int  # that fit the label
    backwards: bool  # its only incidents run from its targets to its attackers
    found: bool
    named: bool
    verdict: str
    seconds_to_alert: float | None


class Scores(BaseModel):
    """The three rates are over judged windows, for attack against benign."""

    accuracy: float
    f1: float
    false_alarm_rate: float
    hostile_windows: int
    benign_windows: int
    attacks: list[Attack]
    false_alerts: list[str]
    flows: int


def study(
    model: Model, batches: Iterable[Table], labels: Sequence[Label], seed: int = 0
) -> tuple[Scores, Examples]:
    """One pass over some captures: the model's scores, and a bounded sample of their windows."""
    settings = DetectionSettings()
    pipeline, tracker = Pipeline(model, settings, updates=False), Tracker(settings)
    incidents: list[Incident] = []

    attacks = {label: 0 for label in labels if label.truth != "benign"}  # and their packets

    def snapshots_due() -> Iterator[Snapshots]:
        for batch in batches:
            for label in attacks:
                attacks[label] += int(np.count_nonzero(truth_of(batch, [label])))
            incidents.extend(event.incident for event in pipeline.feed(batch).events)
            yield from tracker.feed(batch)
        incidents.extend(event.incident for event in pipeline.finish().events)
        yield from tracker.flush()

    rng = np.random.default_rng(seed)
    counts: Counter[tuple[bool, bool]] = Counter()
    kept, rows = [], 0
    for snapshots in snapshots_due():
        examples = labelled_examples(snapshots, labels)
        examples = examples[examples.targets[:, -1] != IGNORED]
        hostile, flagged = examples.truth > 0, judge(model, examples.features).families != BENIGN
        counts.update(zip(hostile.tolist(), flagged.tolist(), strict=True))
        # What the model got wrong is what there is to learn, so the draw favours it.
        kept.append((examples, rng.random(len(examples)) - (flagged != hostile)))
        rows += len(examples)
        if rows > 2 * _MOST_ROWS:
            kept, rows = [_first(kept)], _MOST_ROWS
    return _scores(counts, incidents, attacks, pipeline.coverage.connections), _first(kept)[0]


def _scores(
    counts: Counter[tuple[bool, bool]],
    incidents: Sequence[Incident],
    attacks: Mapping[Label, int],
    flows: int,
) -> Scores:
    caught, missed = counts[True, True], counts[True, False]
    alarms, passed = counts[False, True], counts[False, False]
    false = (one for one in incidents if not any(concerns(one, label) for label in attacks))
    return Scores(
        accuracy=1 - (missed + alarms) / max(counts.total(), 1),
        f1=2 * caught / max(2 * caught + missed + alarms, 1),
        false_alarm_rate=alarms / max(alarms + passed, 1),
        hostile_windows=caught + missed,
        benign_windows=alarms + passed,
        attacks=[_attack(label, packets, incidents) for label, packets in attacks.items()],
        false_alerts=[incident.evidence for incident in false],
        flows=flows,
    )


def _first(parts: Sequence[tuple[Examples, Table]]) -> tuple[Examples, Table]:
    """The rows with the lowest lots, of which hostile ones get up to half."""
    examples = Examples.joined(rows for rows, _ in parts)
    lots = np.concatenate([np.empty(0), *(lots for _, lots in parts)])
    order = np.argsort(lots, kind="stable")
    hostile = examples.truth[order] > 0
    rank = np.where(hostile, np.cumsum(hostile), np.cumsum(~hostile))
    kept = np.sort(order[np.argsort(rank, kind="stable")[:_MOST_ROWS]])
    return examples[kept], lots[kept]


def _attack(label: Label, packets: int, incidents: Sequence[Incident]) -> Attack:
    result = outcome(incidents, label, [family_of(label.truth)], label.start)
    turned = replace(label, attackers=label.targets, targets=label.attackers)
    return Attack(
        label=label.truth,
        attackers=_texts(label.attackers),
        targets=_texts(label.targets),
        packets=packets,
        backwards=not result.found and any(concerns(one, turned) for one in incidents),
        found=result.found,
        named=result.named,
        verdict=result.verdict,
        seconds_to_alert=result.delay,
    )


def _texts(networks: Sequence[Network]) -> list[str]:
    return [str(one if one.num_addresses > 1 else one.network_address) for one in networks[:10]]
