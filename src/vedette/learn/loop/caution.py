"""How far each false verdict is believed. Operators err, and a network can be made to say anything.

A verdict reaches only windows that resemble its own and that score no higher by much. What is
normal on a network recurs, so it takes verdicts on different hosts that agree: a lone one teaches
nothing. No verdict reaches so far that it would hide a known attack.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vedette.features.behaviour.catalogue import COLUMNS, Matrix
from vedette.learn.loop.networks import Scaling
from vedette.learn.loop.promotion import PLAIN
from vedette.records.taxonomy import BEACONS, DETECTED_FAMILIES
from vedette.records.verdicts import Verdict
from vedette.records.wording import counted

FAMILY, CONFIDENCE, GATE = -3, -2, -1  # the last columns of `chain.alert_rows`
AGREEING = 3  # verdicts on different hosts that make a habit

# Distances are root mean squares over the features, in the units of a `Ruler`.
_ALIKE, _LOOSELY_ALIKE = 0.35, 0.7
_LEAST_REACH, _LOOSE_REACH = 0.1, 0.9
_REACH = (0.3, 0.65)  # between these, twice as far as the habit differs from host to host
_MARGIN = 0.9  # of the way to the nearest known attack
_HEADROOM = 0.7  # nines by which a window may be surer than the surest that was judged
_DOUBTFUL, _CERTAIN = 0.1, 0.25  # quantiles of how sure the model is of simulated attacks
_ALWAYS_CERTAIN = 3.0  # nines
_MOST_PROTOTYPES = 24  # for one verdict


@dataclass(frozen=True)
class Judged:
    verdict: Verdict
    alerts: Matrix  # its windows that the model calls hostile, as `alert_rows` gives them


@dataclass(frozen=True)
class Belief:
    judged: Judged
    reach: float
    prototypes: Tensor


def nines(confidence: Tensor) -> Tensor:
    return (1.0000001 - confidence).clamp(min=1e-7).log() * -0.4343


class Ruler(Scaling):
    """Measures how far apart two behaviours are.

    A third more or less is one unit, so beacons of other sizes or periods are far apart. A feature
    that changes in the course of one attack, as a count does, has a larger unit.
    """

    spread: Tensor  # the standard deviation of each feature, in these units

    def __init__(self, rows: Tensor, attacks: Sequence[Matrix]) -> None:
        super().__init__(rows)
        kind = COLUMNS.index("kind")
        runs = [one[one[:, kind] == k, :FAMILY] for one in attacks for k in np.unique(one[:, kind])]
        drift = np.mean([np.log1p(run.clip(0)).var(0) for run in runs if len(run) > 3], axis=0)
        deviation = 1 / self.slope
        self.slope = (deviation.clamp(max=0.3) ** 2 + 5 * torch.tensor(drift)) ** -0.5
        self.register_buffer("spread", deviation * self.slope)


class Resemblance(nn.Module):
    """An alert's squared distance from each prototype. Under 1, it is within that one's reach."""

    points: Tensor
    limits: Tensor

    def __init__(self, ruler: Ruler, beliefs: Sequence[Belief]) -> None:
        super().__init__()
        self.ruler = ruler
        limits = [
            torch.tensor([b.reach**-2, _peak(b.judged.alerts) + _HEADROOM]).expand(
                len(b.prototypes), 2
            )
            for b in beliefs
        ]
        self.register_buffer("points", torch.cat([belief.prototypes for belief in beliefs]))
        self.register_buffer("limits", torch.cat(limits).T)

    def forward(self, alerts: Tensor) -> Tensor:
        named = alerts[:, FAMILY:CONFIDENCE] < len(DETECTED_FAMILIES)
        surer = named & (nines(alerts[:, CONFIDENCE:GATE]) > self.limits[1])
        squares = _squares(self.ruler(alerts[:, :FAMILY]), self.points) * self.limits[0]
        return squares + 100 * surer.float()


def weigh(
    false: Sequence[Judged], confirmed: Sequence[Judged], attacks: Sequence[Matrix], ruler: Ruler
) -> tuple[list[Belief], dict[int, str]]:
    """Give the verdicts to learn from, and by its key why each of the others is set aside.

    `attacks` holds the alerts on each simulated attack.
    """

    def placed(alerts: Matrix) -> Tensor:
        return ruler(torch.tensor(alerts[:, :FAMILY]))  # type: ignore[no-any-return]

    doubtful, certain = np.quantile([_peak(alerts) for alerts in attacks], [_DOUBTFUL, _CERTAIN])
    plain = [alerts for alerts in attacks if alerts[:, CONFIDENCE].max(initial=0) >= PLAIN]
    known = [*(judged.alerts for judged in confirmed), *plain]
    known_alerts, known_starts = torch.tensor(np.concatenate(known)), _starts(known)
    prototypes = [_spread(placed(judged.alerts)) for judged in false]
    every, starts = torch.cat(prototypes), _starts(prototypes)

    beliefs, set_aside = [], {}
    for judged, own in zip(false, prototypes, strict=True):
        behaviour, peak = judged.verdict.behaviour, _peak(judged.alerts)
        apart = np.split(_squares(every, own).amin(1).clamp(min=0).sqrt().numpy(), starts[1:])
        gaps = np.array([np.median(distances) for distances in apart])
        close, loose = (np.flatnonzero(gaps < gap).tolist() for gap in (_ALIKE, _LOOSELY_ALIKE))
        hosts, loose_hosts = (len({_hosts(false[n].verdict) for n in ns}) for ns in (close, loose))
        lacking = AGREEING - hosts
        reach = np.clip(2 * np.median([apart[n].max() for n in close]), *_REACH)
        if peak < doubtful:  # it can hide nothing that is sure, so less is asked of it
            lacking = min(lacking - 1, AGREEING - loose_hosts)
            reach = _LOOSE_REACH if loose_hosts >= AGREEING else reach
        # An attack is hidden only if every one of its windows is.
        squares = Resemblance(ruler, [Belief(judged, 1, own)])(known_alerts).amin(1)
        hiding = np.maximum.reduceat(squares.numpy(), known_starts)
        room = _MARGIN * float(hiding.min().clip(0)) ** 0.5
        key, nearest = judged.verdict.key, int(hiding.argmin())
        if peak >= min(certain, _ALWAYS_CERTAIN) and behaviour.subtypes[0] not in BEACONS:
            set_aside[key] = "it has every mark of a real attack, so only its silence applies"
        elif room < _LEAST_REACH and nearest < len(confirmed):
            set_aside[key] = f"verdict {confirmed[nearest].verdict.key} calls the like of it true"
        elif room < _LEAST_REACH:
            set_aside[key] = "it cannot be told from a known attack, so only its silence applies"
        elif lacking > 0:
            set_aside[key] = (
                f"it waits for {counted(lacking, 'more verdict')} like it on other hosts"
            )
        else:
            beliefs.append(Belief(judged, min(float(reach), room), own))
    return beliefs, set_aside


def _peak(alerts: Matrix) -> float:
    """How sure a detector was at best. No detector is behind an `unknown` window."""
    named = alerts[alerts[:, FAMILY] < len(DETECTED_FAMILIES), CONFIDENCE]
    return float(nines(torch.tensor(named.max(initial=0.9))))


def _hosts(verdict: Verdict) -> tuple[str, ...]:
    """The busiest of a crowd changes from day to day, so it names no host."""
    seen = verdict.behaviour
    ends = (seen.sources, seen.source_count), (seen.targets, seen.target_count)
    return tuple(hosts[0] if count == 1 else "" for hosts, count in ends)


def _squares(rows: Tensor, points: Tensor) -> Tensor:
    products = rows @ (-2 * points.T) + (points * points).sum(1)
    return (products + (rows * rows).sum(1, keepdim=True)) / points.size(1)


def _spread(rows: Tensor) -> Tensor:
    """A few rows that cover the rest: each is the farthest from those before it."""
    squares, chosen = _squares(rows, rows), [len(rows) - 1]
    while len(chosen) < _MOST_PROTOTYPES and (gaps := squares[chosen].amin(0)).max() > 0.05**2:
        chosen.append(int(gaps.argmax()))
    return rows[chosen]


def _starts(parts: Sequence[Matrix] | Sequence[Tensor]) -> NDArray[np.int64]:
    return np.cumsum([0, *map(len, parts[:-1])])
