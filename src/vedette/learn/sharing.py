"""The distributed-agents paper's rule for sharing hyper-parameters.

Agents report their accuracy to a junction. It accepts a set of hyper-parameters that is 10% better
than its record and broadcasts it, and each agent adopts a broadcast with probability one half, so
that the agents stay diverse. A fleet and the reproduction both follow the rule from here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Literal, TypeAlias

Parameters: TypeAlias = Mapping[str, float]
Rule: TypeAlias = Literal["error", "accuracy", "off"]
"""What must be 10% better. The paper says accuracy, which cannot happen once it is above 91%."""

MARGIN = 0.1
CHANCE = 0.5


@dataclass(slots=True)
class Junction:
    rule: Rule = "error"
    record: float | None = None  # the accuracy of `shared`
    shared: Parameters | None = None
    broadcasts: int = 0

    def offer(self, accuracy: float, parameters: Parameters) -> bool:
        """Whether the set is accepted, and so must be broadcast."""
        if not self._beats_record(accuracy):
            return False
        self.record, self.shared = accuracy, dict(parameters)
        self.broadcasts += 1
        return True

    def _beats_record(self, accuracy: float) -> bool:
        if self.rule == "off":
            return False
        if self.record is None:
            return True
        if self.rule == "accuracy":
            needed = (1 + MARGIN) * self.record
        else:
            needed = self.record + MARGIN * (1 - self.record)
        return accuracy > self.record and accuracy >= needed - 1e-12


def on_broadcast(own: Parameters, shared: Parameters, random: Random) -> Parameters:
    """The set that an agent goes on with."""
    return shared if random.random() < CHANCE else own
