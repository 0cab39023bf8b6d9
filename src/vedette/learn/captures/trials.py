"""Scores that need more than the corpus has: unfamiliar parameters, families and long quiet hours.

Training counts its seeds up from 0, and these trials count theirs from 2**32.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vedette.detect.model import Model
from vedette.learn import progress
from vedette.learn.captures import boosting
from vedette.learn.captures.boosting import Ensemble
from vedette.learn.captures.examples import Examples
from vedette.learn.captures.heldout import Figures, spread_of, trial
from vedette.learn.captures.recipe import Recipe
from vedette.learn.captures.scoring import incidents_in, onset
from vedette.records.incidents import Incident
from vedette.records.packets import SECOND
from vedette.records.recordings import TRUTHS, Recording, family_of
from vedette.records.taxonomy import DETECTED_FAMILIES, Family
from vedette.simulate.scenarios import ATTACKS, BENIGN, SCENARIOS, simulate

_UNSEEN = 1 << 32


def _recordings(name: str, count: int, *, beyond: bool = False) -> Iterator[Recording]:
    return (simulate(name, _UNSEEN + seed, beyond=beyond) for seed in range(count))


def _main(incidents: Iterable[Incident]) -> Incident | None:
    return max(incidents, key=lambda incident: incident.packets, default=None)


def beyond_the_ranges(model: Model, count: int) -> Figures:
    """Each recording's verdict is its largest incident's subtype. Benign ones cost precision."""
    verdicts: dict[str, Counter[str]] = defaultdict(Counter)
    delays, hours, false_alerts = defaultdict(list), 0.0, 0
    progress.begin("Scanning attacks from beyond the training ranges")
    for done, name in enumerate(SCENARIOS):
        progress.advance(done / len(SCENARIOS))
        for recording in _recordings(name, count, beyond=True):
            incidents, _ = incidents_in(model, recording)
            main, start = _main(incidents), onset(recording)
            verdicts[name][main.subtype if main else "benign"] += 1
            if name in BENIGN:
                hours += float(np.ptp(recording.packets["time"])) / SECOND / 3600
                false_alerts += len(incidents)
            elif incidents and start is not None:
                first = min(incident.detected for incident in incidents)
                delays[family_of(name).value].append((first - start) / SECOND)
    given = sum(verdicts.values(), Counter[str]())
    subtypes = {
        name: {
            "precision": round(verdicts[name][name] / max(given[name], 1), 3),
            "recall": round(verdicts[name][name] / count, 3),
            "right family": round(_of_family(verdicts[name], family_of(name)) / count, 3),
        }
        for name in ATTACKS
    }
    return {
        "recordings of each": count,
        "subtypes": subtypes,
        "seconds to the first alert": {name: spread_of(each) for name, each in delays.items()},
        "benign hours": round(hours),
        "false alerts": false_alerts,
        "benign alerting": {
            name: alerting for name in BENIGN if (alerting := count - verdicts[name]["benign"])
        },
    }


def _of_family(verdicts: Counter[str], family: Family) -> int:
    return sum(n for name, n in verdicts.items() if name != "benign" and family_of(name) is family)


def unknown_attacks(recipe: Recipe, whole: Ensemble, count: int) -> Figures:
    """Refit with one family never seen, in any form, and see what becomes of its attacks."""
    figures = {}
    for family in DETECTED_FAMILIES:
        progress.begin(f"Training without {family}")
        simulated = _lacking(recipe.simulated, family)
        real = _lacking(Examples.joined(recipe.real), family)
        boosters = {**whole.boosters, **boosting.fit_detectors(simulated, recipe.seed)}
        blind = boosting.adapt(replace(whole, boosters=boosters), real, simulated, recipe.seed)
        model = blind.model()
        names = [name for name in ATTACKS if family_of(name) is family]
        recordings = (one for name in names for one in _recordings(name, count))
        clear = (c for c in recipe.corpus if c.families[:1] == (family,) and c.grade == "clear")
        mains = (_main(incidents_in(model, recording)[0]) for recording in recordings)
        figures[family.value] = {
            "real": _fates(trial(model, capture).outcome.verdict for capture in clear),
            "simulated": _fates(main.subtype if main else "" for main in mains),
        }
    return figures


def _lacking(examples: Examples, family: Family) -> Examples:
    own = [place for place, truth in enumerate(TRUTHS) if place and family_of(truth) is family]
    return examples[~np.isin(examples.truth, own)]


def _fates(verdicts: Iterable[str]) -> dict[str, int]:
    names = {"": "missed", Family.UNKNOWN.value: "unknown"}
    counts = Counter(names.get(verdict, "another family") for verdict in verdicts)
    return {fate: counts[fate] for fate in ("unknown", "another family", "missed")}
