"""From version 0 and a site's lessons to a candidate model, with its assessment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from vedette.config.learning import Tuning
from vedette.detect.chain import BENIGN, alert_rows, judge
from vedette.detect.model import VERDICTS, Model, graph_scorer
from vedette.features.behaviour.catalogue import COLUMNS, Matrix
from vedette.knowledge.lessons import Lesson
from vedette.learn import progress
from vedette.learn.loop.caution import Belief, Judged, Resemblance, Ruler, weigh
from vedette.learn.loop.promotion import Assessment, assess
from vedette.learn.loop.traffic import Traffic
from vedette.learn.loop.verdict_policy import train_verdicts
from vedette.records.verdicts import Ruling

MOST_FALSE = 400  # the latest; each costs the sensor a little for every alerting window
_ATTEMPTS = 4


@dataclass(frozen=True)
class Candidate:
    model: Model
    assessment: Assessment
    graph: bytes = b""  # of its verdict policy, if it has one
    learned: list[int] = field(default_factory=list)  # the keys of the false verdicts behind that
    set_aside: dict[int, str] = field(default_factory=dict)
    diagnostics: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Teacher:
    base: Model
    rehearsal: Traffic
    reference: Traffic
    tolerated_loss: float
    tuning: Tuning = field(default_factory=Tuning)
    seed: int = 0

    def teach(self, lessons: Sequence[Lesson], detectors: Model | None = None) -> Candidate:
        """Put a verdict policy on top of `detectors`, which are version 0's unless given.

        If it loses reference attacks, the verdicts near those reach half as far and it is tried
        again. In the end they are set aside, so that a wrong verdict cannot hold up the rest.
        """
        model = detectors or self.base
        judged = [Judged(lesson.verdict, _alerts(model, lesson.features)) for lesson in lessons]
        judged = [one for one in judged if len(one.alerts)]
        false = [one for one in judged if one.verdict.ruling is Ruling.FALSE]
        confirmed = [one for one in judged if one.verdict.ruling is not Ruling.FALSE]
        set_aside = {one.verdict.key: "it is too old" for one in false[:-MOST_FALSE]}
        beliefs: list[Belief] = []
        if false:
            progress.begin("Learning from false verdicts")
            features, hostile = self.rehearsal.examples.features, self.rehearsal.families >= 0
            verdicts = judge(model, features[hostile])
            attacks = alert_rows(features[hostile], verdicts, COLUMNS)
            recordings = self.rehearsal.recordings[hostile][verdicts.families != BENIGN]
            each = np.split(attacks, np.flatnonzero(np.diff(recordings)) + 1)
            ruler = Ruler(torch.tensor(features), each)
            beliefs, doubts = weigh(false[-MOST_FALSE:], confirmed, each, ruler)
            set_aside |= doubts
        for attempt in range(1, _ATTEMPTS + 1):
            if not beliefs:
                break
            graph, found = train_verdicts(
                beliefs, confirmed, attacks, ruler, self.tuning, self.seed
            )
            taught = _with_policy(model, graph)
            assessment = assess(self.base, taught, self.reference, lessons, self.tolerated_loss)
            lost = _alerts(model, self.reference.examples.features[assessment.lost])
            culprits = {_key(one) for one in beliefs if _reaches(one, ruler, lost)}
            if not assessment.objection or not culprits or attempt == _ATTEMPTS:
                learned = list(map(_key, beliefs))
                return Candidate(taught, assessment, graph, learned, set_aside, found)
            if attempt < _ATTEMPTS - 1:
                beliefs = [
                    replace(one, reach=one.reach / 2) if _key(one) in culprits else one
                    for one in beliefs
                ]
            else:
                set_aside |= dict.fromkeys(culprits, "it would hide an attack of the reference set")
                beliefs = [belief for belief in beliefs if _key(belief) not in culprits]
        assessment = assess(self.base, model, self.reference, lessons, self.tolerated_loss)
        return Candidate(model, assessment, set_aside=set_aside)


def _alerts(model: Model, features: Matrix) -> Matrix:
    return alert_rows(features, judge(model, features), COLUMNS)


def _key(belief: Belief) -> int:
    return belief.judged.verdict.key


def _reaches(belief: Belief, ruler: Ruler, alerts: Matrix) -> bool:
    return bool((Resemblance(ruler, [belief])(torch.tensor(alerts)) < 1).any())


def _with_policy(model: Model, graph: bytes) -> Model:
    manifest = model.manifest.model_copy(update={"verdict_columns": COLUMNS})
    scorers = {**model.scorers, VERDICTS: graph_scorer(graph, "the new verdict policy")}
    return replace(model, manifest=manifest, scorers=scorers)
