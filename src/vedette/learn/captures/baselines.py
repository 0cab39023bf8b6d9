"""Two simpler designs that the model has to beat: fixed thresholds, and judging lone flows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import lightgbm
import numpy as np
import polars as pl

from vedette.config.flows import FlowSettings
from vedette.detect.model import GATE, Model, Stage
from vedette.detect.ripeness import ripeness
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.catalogue import COLUMNS, Matrix, by_name
from vedette.features.flows.columns import MEASURES
from vedette.features.flows.meter import Meter
from vedette.learn.captures.corpus import Capture
from vedette.learn.captures.examples import STAGES, Examples
from vedette.learn.captures.scoring import Outcome
from vedette.records.packets import Table
from vedette.records.taxonomy import DETECTED_FAMILIES, Family


class _Rule(NamedTuple):
    family: Family
    measure: str  # the column that is compared with the tuned threshold
    applies: Callable[[Table], Table]


def _unreal(f: Table) -> Table:
    return (f["exchanged"] < 0.2) & (f["continued"] < 0.2)


def _repeats(f: Table) -> Table:
    return (f["exchanged"] > 0.5) & (f["client_bytes_alike"] > 0.5)


_RULES = (
    _Rule(
        Family.REFLECTION_DDOS, "packet_rate", lambda f: _unreal(f) & (f["from_amplifier"] > 0.5)
    ),
    _Rule(Family.SCAN, "fan", lambda f: _unreal(f) & (f["kind"] == t.PAIR)),
    _Rule(Family.SCAN, "fan", lambda f: _unreal(f) & (f["kind"] == t.SWEEP)),
    _Rule(Family.NETWORK_DDOS, "connection_rate", lambda f: _unreal(f) & (f["target_ports"] < 0.5)),
    _Rule(Family.NETWORK_DDOS, "connection_rate", lambda f: _unreal(f) & (f["sources"] > 0.5)),
    _Rule(Family.NETWORK_DDOS, "packet_rate", lambda f: _unreal(f) & (f["reply_ratio"] < 0.1)),
    _Rule(Family.BRUTE_FORCE, "connections", lambda f: _repeats(f) & (f["to_login"] > 0.5)),
    _Rule(Family.BRUTE_FORCE, "connections", lambda f: _repeats(f) & (f["turns"] > 3)),
    _Rule(Family.LOW_RATE_DOS, "held", lambda f: f["waiting"] > 0.5),
    _Rule(Family.APPLICATION_DDOS, "connection_rate", lambda f: f["continued"] > 0.5),
    _Rule(Family.BOTNET, "connections", lambda f: _repeats(f) & (f["gap_alike"] > 0.7)),
    _Rule(Family.BOTNET, "most_bursts", lambda f: f["burst_jitter"] < 0.5),
)


def _measured(rule: _Rule, features: Matrix) -> Matrix:
    rows = by_name(features)
    ripe = ripeness(features)[:, DETECTED_FAMILIES.index(rule.family)]
    return np.where(ripe & rule.applies(rows), rows[rule.measure], 0)


def fixed_thresholds(model: Model, training: Sequence[Examples]) -> Model:
    """Twelve rules in place of a model's gate and detectors, tuned on some captures' windows."""
    limits = [_tune(rule, training) for rule in _RULES]

    def scorer(stage: str) -> Callable[[Matrix], Matrix]:
        def score(features: Matrix) -> Matrix:
            best = np.zeros(len(features), np.float32)
            for rank, (rule, limit) in enumerate(zip(_RULES, limits, strict=True)):
                if stage in (rule.family, GATE):  # an earlier rule outranks a later one
                    best = np.maximum(best, (_measured(rule, features) > limit) * (1 - rank / 100))
            return np.column_stack([1 - best, best]).astype(np.float32)

        return score

    stages = model.manifest.stages | {name: Stage(columns=COLUMNS) for name in STAGES}
    manifest = model.manifest.model_copy(update={"stages": stages, "unknown_threshold": 1.0})
    scorers = {**model.scorers, **{name: scorer(name) for name in STAGES}}
    return replace(model, manifest=manifest, scorers=scorers)


def _tune(rule: _Rule, training: Sequence[Examples]) -> float:
    """The limit with the most attacks less false alarms, midway between two captures' peaks."""
    stage = STAGES.index(rule.family)
    attacks, benign = [], [0.0]
    for windows in training:
        measured = _measured(rule, windows.features)
        if windows.truth.any():
            attacks.append(float(measured[windows.targets[:, stage] == 1].max(initial=0)))
        else:
            benign.append(float(measured.max(initial=0)))
    limit = _best_cut(attacks, benign)
    above = min((peak for peak in attacks if peak > limit), default=4 * limit)
    return float(np.sqrt(max(limit, 1) * above))


def _best_cut(attacks: Sequence[float], benign: Sequence[float]) -> float:
    def worth(cut: float) -> tuple[int, float]:
        return sum(peak > cut for peak in attacks) - sum(peak > cut for peak in benign), cut

    return max(benign, key=worth)


_FLOW_COLUMNS = ["Src Port", "Dst Port", "Protocol", *MEASURES]
_FLOWS_A_CAPTURE = 400
_CLASSES = 1 + len(DETECTED_FAMILIES)
_FLOW_TREES = {"objective": "multiclass", "num_class": _CLASSES, "verbosity": -1}


@dataclass(frozen=True)
class _Flows:
    capture: Capture
    rows: Matrix
    classes: Table  # 0 for benign, and otherwise 1 more than the family's place


def lone_flows(folds: Sequence[Sequence[Capture]], seed: int) -> dict[str, Outcome]:
    """Boosted trees on CICFlowMeter's columns. A capture alerts when enough flows are flagged.

    That number is tuned on the other folds. For a benign capture, `found` is a false alarm.
    """
    rng = np.random.default_rng(seed)
    metered = [[_flows_of(capture) for capture in fold] for fold in folds]
    guessed = {}
    for held in metered:
        training = [flows for fold in metered if fold is not held for flows in fold]
        booster = _fit_flows(training, rng, seed)
        for flows in held:
            guesses = np.asarray(booster.predict(flows.rows)).reshape(-1, _CLASSES)
            about = flows.classes > 0 if flows.capture.families else slice(None)
            counts = np.bincount(guesses.argmax(axis=1)[about], minlength=guesses.shape[1])
            guessed[flows.capture.name] = counts[1:]
    outcomes = {}
    for held_out in folds:
        others = [capture for fold in folds if fold is not held_out for capture in fold]
        cut = _best_cut(
            [guessed[capture.name].sum() for capture in others if capture.families],
            [0, *(guessed[capture.name].sum() for capture in others if not capture.families)],
        )
        for capture in held_out:
            counts = guessed[capture.name]
            found, family = bool(counts.sum() > cut), DETECTED_FAMILIES[counts.argmax()]
            outcomes[capture.name] = Outcome(found, found and family in capture.families)
    return outcomes


def _flows_of(capture: Capture) -> _Flows:
    """A flow takes the label of the packets between its hosts."""
    recording = capture.recording

    def meter(packets: Table) -> Matrix:
        frames = Meter(FlowSettings(max_flows=len(packets) + 1024)).frames([packets])
        parts = [
            frame.select(pl.col(_FLOW_COLUMNS).cast(pl.Float32)).to_numpy() for frame in frames
        ]
        return np.concatenate([np.empty((0, len(_FLOW_COLUMNS)), np.float32), *parts])

    benign, hostile = (
        meter(recording.where((recording.truth != 0) == is_attack).packets)
        for is_attack in (False, True)
    )
    family = 1 + DETECTED_FAMILIES.index(capture.families[0]) if capture.families else 0
    classes = np.repeat([0, family], [len(benign), len(hostile)])
    return _Flows(capture, np.concatenate([benign, hostile]), classes)


def _fit_flows(training: Sequence[_Flows], rng: np.random.Generator, seed: int) -> lightgbm.Booster:
    chosen = [rng.permutation(len(flows.rows))[:_FLOWS_A_CAPTURE] for flows in training]
    pairs = list(zip(training, chosen, strict=True))
    data = lightgbm.Dataset(
        np.concatenate([flows.rows[kept] for flows, kept in pairs]),
        np.concatenate([flows.classes[kept] for flows, kept in pairs]),
        weight=np.concatenate([np.full(len(kept), max(len(kept), 1) ** -0.5) for kept in chosen]),
    )
    settings = _FLOW_TREES | {"seed": seed, "max_bin": 63, "lambda_l2": 1.0, "deterministic": True}
    return lightgbm.train(settings, data, 60)
