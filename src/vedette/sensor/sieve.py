"""Holding events back, as a silence does, without breaking an incident's story."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from vedette.records.incidents import IncidentEvent, Phase

Filter: TypeAlias = Callable[[IncidentEvent], IncidentEvent | None]
"""Gives an event back, changed or not, or None to hold it back."""


class Sieve:
    """Applies filters, while every incident that gets through has one start and one end."""

    def __init__(self) -> None:
        self.filters: list[Filter] = []
        self.open: dict[str, int] = {}  # each announced incident, with its latest event's time

    def sift(self, event: IncidentEvent) -> IncidentEvent | None:
        passed: IncidentEvent | None = event
        for sift in self.filters:
            passed = passed and sift(passed)
        id = event.incident.id
        known = self.open.get(id)
        if event.phase is Phase.END:
            if known is None:
                return passed
            passed = passed or event
            del self.open[id]
        elif passed is None:
            return None
        else:
            passed = replace(passed, phase=Phase.START if known is None else Phase.UPDATE)
            self.open[id] = max(passed.time, known or 0)
        # The knowledge base ignores an event older than the last, as after the clock is set back.
        return replace(passed, time=max(passed.time, known or 0))
