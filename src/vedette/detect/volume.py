"""How much traffic a case holds, given windows that overlap and that may be older than it."""

import numpy as np

from vedette.detect.sightings import Sighting
from vedette.features.behaviour import tables as t
from vedette.records.packets import SECOND
from vedette.records.taxonomy import Family

_CONNECTIONS, _PACKETS, _BYTES, _FAN = range(4)
_MOST_WINDOWS = 20_000


class Volume:
    """Windows of one kind are disjoint, so they add up; the kind that saw most is believed."""

    def __init__(self, first: Sighting) -> None:
        self.start = first.start
        self.end = 0
        self.peak_packets = self.peak_bytes = 0.0
        self.sources = self.targets = self.ports = 0
        self._counted: dict[tuple[object, ...], list[float]] = {}
        self._totals = np.zeros((t.KINDS, 3))
        self._second = (0, np.zeros((t.KINDS, 2)))

    @property
    def totals(self) -> tuple[int, int, int]:
        """Connections, and packets and bytes towards the targets."""
        connections, packets, size = self._totals.max(axis=0).astype(int).tolist()
        return connections, packets, size

    def add(self, sighting: Sighting) -> None:
        window, kind, pattern = sighting.window, sighting.kind, sighting.pattern
        now = [float(window[name]) for name in ("connections", "packets", "bytes", "fan")]
        key = (*window.item()[:7], int(window["first"]))
        if key not in self._counted:
            if len(self._counted) == _MOST_WINDOWS:
                return
            self._counted[key] = self._before(sighting, now)
        counted = self._counted[key]
        self._totals[kind] += [now[part] - counted[part] for part in range(_FAN)]
        counted[:_FAN] = now[:_FAN]
        self.end = max(self.end, _last_of(sighting))

        fan = int(now[_FAN] - counted[_FAN])
        if kind in (t.SERVICE, t.TARGET) and not pattern.source:
            self.sources = max(self.sources, fan)
        elif kind in (t.SWEEP, t.SUBNET) and not pattern.target:
            self.targets = max(self.targets, fan)
        elif kind == t.PAIR:
            self.ports = max(self.ports, fan)

        if self._second[0] != sighting.time:
            self._second = (sighting.time, np.zeros((t.KINDS, 2)))
        rates = self._second[1][kind]
        rates[0] += float(window["second_packets"])
        rates[1] += float(window["second_bytes"])
        self.peak_packets = max(self.peak_packets, float(rates[0]))
        self.peak_bytes = max(self.peak_bytes, float(rates[1]))

    def _before(self, sighting: Sighting, now: list[float]) -> list[float]:
        """What a window held before the attack: nothing, unless it is far older than its sample."""
        window = sighting.window
        lead = sighting.start - int(window["first"])
        by_source = sighting.kind in t.KEYED_BY_SOURCE
        if lead <= (
            max(60 * SECOND, int(window["last"]) - sighting.start) if by_source else SECOND
        ):
            self.start = min(self.start, int(window["first"]))
            return [0.0] * 4
        self.start = min(self.start, sighting.start)
        connections = max(float(window["quick_connections"]), len(sighting.sample))
        packets = max(float(window["quick_packets"]), sighting.sample["packets"][:, t.CLIENT].sum())
        size = packets * float(window["quick_bytes"]) / max(float(window["quick_packets"]), 1e-9)
        recent = (connections, packets, size, connections)
        return [max(total - part, 0) for total, part in zip(now, recent, strict=True)]


def _last_of(sighting: Sighting) -> int:
    """A scan ends with its last probe, though the scanner goes on to use what it found."""
    if sighting.family is Family.SCAN:
        sample = sighting.sample
        probes = sample["last"][sample["state"] & (t.ANSWERED | t.CONTINUED) == 0]
        if len(probes):
            return int(probes.max())
    return int(sighting.window["last"])
