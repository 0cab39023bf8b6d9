"""Scoring a model on a user's labelled captures. It needs no training library."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from vedette.config.detection import DetectionSettings
from vedette.detect.chain import BENIGN, Verdicts
from vedette.detect.model import Model
from vedette.features.behaviour.catalogue import Matrix
from vedette.features.behaviour.tables import Snapshots
from vedette.learn.captures.examples import IGNORED, Examples, labelled_examples
from vedette.learn.captures.scoring import concerns, outcome
from vedette.records.addresses import Network
from vedette.records.incidents import Incident
from vedette.records.labels import Label, truth_of
from vedette.records.packets import Table
from vedette.records.recordings import family_of
from vedette.sensor.pipeline import Pipeline
from vedette.sensor.scan import findings_in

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
    attacks = {label: 0 for label in labels if label.truth != "benign"}  # and their packets

    def counted() -> Iterator[Table]:
        for batch in batches:
            for label in attacks:
                attacks[label] += int(np.count_nonzero(truth_of(batch, [label])))
            yield batch

    windows = _Windows(labels, seed)
    pipeline = Pipeline(model, DetectionSettings(), updates=False, observer=windows.take)
    every = findings_in(counted(), pipeline)
    incidents = [event.incident for findings in every for event in findings.events]
    scores = _scores(windows.counts, incidents, labels, attacks, pipeline.coverage.connections)
    return scores, _first(windows.kept)[0]


class _Windows:
    """Counts windows by truth and verdict, and keeps a bounded draw of them."""

    def __init__(self, labels: Sequence[Label], seed: int) -> None:
        self._labels, self._rng, self._rows = labels, np.random.default_rng(seed), 0
        self.counts: Counter[tuple[bool, bool]] = Counter()
        self.kept: list[tuple[Examples, Table]] = []

    def take(self, snapshots: Snapshots, features: Matrix, verdicts: Verdicts) -> None:
        examples = labelled_examples(snapshots, features, self._labels)
        clear = examples.targets[:, -1] != IGNORED
        examples, flagged = examples[clear], verdicts.families[clear] != BENIGN
        hostile = examples.truth > 0
        self.counts.update(zip(hostile.tolist(), flagged.tolist(), strict=True))
        # What the model got wrong is what there is to learn, so the draw favours it.
        self.kept.append((examples, self._rng.random(len(examples)) - (flagged != hostile)))
        self._rows += len(examples)
        if self._rows > 2 * _MOST_ROWS:
            self.kept, self._rows = [_first(self.kept)], _MOST_ROWS


def _scores(
    counts: Counter[tuple[bool, bool]],
    incidents: Sequence[Incident],
    labels: Sequence[Label],
    attacks: Mapping[Label, int],
    flows: int,
) -> Scores:
    caught, missed = counts[True, True], counts[True, False]
    alarms, passed = counts[False, True], counts[False, False]
    answers = [(one, _answered_by(one, labels)) for one in incidents]
    return Scores(
        accuracy=1 - (missed + alarms) / max(counts.total(), 1),
        f1=2 * caught / max(2 * caught + missed + alarms, 1),
        false_alarm_rate=alarms / max(alarms + passed, 1),
        hostile_windows=caught + missed,
        benign_windows=alarms + passed,
        attacks=[_attack(label, packets, answers) for label, packets in attacks.items()],
        false_alerts=[incident.evidence for incident, answered in answers if not answered],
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


def _answered_by(incident: Incident, labels: Sequence[Label]) -> list[Label]:
    """The attacks that it is about: only those of its own family, if there are any."""
    chief = replace(incident, attackers=incident.attackers[:1], targets=incident.targets[:1])
    about: list[Label] = []
    for label in labels:
        if label.truth == "benign":  # an exception to the rows before it
            about = [] if concerns(chief, label) and _is_within(incident, label) else about
        elif concerns(incident, label):
            about.append(label)
    return [label for label in about if family_of(label.truth) is incident.family] or about


def _is_within(incident: Incident, label: Label) -> bool:
    start, end = incident.start, incident.end
    return (label.start or start) <= start and end <= (label.end or end)


def _attack(label: Label, packets: int, answers: Sequence[tuple[Incident, list[Label]]]) -> Attack:
    own = [incident for incident, answered in answers if label in answered]
    result = outcome(own, label, [family_of(label.truth)], label.start)
    turned = replace(label, attackers=label.targets, targets=label.attackers)
    return Attack(
        label=label.truth,
        attackers=_texts(label.attackers),
        targets=_texts(label.targets),
        packets=packets,
        backwards=not result.found and any(concerns(one, turned) for one, _ in answers),
        found=result.found,
        named=result.named,
        verdict=result.verdict,
        seconds_to_alert=result.delay,
    )


def _texts(networks: Sequence[Network]) -> list[str]:
    return [str(one if one.num_addresses > 1 else one.network_address) for one in networks[:10]]
