"""Labelled traffic from seeded scenarios, written to files and never sent.

- A scenario says who talks to whom, when, and in what exchanges. `tcp` and `datagrams` turn that
  into packets, for all its connections at once.
- Every scenario draws its own network, and its own rates, sizes and tools from wide ranges.
- Benign scenarios are chosen for looking hostile: a detector learns most from near misses.
"""

from vedette.simulate.scenarios import SCENARIOS, simulate

__all__ = ["SCENARIOS", "simulate"]
