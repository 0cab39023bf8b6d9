"""The paper "Hierarchy Distributed-Agents Model for Network Risk Evaluation", on NSL-KDD.

The paper says that it tests on the official files, and its baselines look like that, but its own
97.6% looks like a random split. So everything is scored both ways.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedette.learn import progress
from vedette.learn.encoding import Matrix
from vedette.learn.methods import make_classifier
from vedette.learn.neural.agents import DistributedAgentsClassifier
from vedette.learn.reproduce import Finding, Study
from vedette.learn.reproduce.datasets import NSL_TEST, NSL_TEST_21, NSL_TRAIN_20, Library, matrices
from vedette.learn.splits import random_split
from vedette.learn.tables import Table

RANDOM, OFFICIAL, HARDEST = "random split", "KDDTest+", "KDDTest-21"
SAMPLES = 5_000_000  # the paper's 1,000 steps of 5,000 rows
SWEEP_SAMPLES = 2_000_000
CLAIM = 0.976

_PROTOCOLS = (
    "Accuracy, attack against normal. Random split: the first 20% of KDDTrain+ with 30% held out, "
    "twins on one side. Official: trained on all of those rows and tested on the published files."
)
_FORMATS = {"CPU s": ".1f", "broadcasts": ".1f"}


@dataclass(frozen=True, slots=True)
class _Protocol:
    rows: Matrix
    attack: NDArray[np.bool_]
    tests: dict[str, tuple[Matrix, NDArray[np.bool_]]]

    @classmethod
    def of(cls, training: Table, tests: dict[str, Table]) -> "_Protocol":
        rows, *others = matrices(training, *tests.values())
        pairs = zip(tests.items(), others, strict=True)
        return cls(rows, training.attack, {name: (x, test.attack) for (name, test), x in pairs})

    def run(self, model: Any) -> dict[str, float]:
        model.fit(self.rows, self.attack)
        return {name: np.mean(model.predict(x) == y) for name, (x, y) in self.tests.items()}


def run(study: Study) -> Iterator[Finding]:
    library = Library(study.data, study.quick)
    training, test = library.named(NSL_TRAIN_20), library.named(NSL_TEST)
    if training is None or test is None:
        raise library.lacks("NSL-KDD's KDDTrain+_20Percent.txt, or none of its KDDTest+.txt")
    tests = {OFFICIAL: test}
    if hardest := library.named(NSL_TEST_21):
        tests[HARDEST] = hardest
    official, shuffled = _Protocol.of(training, tests), {}
    for seed in study.seeds:
        kept, held = random_split(training, seed=seed)
        shuffled[seed] = _Protocol.of(training.take(kept), {RANDOM: training.take(held)})
    scale = 0.01 if study.quick else 1
    both = {seed: [protocol, official] for seed, protocol in shuffled.items()}
    yield _agents(both, int(SAMPLES * scale))
    yield _baselines(both, int(SAMPLES * scale))
    yield _sweeps(shuffled, int(SWEEP_SAMPLES * scale))


def _network(seed: int, samples: int, **changes: Any) -> DistributedAgentsClassifier:
    """One agent, with the paper's hyper-parameters unless they are changed."""
    papers: dict[str, Any] = {"learning_rates": (1e-3,), "batch_sizes": (5000,), **changes}
    return DistributedAgentsClassifier(
        agents=1, sharing="off", rounds=1, samples=samples, random_state=seed, **papers
    )


def _agents(protocols: dict[int, list[_Protocol]], samples: int) -> Finding:
    finding = Finding(
        "Agents, with and without sharing",
        [
            _PROTOCOLS,
            f"Equal compute: in every row, all agents together draw {samples:,} rows. The lone "
            "network has the paper's hyper-parameters; other agents each draw theirs at random. "
            "The best agent is chosen on validation rows; 'mean agent' averages all of them.",
            f"The paper claims {CLAIM:.1%} with 20 agents, and less with more than 25.",
        ],
        _FORMATS,
    )
    rows: dict[str, dict[str, Any]] = {"1 network": {}}
    for count in (5, 10, 20, 30):
        rows[f"{count} agents, not sharing"] = {"agents": count, "sharing": "off"}
        rows[f"{count} agents, sharing"] = {"agents": count, "sharing": "error"}
    rows["20 agents, the literal rule"] = {"agents": 20, "sharing": "accuracy"}
    for name, team in rows.items():
        for seed, pair in protocols.items():
            progress.begin(f"{name}, seed {seed}")
            for protocol in pair:
                model, began = _network(seed, samples), time.process_time()
                if team:
                    model = DistributedAgentsClassifier(samples=samples, random_state=seed, **team)
                finding.record(name, protocol.run(model))
                test, (x, y) = next(iter(protocol.tests.items()))
                finding.record(name, {f"mean agent, {test}": np.mean(model.predict_each(x) == y)})
            spent, broadcasts = time.process_time() - began, model.history_[-1]["broadcasts"]
            finding.record(name, {"broadcasts": broadcasts, "CPU s": spent})
    return finding


def _baselines(protocols: dict[int, list[_Protocol]], samples: int) -> Finding:
    finding = Finding(
        "Baselines",
        [
            _PROTOCOLS,
            "An entropy tree stands in for J48, and naive Bayes for the Bayesian network. The "
            "plain networks are the first hidden layers of the paper's; all four are '1 network'.",
        ],
    )
    methods: dict[str, tuple[float, Callable[[int], Any]]] = {
        "entropy tree (for J48)": (0.8096, partial(make_classifier, "tree")),
        "SVM": (0.7464, partial(make_classifier, "svm")),
        "naive Bayes (for the Bayesian network)": (0.7561, partial(make_classifier, "naive-bayes")),
        "network of 2 layers": (0.86, partial(_network, samples=samples, hidden=(20, 60))),
        "network of 3 layers": (0.89, partial(_network, samples=samples, hidden=(20, 60, 30))),
    }
    for name, (claim, make) in methods.items():
        finding.record(name, {"claimed": claim})
        for seed, pair in protocols.items():
            progress.begin(f"{name}, seed {seed}")
            for protocol in pair:
                finding.record(name, protocol.run(make(seed)))
    return finding


def _sweeps(protocols: dict[int, _Protocol], samples: int) -> Finding:
    finding = Finding(
        "Sweeps",
        [
            f"Accuracy of one network on the random split, drawing {samples:,} rows each time. "
            "Nothing else here is chosen by these figures.",
            "The paper finds 0.001, 4 layers and batches of 20,000 best.",
        ],
        _FORMATS,
    )
    sweeps: dict[str, dict[str, Any]] = {}
    for rate in (1e-4, 1e-3, 1e-2, 1e-1):
        sweeps[f"learning rate {rate:g}"] = {"learning_rates": (rate,)}
    for depth in range(3, 8):
        sweeps[f"{depth} layers of 100"] = {"hidden": (100,) * depth}
    for size in (2000, 5000, 20_000, 50_000):
        sweeps[f"batches of {size:,}"] = {"batch_sizes": (size,)}
    for name, changes in sweeps.items():
        for seed, protocol in protocols.items():
            progress.begin(f"{name}, seed {seed}")
            began = time.process_time()
            figures = protocol.run(_network(seed, samples, **changes))
            finding.record(name, {**figures, "CPU s": time.process_time() - began})
    return finding
