"""The simulator's part of the training set."""

from collections.abc import Mapping

import numpy as np

from vedette.learn import progress
from vedette.learn.captures.examples import Examples, examples_of
from vedette.simulate.scenarios import ATTACKS, BENIGN, simulate

_ROWS_A_RECORDING = 30
# How many times the usual number of recordings a scenario needs to cover its tools and styles.
_VARIETY = {
    **dict.fromkeys(("guessing", "udp-flood"), 6),
    **dict.fromkeys(("host-sweep", "port-scan", "polling", "request-flood"), 4),
    **dict.fromkeys(("syn-flood", "other", "slow-headers", "scripted-logins"), 3),
    "login-loop": 4,
    **dict.fromkeys(("beacon-new-connections", "beacon-one-connection", "keep-alive"), 3),
    **dict.fromkeys(("browsing", "peer-to-peer", "media", "monitoring", "dead-server"), 2),
    **dict.fromkeys(("fetching-files", "paced-datagrams", "spreading", "spraying"), 2),
    **dict.fromkeys(("nat-gateway", "idle-connections", "lookups", "pulsing", "slow-body"), 2),
    **dict.fromkeys(("crawler", "slow-read", "proxy", "video", "long-session", "transfer"), 2),
    **dict.fromkeys(("ack-flood", "icmp-flood", "upload-flood", "gallery"), 2),
}


def plan(size: int) -> dict[str, int]:
    """How many recordings of each scenario to make."""
    return {name: size * _VARIETY.get(name, 1) for name in (*ATTACKS, *BENIGN)}


def simulated_examples(recordings: Mapping[str, int], reserve: int = 0) -> Examples:
    parts: list[Examples] = []
    progress.begin("Simulating attacks and their lookalikes")
    for name, count in recordings.items():
        progress.advance(len(parts) / sum(recordings.values()))
        for seed in range(count):
            examples = examples_of(simulate(name, seed))
            parts.append(examples.thinned(_ROWS_A_RECORDING, np.random.default_rng(seed), reserve))
    return Examples.joined(parts)
