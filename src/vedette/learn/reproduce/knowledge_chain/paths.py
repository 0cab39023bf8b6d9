"""The learned path beside the full chain, plain DQN, the paper's reward and exhaustive search."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from vedette.detect.chain import Verdicts, judge
from vedette.detect.feedback import Feedback
from vedette.detect.model import GATE, Model
from vedette.detect.paths import FIREWALL, PathPolicy
from vedette.features.behaviour.catalogue import Matrix
from vedette.learn import progress
from vedette.learn.captures.corpus import Capture
from vedette.learn.captures.examples import room_for
from vedette.learn.loop.path_folders import expected_conditions
from vedette.learn.loop.path_policy import Flagged, PathSettings, train_path
from vedette.learn.loop.traffic import Traffic, Use, windows_of
from vedette.learn.reproduce import Finding, Study
from vedette.records.recordings import Recording
from vedette.records.taxonomy import DETECTED_FAMILIES, Family
from vedette.sensor.pipeline import Pipeline
from vedette.sensor.scan import findings_in
from vedette.simulate.office import office
from vedette.simulate.scenarios import ATTACKS, BENIGN, simulate

EVERY, FULL, SEARCHED = "All seven detectors", "Full chain (ripe ones)", "Best fixed order"
LEARNED, PLAIN, PAPER = "GAT + double DQN", "Plain DQN", "The paper's reward"
_AILING, _SLOWDOWN, _WILD_SCORE = Family.NETWORK_DDOS, 10, 0.95
_MOST_TICKS = 500

Paths = dict[str, PathPolicy | None]


def compare(
    model: Model,
    corpus: Sequence[Capture],
    rehearsal: tuple[Traffic, float],
    unseen: Traffic,
    study: Study,
) -> Iterator[Finding]:
    """`rehearsal` comes with the seconds that it took to simulate."""
    (training, preparing), began = rehearsal, time.perf_counter()
    flagged = Flagged.of(model, training.examples.features)
    preparing += time.perf_counter() - began
    usual = PathSettings(rounds=5) if study.quick else PathSettings()
    capabilities = tuple(_capabilities(training, judge(model, training.examples.features)))
    recipes = {
        LEARNED: usual,
        PLAIN: replace(usual, attention=False, double=False),
        PAPER: replace(usual, capabilities=capabilities),
    }
    notes = [
        f"On {len(flagged.ripe):,} flagged windows, on one core. The seconds include "
        f"{preparing:.0f} to simulate them. The paper took 19.4 minutes."
    ]
    notes += ["No corpus of captures was found, so only simulated traffic is used."] * (not corpus)
    timing = Finding("Training the path policy", notes, {"seconds": ".0f"})
    arenas = [_Arena("simulated traffic", model, _simulated(study.quick), unseen)]
    if corpus:
        windows = Traffic.of(windows_of(capture.recording, 0) for capture in corpus)
        arenas.append(_Arena("real captures", model, [c.recording for c in corpus], windows))
    conditions, ailing = expected_conditions(model), _degraded(model)
    recorded = Feedback()
    judge(ailing, flagged.features, None, recorded)
    order = _best_order(flagged, conditions)
    new_order = _best_order(Flagged.of(ailing, flagged.features), recorded.conditions())
    for seed in study.seeds:
        paths: Paths = {FULL: None}
        for name, settings in recipes.items():
            progress.begin(f"Training a path policy: {name}")
            began = time.perf_counter()
            paths[name] = train_path(flagged, conditions, settings, seed).policy()
            timing.record(name, {"seconds": preparing + time.perf_counter() - began})
        for arena in arenas:
            progress.begin(f"Following each path on {arena.name}")
            arena.walk(paths | {SEARCHED: order})
            arena.rate("healthy", model, paths | {SEARCHED: order}, Feedback())
            arena.rate("before", ailing, paths | {SEARCHED: order}, Feedback())
            arena.rate("after", ailing, paths | {SEARCHED: new_order}, recorded)
    yield timing
    for arena in arenas:
        yield from (arena.costs, arena.rates)


@dataclass(frozen=True)
class _Scanned:
    incidents: set[object]
    batches: list[Matrix]  # the flagged windows, as a scan batches them
    ticks: list[Matrix]  # and as a live sensor does, a second at a time
    calls: int
    seconds: float


class _Arena:
    def __init__(
        self, name: str, model: Model, recordings: Sequence[Recording], labelled: Traffic
    ) -> None:
        self.name, self._model, self._recordings, self._labelled = name, model, recordings, labelled
        self._full = full = self._scan(None)
        self._flagged = Flagged.of(model, np.concatenate(full.batches))
        notes = [
            f"{len(recordings)} recordings, with {len(self._flagged.ripe):,} flagged windows and "
            f"{len(full.incidents)} incidents on the full chain. Scanning them takes "
            f"{full.seconds * 1000:,.0f} ms. Calls include the audits. Times are of the detectors "
            "and the policy: for the batches of a scan, and for a sample of a live sensor's ticks.",
            "Changed: incidents lost, gained, or different in id, subtype, hosts, span or size. "
            "The paper claims 58.3% less delay than its full chain, and 42.8% less than plain DQN.",
        ]
        formats = dict.fromkeys(("calls", "changed", "scan ms", "live ms"), ",.0f")
        self.costs = Finding(f"Paths, on {name}", notes, formats)
        notes = [
            "The rate is the share of labelled attack windows that get their family, smoothed. "
            "MTDC is 1 / (1 - rate), and TMTDC the mean MTDC of the detectors on a path.",
            f"Before and after: the {_AILING} detector has become {_SLOWDOWN} times slower and "
            "claims half of what it sees, and the knowledge base has not, or has, recorded it.",
        ]
        formats = dict.fromkeys(
            ("MTDC", "TMTDC", "calls a window", "µs a window", "µs a call"), ".2f"
        )
        formats["calls to it"] = ",.0f"
        self.rates = Finding(f"Detection and a knowledge update, on {name}", notes, formats)

    def walk(self, paths: Paths) -> None:
        full, windows = self._full, len(self._flagged.ripe)
        ticks = full.ticks[:: len(full.ticks) // _MOST_TICKS + 1]

        def record(name: str, calls: int, **more: float | None) -> None:
            fewer: dict[str, float | None] = {"fewer than seven": 1 - calls / (FIREWALL * windows)}
            fewer["fewer than ripe"] = 1 - calls / full.calls if calls <= full.calls else None
            more = {key.replace("_", " "): value for key, value in more.items()}
            self.costs.record(name, {"calls": calls, **fewer, **more})

        times = [_all_seven(self._model, batches) for batches in (full.batches, ticks)]
        record(EVERY, FIREWALL * windows, changed=None, scan_ms=times[0], live_ms=times[1])
        for name, policy in paths.items():
            found = self._scan(policy) if policy else full
            changed = max(
                len(found.incidents - full.incidents), len(full.incidents - found.incidents)
            )
            scan, live = (_milliseconds(self._model, b, policy) for b in (full.batches, ticks))
            record(name, found.calls, changed=changed, scan_ms=scan, live_ms=live)
        ripe = self._flagged.ripe.sum(axis=1)
        record(
            "Best for each window", int(np.where(self._flagged.winners < FIREWALL, 1, ripe).sum())
        )

    def rate(self, when: str, model: Model, paths: Paths, recorded: Feedback) -> None:
        traffic = self._labelled
        hostile = traffic.families >= 0
        full = judge(model, traffic.examples.features)
        capabilities, passed = _capabilities(traffic, full), np.isfinite(full.scores).any(axis=1)
        flagged, named = traffic.examples.features[passed], full.families.copy()
        for name, policy in paths.items():
            tries = [judge(model, flagged, policy, Feedback(recorded.records)) for _ in range(3)]
            verdicts = min(tries, key=_seconds)
            ran, named[passed] = np.isfinite(verdicts.scores), verdicts.families
            rate, delay = _smoothed((named == traffic.families)[hostile]), 1e6 * _seconds(verdicts)
            figures = {
                "rate": rate,
                "MTDC": 1 / (1 - rate),
                "TMTDC": (ran @ capabilities / ran.sum(axis=1)).mean(),
                "calls a window": ran.sum() / len(ran),
                "calls to it": ran[:, DETECTED_FAMILIES.index(_AILING)].sum(),
                "µs a window": delay / len(ran),
                "µs a call": delay / ran.sum(),
            }
            self.rates.record(f"{when}: {name}", figures)

    def _scan(self, policy: PathPolicy | None) -> _Scanned:
        incidents: set[object] = set()
        batches, ticks, calls, began = [], [], 0, time.perf_counter()
        for number, recording in enumerate(self._recordings):
            pipeline = Pipeline(self._model, room_for(recording.packets), updates=False)
            pipeline.path_policy = policy
            for findings in findings_in([recording.packets], pipeline):
                for i in (event.incident for event in findings.events):
                    hosts = i.attackers, i.targets
                    incidents.add((number, i.id, i.subtype, hosts, i.start, i.end, i.packets))
                for judged in findings.judgements:
                    ran = np.isfinite(judged.scores)
                    calls += int(ran.sum())
                    if (flagged := ran.any(axis=1)).any():
                        batches.append(judged.features[flagged])
                        cuts = np.flatnonzero(np.diff(judged.windows["time"][flagged])) + 1
                        ticks += np.split(batches[-1], cuts)
        return _Scanned(incidents, batches, ticks, calls, time.perf_counter() - began)


def _simulated(quick: bool) -> list[Recording]:
    """Every scenario, then three attacks at once on one host, then the office under attack."""
    seeds = range(Use.TESTING, Use.TESTING + (1 if quick else 4))
    names = [*ATTACKS, *BENIGN][:: 8 if quick else 1]
    single = [simulate(name, seed) for seed in seeds for name in names]
    attacks = [one for one in single if one.truth.max() > 0]
    rng = np.random.default_rng(0)
    trios = [rng.choice(len(attacks), 3, replace=False) for _ in range(len(attacks) // 4)]
    mixed = [Recording.merged(_on_one_host(attacks[n]) for n in trio) for trio in trios]
    return [*single, *mixed, *([] if quick else [office()])]


def _on_one_host(attack: Recording) -> Recording:
    hostile = attack.packets[attack.truth > 0]
    targets, counts = np.unique(hostile["dst_lo"] & np.uint64(0xFFFF_FFFF), return_counts=True)
    moved = attack.readdressed(int(targets[counts.argmax()]) ^ 0x0A00_0001)
    return moved.shifted(10**18 - int(hostile["time"].min()))


def _milliseconds(model: Model, batches: Sequence[Matrix], policy: PathPolicy | None) -> float:
    """The least of three tries of each batch, which leaves out what other processes took."""
    tries = ((judge(model, batch, policy) for _ in range(3)) for batch in batches)
    return 1000 * sum(min(map(_seconds, three)) for three in tries)


def _seconds(verdicts: Verdicts) -> float:
    return sum(verdicts.seconds.values()) - verdicts.seconds[GATE]


def _all_seven(model: Model, batches: Sequence[Matrix]) -> float:
    def seconds(batch: Matrix) -> float:
        began = time.perf_counter()
        for family in DETECTED_FAMILIES:
            model.score(family, batch)
        return time.perf_counter() - began

    return 1000 * sum(min(seconds(batch) for _ in range(3)) for batch in batches)


def _smoothed(right: NDArray[np.bool_]) -> float:
    return float((right.sum() + 1) / (len(right) + 2))


def _capabilities(traffic: Traffic, full: Verdicts) -> NDArray[np.float64]:
    """Each detector's MTDC."""
    own = (full.families[traffic.families == n] == n for n in range(FIREWALL))
    return np.array([1 / (1 - _smoothed(right)) for right in own])


def _best_order(flagged: Flagged, conditions: Matrix) -> PathPolicy:
    """The cheapest of all 5,040 orders, when a window leaves at its first claim."""
    rows = np.column_stack([flagged.ripe, flagged.claims > 0, flagged.winners])
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    ripe, claimed, winners = kinds[:, :FIREWALL], kinds[:, FIREWALL:-1], kinds[:, -1]
    settings = PathSettings()

    def cost(order: tuple[int, ...]) -> float:
        claims = claimed[:, order]
        reached = claims.cumsum(axis=1) - claims == 0
        calls = (ripe[:, order] * reached) @ conditions[FIREWALL:][list(order)]
        misnamed = (winners < FIREWALL) & (np.array(order)[claims.argmax(axis=1)] != winners)
        return float((settings.call_cost * calls + settings.miss_cost * misnamed) @ counts)

    best = min(permutations(range(FIREWALL)), key=cost)
    values = np.append(-np.argsort(best), 1).astype(np.float32)
    return PathPolicy((), lambda rows: rows, lambda states: np.tile(values, (len(states), 1)))


def _degraded(model: Model) -> Model:
    healthy = model.scorers[_AILING]

    def ailing(rows: Matrix) -> Matrix:
        for _ in range(_SLOWDOWN):
            scores = healthy(rows)
        wild = np.ascontiguousarray(rows).view(np.uint32).sum(axis=1) % 101 < 50
        scores[wild, -1] = np.maximum(scores[wild, -1], _WILD_SCORE)
        return scores

    return replace(model, scorers={**model.scorers, _AILING.value: ailing})
