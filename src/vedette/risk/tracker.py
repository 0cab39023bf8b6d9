"""Risk over time: follows incidents, and gives the scores that are worth recording."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from heapq import nlargest

from vedette.records.incidents import Incident
from vedette.risk.model import RiskModel
from vedette.risk.scores import Level, Score

MAX_INCIDENTS = 4000
_HISTORY_BUDGET = 50_000  # incidents weighed, over all moments
_STEP = 0.01  # a smaller change is not news
_MAX_SCORES = 2000  # of each level


class RiskTracker:
    def __init__(self, model: RiskModel) -> None:
        self.model = model
        self.network = 0.0
        self.dismissed: frozenset[str] = frozenset()  # incidents that the operator called false
        self._incidents: dict[str, Incident] = {}
        self._recorded: dict[tuple[Level, str], Score] = {}

    def __len__(self) -> int:
        return len(self._incidents)

    def note(self, incidents: Iterable[Incident]) -> None:
        """Take in incidents' latest states. Past the cap, the mildest and oldest are forgotten."""
        for incident in incidents:
            self._incidents[incident.id] = replace(incident, samples=(), answered=())
        if len(self._incidents) > MAX_INCIDENTS:
            kept = nlargest(
                MAX_INCIDENTS * 3 // 4, self._incidents.values(), lambda i: (-i.severity, i.end)
            )
            self._incidents = {incident.id: incident for incident in kept}

    def resume(self, scores: Iterable[Score]) -> None:
        """Carry on from an earlier run's last scores, so that those that have faded fall to 0."""
        self._recorded = {(score.level, score.name): score for score in scores} | self._recorded

    def changes(self, now: int) -> list[Score]:
        """The scores that have moved since they were last given. One that has faded ends at 0."""
        oldest = now - self.model.memory
        self._incidents = {id: i for id, i in self._incidents.items() if i.end >= oldest}
        standing = [i for id, i in self._incidents.items() if id not in self.dismissed]
        picture = self.model.at(standing, now)
        self.network = picture.network.value
        levels = (picture.areas, picture.subnets, picture.hosts)
        current = {
            (score.level, score.name): score
            for scores in levels
            for score in scores[:_MAX_SCORES]
            if score.value >= _STEP / 2
        }
        network = picture.network
        if network.value < _STEP / 2:
            network = _faded(network, now)
        current[network.level, network.name] = network
        gone = self._recorded.keys() - current.keys()
        changed = [_faded(self._recorded.pop(key), now) for key in sorted(gone)]
        for key, score in current.items():
            known = self._recorded.get(key)
            if (
                not known
                or abs(known.value - score.value) >= _STEP
                or known.value > score.value == 0
            ):
                self._recorded[key] = score
                changed.append(score)
        return changed


def _faded(score: Score, now: int) -> Score:
    return replace(score, time=now, pressure=0.0, value=0.0, parts=())


def history_of(
    model: RiskModel, incidents: Sequence[Incident], start: int, end: int
) -> list[Score]:
    """The changes in risk over a finished span: at incidents' starts, and at even steps between.

    The more incidents there are, the fewer moments are looked at.
    """
    moments = min(max(_HISTORY_BUDGET // (len(incidents) + 1), 2), 200)
    waiting = sorted(incidents, key=lambda incident: incident.start)
    starts = [incident.start for incident in waiting]
    times = {start + (end - start) * step // moments for step in range(moments + 1)}
    times.update(starts[:: len(starts) // moments + 1])
    tracker, scores, noted = RiskTracker(model), [], 0
    for time in sorted(times):
        begun = bisect_right(starts, time)
        tracker.note(waiting[noted:begun])
        scores += tracker.changes(time)
        noted = begun
    return scores
