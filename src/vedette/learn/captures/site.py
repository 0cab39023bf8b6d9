"""A user's own network: training on its labelled captures, and scoring a model on them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from pydantic import BaseModel

from vedette.config.detection import DetectionSettings
from vedette.detect.chain import BENIGN, judge
from vedette.detect.model import Model
from vedette.errors import VedetteError
from vedette.features.behaviour.tracker import Tracker
from vedette.learn.captures import boosting, simulation
from vedette.learn.captures.boosting import Ensemble
from vedette.learn.captures.examples import IGNORED, Examples, labelled_examples
from vedette.learn.captures.recipe import Progress
from vedette.learn.captures.scoring import concerns, outcome
from vedette.records.incidents import Incident
from vedette.records.labels import Label
from vedette.records.packets import Table
from vedette.records.recordings import family_of
from vedette.sensor.pipeline import Pipeline

_MOST_ROWS = 20_000
_REHEARSAL_SIZE = 10
_WEIGHT = 30  # a user's captures count for as much as this many simulated recordings


class Attack(BaseModel):
    """What became of one label."""

    label: str
    attackers: list[str]
    targets: list[str]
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


@dataclass
class Study:
    """One pass over some captures: a model's verdicts, and a bounded sample of their windows."""

    model: Model
    labels: Sequence[Label]
    settings: DetectionSettings
    seed: int = 0

    def read(self, batches: Iterable[Table]) -> tuple[Scores, Examples]:
        pipeline = Pipeline(self.model, self.settings, updates=False)
        incidents: list[Incident] = []

        def scanned() -> Iterator[Table]:
            for batch in batches:
                incidents.extend(event.incident for event in pipeline.feed(batch).events)
                yield batch
            incidents.extend(event.incident for event in pipeline.finish().events)

        tracker, rng = Tracker(self.settings), np.random.default_rng(self.seed)
        due = chain(chain.from_iterable(map(tracker.feed, scanned())), tracker.flush())
        counts: Counter[tuple[bool, bool]] = Counter()
        kept, rows = [], 0
        for snapshots in due:
            examples = labelled_examples(snapshots, self.labels)
            examples = examples[examples.targets[:, -1] != IGNORED]
            flagged = judge(self.model, examples.features).families != BENIGN
            counts.update(zip((examples.truth > 0).tolist(), flagged.tolist(), strict=True))
            # What the model got wrong is what there is to learn, so thinning favours it.
            kept.append((examples, rng.random(len(examples)) - (flagged != (examples.truth > 0))))
            rows += len(examples)
            if rows > 2 * _MOST_ROWS:
                kept, rows = [_first(kept)], _MOST_ROWS
        return self._scores(counts, incidents, pipeline.coverage.connections), _first(kept)[0]

    def _scores(
        self, counts: Counter[tuple[bool, bool]], incidents: Sequence[Incident], flows: int
    ) -> Scores:
        caught, missed = counts[True, True], counts[True, False]
        alarms, passed = counts[False, True], counts[False, False]
        attacks = [label for label in self.labels if label.truth != "benign"]
        false = (one for one in incidents if not any(concerns(one, label) for label in attacks))
        return Scores(
            accuracy=1 - (missed + alarms) / max(counts.total(), 1),
            f1=2 * caught / max(2 * caught + missed + alarms, 1),
            false_alarm_rate=alarms / max(alarms + passed, 1),
            hostile_windows=caught + missed,
            benign_windows=alarms + passed,
            attacks=[_attack(label, incidents) for label in attacks],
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


def _attack(label: Label, incidents: Sequence[Incident]) -> Attack:
    result = outcome(incidents, label, [family_of(label.truth)], label.start)
    return Attack(
        label=label.truth,
        attackers=list(map(str, label.attackers[:10])),
        targets=list(map(str, label.targets[:10])),
        found=result.found,
        named=result.named,
        verdict=result.verdict,
        seconds_to_alert=result.delay,
    )


def adapted(ensemble: Ensemble, examples: Examples, seed: int, progress: Progress) -> Ensemble:
    """Add trees for the user's traffic, while simulated attacks keep the old knowledge in place."""
    if not len(examples):
        raise VedetteError(
            "nothing in these captures is busy or regular enough to be judged, so there is "
            "nothing to learn from them: the default model raises no alert on such traffic"
        )
    rehearsal = simulation.simulated_examples(simulation.plan(_REHEARSAL_SIZE), progress)
    progress("adapting the model")
    weight = min(_WEIGHT * len(examples) ** -0.5, 3)
    return boosting.adapt(ensemble, examples.weighted(weight), rehearsal, seed)
