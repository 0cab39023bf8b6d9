"""Scores on real captures, each from a model that was made with no sight of its source."""

import statistics
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from vedette.detect.model import Model
from vedette.learn import progress
from vedette.learn.captures import baselines
from vedette.learn.captures.corpus import Capture
from vedette.learn.captures.mixing import directions, mixed_into
from vedette.learn.captures.recipe import Recipe
from vedette.learn.captures.scoring import Outcome, incidents_in, onset, outcome
from vedette.records import packets as p
from vedette.records.packets import SECOND
from vedette.records.recordings import Recording
from vedette.records.taxonomy import DENIAL, Family

Figures: TypeAlias = dict[str, Any]

_DILUTION = 100
_FAST_SCAN, _FAST_GUESSING = 10, 1  # hostile packets a second, over the whole attack
_DISGUISES: dict[str, Callable[[Recording], Recording]] = {
    "other addresses": lambda recording: recording.readdressed(0x2B5D_C3A7),
    "a shifted clock": lambda recording: recording.shifted(123_456_789 * SECOND + 370_000_000),
    "IPv6": lambda recording: recording.as_ipv6(),
}


@dataclass(frozen=True, slots=True)
class _Trial:
    capture: Capture
    outcome: Outcome  # for a benign capture, `found` is a false alarm
    alerts: tuple[Family, ...] = ()
    connections: int = 0


def held_out(recipe: Recipe) -> Figures:
    trials, ruled = [], []
    diluted: list[_Trial] = []
    halved: list[_Trial] = []
    changed: dict[str, list[str]] = {name: [] for name in _DISGUISES}
    for number, fold in enumerate(recipe.folds):
        model = recipe.without(number).model()
        progress.begin(f"Scoring fold {number + 1} of {len(recipe.folds)}")
        held = {capture.name for capture in fold}
        training = [rows for name, rows in recipe.windows.items() if name not in held]
        rules = baselines.fixed_thresholds(model, training)
        for capture in fold:
            trials.append(trial(model, capture))
            ruled.append(trial(rules, capture))
            for disguise in _unmasked_by(model, trials[-1]):
                changed[disguise].append(capture.name)
        diluted += _diluted(model, fold, recipe.seed)
        benign = [capture for capture in fold if not capture.families]
        halved += [trial(model, one, way) for one in benign for way in directions(one.recording)]
    progress.begin("Judging lone flows")
    by_flow = baselines.lone_flows(recipe.folds, recipe.seed)
    return {
        "model": _totals(trials) | _alerting(trials),
        "fixed thresholds": _totals(ruled),
        "lone flows": _totals([_Trial(one, by_flow[one.name]) for one in recipe.corpus]),
        "by family": _by_family(trials),
        f"in {_DILUTION} times the benign traffic": _totals(diluted, ("clear",)),
        "each direction alone": _totals(halved, ("benign",)),
        "verdicts changed by": changed,
        "seconds to the first alert": _delays(trials),
        "mistakes": dict(_mistakes(trials)),
    }


def trial(model: Model, capture: Capture, recording: Recording | None = None) -> _Trial:
    recording = recording or capture.recording
    incidents, connections = incidents_in(model, recording)
    result = Outcome(found=bool(incidents), named=False)
    if capture.label:
        result = outcome(incidents, capture.label, capture.families, onset(recording))
    return _Trial(capture, result, tuple(incident.family for incident in incidents), connections)


def _unmasked_by(model: Model, plain: _Trial) -> Iterator[str]:
    """The disguises under which a capture raises other families of incident than it does plain."""
    for name, disguise in _DISGUISES.items():
        incidents, _ = incidents_in(model, disguise(plain.capture.recording))
        if {incident.family for incident in incidents} != {*plain.alerts}:
            yield name


def _diluted(model: Model, fold: Sequence[Capture], seed: int) -> Iterator[_Trial]:
    benign = [capture.recording for capture in fold if not capture.families]
    for capture in fold:
        if capture.grade == "clear" and benign:
            rng = np.random.default_rng([seed, zlib.crc32(capture.name.encode())])
            packets = _DILUTION * len(capture.recording.packets)
            yield trial(model, capture, mixed_into(capture.recording, benign, packets, rng))


def _totals(
    trials: Sequence[_Trial], grades: Sequence[str] = ("clear", "hard", "benign")
) -> Figures:
    figures: Figures = {}
    for grade in grades:
        outcomes = [trial.outcome for trial in trials if trial.capture.grade == grade]
        figures[grade] = len(outcomes)
        found = sum(outcome.found for outcome in outcomes)
        if grade == "benign":
            figures["benign alerting"] = found
        else:
            figures[f"{grade} found"] = found
            figures[f"{grade} named"] = sum(outcome.named for outcome in outcomes)
    return figures


def _alerting(trials: Sequence[_Trial]) -> Figures:
    benign = [trial for trial in trials if not trial.capture.families]
    alerts = [len(trial.alerts) for trial in trials if trial.capture.families and trial.alerts]
    false, flows = sum(len(one.alerts) for one in benign), sum(one.connections for one in benign)
    return {
        "median alerts for an attack": statistics.median(alerts or [0]),
        "most alerts for an attack": max(alerts, default=0),
        "false alerts": false,
        "false alerts a benign capture": round(false / max(len(benign), 1), 4),
        "benign flows": flows,
        "false alerts a million flows": round(false / max(flows, 1) * 1e6, 1),
    }


def _by_family(trials: Sequence[_Trial]) -> Figures:
    figures = {}
    for family in Family:
        own = [trial for trial in trials if trial.capture.families[:1] == (family,)]
        if own:
            subtyped = sum(one.outcome.subtyped for one in own if one.capture.grade == "clear")
            figures[family.value] = _totals(own, ("clear", "hard")) | {"clear subtyped": subtyped}
    return figures


def _delays(trials: Sequence[_Trial]) -> Figures:
    groups = defaultdict(list)
    for one in trials:
        if one.capture.grade == "clear" and one.outcome.delay is not None:
            groups[_pace_of(one.capture)].append(one.outcome.delay)
    return {name: spread_of(delays) for name, delays in sorted(groups.items())}


def spread_of(delays: Sequence[float]) -> Mapping[str, float]:
    median, longest = statistics.median(delays), max(delays)
    return {"attacks": len(delays), "median": round(median, 1), "longest": round(longest, 1)}


def _pace_of(capture: Capture) -> str:
    family, packets = capture.families[0], capture.recording.packets
    hostile = packets[capture.recording.truth > 0]
    probes = hostile[(hostile["protocol"] != p.TCP) | (hostile["flags"] & p.RST == 0)]
    rate = len(probes) / max(np.ptp(probes["time"]) / SECOND, 1e-3)
    if family is Family.SCAN:
        return "fast scans" if rate >= _FAST_SCAN else "slow scans"
    if family is Family.BRUTE_FORCE and rate < _FAST_GUESSING:
        return "guessing over hours"
    if family in (Family.BRUTE_FORCE, Family.LOW_RATE_DOS):
        return "slow attacks and guessing"
    return "floods" if family in DENIAL else "botnets"


def _mistakes(trials: Sequence[_Trial]) -> Iterator[tuple[str, str]]:
    for one in sorted(trials, key=lambda one: (one.capture.grade, one.capture.name)):
        if not one.capture.families and one.alerts:
            yield one.capture.name, f"false alarm: {', '.join(sorted({*one.alerts}))}"
        elif one.capture.families and not one.outcome.named:
            verdict = f"taken for {one.outcome.verdict}" if one.outcome.found else "missed"
            yield one.capture.name, f"{one.capture.grade}, {verdict}"
