"""The simulator's part of the training set."""

from collections.abc import Callable, Mapping

import numpy as np

from vedette.learn.captures.examples import Examples, examples_of
from vedette.simulate.scenarios import ATTACKS, BENIGN, simulate

_ROWS_A_RECORDING = 30
# These scenarios span the most tools and styles.
_VARIED = {
    *("syn-flood", "request-flood", "slow-headers", "port-scan", "host-sweep", "guessing"),
    *("beacon-new-connections", "beacon-one-connection", "other", "udp-flood"),
    *("browsing", "polling", "keep-alive", "scripted-logins", "peer-to-peer", "media"),
}


def plan(size: int) -> dict[str, int]:
    """How many recordings of each scenario to make."""
    return {name: size * (2 if name in _VARIED else 1) for name in (*ATTACKS, *BENIGN)}


def simulated_examples(
    recordings: Mapping[str, int], progress: Callable[[str], None] = lambda name: None
) -> Examples:
    parts = []
    for name, count in recordings.items():
        progress(name)
        for seed in range(count):
            examples = examples_of(simulate(name, seed))
            parts.append(examples.thinned(_ROWS_A_RECORDING, np.random.default_rng(seed)))
    return Examples.joined(parts)
