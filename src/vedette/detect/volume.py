"""How much traffic a case holds, given windows that overlap and that may be older than it."""

from vedette.detect.sightings import Sighting
from vedette.features.behaviour import tables as t
from vedette.records.packets import SECOND
from vedette.records.taxonomy import Family

_MOST_WINDOWS = 20_000


class Volume:
    """Windows of one kind are disjoint, so they add up; the kind that saw most is believed."""

    def __init__(self, first: Sighting) -> None:
        self.start = first.start
        self.end = 0
        self.peak_packets = self.peak_bytes = 0.0
        self.sources = self.targets = self.ports = 0
        # By window: the connections, packets and bytes already counted, and its fan beforehand.
        self._counted: dict[tuple[float, ...], tuple[float, ...]] = {}
        self._totals = [[0.0, 0.0, 0.0] for _ in range(t.KINDS)]
        self._second = 0
        self._rates: dict[int, tuple[float, float]] = {}  # in that second, by kind

    @property
    def totals(self) -> tuple[int, int, int]:
        """Connections, and packets and bytes towards the targets."""
        connections, packets, size = (int(max(part)) for part in zip(*self._totals, strict=True))
        return connections, packets, size

    def add(self, sighting: Sighting) -> None:
        window, kind, pattern = sighting.window, sighting.kind, sighting.pattern
        if (counted := self._counted.get(identity := window.identity)) is None:
            if len(self._counted) == _MOST_WINDOWS:
                return
            counted = self._before(sighting)
        connections, packets, size, old_fan = counted
        self._counted[identity] = (window.connections, window.packets, window.bytes, old_fan)
        totals = self._totals[kind]
        totals[0] += window.connections - connections
        totals[1] += window.packets - packets
        totals[2] += window.bytes - size
        self.end = max(self.end, _last_of(sighting))

        fan = int(window.fan - old_fan)
        if kind in (t.SERVICE, t.TARGET) and not pattern.source:
            self.sources = max(self.sources, fan)
        elif kind in (t.SWEEP, t.SUBNET) and not pattern.target:
            self.targets = max(self.targets, fan)
        elif kind == t.PAIR:
            self.ports = max(self.ports, fan)

        if self._second != sighting.time:
            self._second, self._rates = sighting.time, {}
        packets, size = self._rates.get(kind, (0.0, 0.0))
        packets, size = packets + window.second_packets, size + window.second_bytes
        self._rates[kind] = packets, size
        self.peak_packets = max(self.peak_packets, packets)
        self.peak_bytes = max(self.peak_bytes, size)

    def _before(self, sighting: Sighting) -> tuple[float, ...]:
        """What a window held before the attack: nothing, unless it is far older than its sample."""
        window, sample = sighting.window, sighting.sample
        by_source = sighting.kind in t.KEYED_BY_SOURCE
        allowed = max(60 * SECOND, window.last - sighting.start) if by_source else SECOND
        if sighting.start - window.first <= allowed:
            self.start = min(self.start, window.first)
            return (0, 0, 0, 0)
        self.start = min(self.start, sighting.start)
        connections = max(window.quick_connections, len(sample))
        packets = max(window.quick_packets, int(sample["packets"][:, t.CLIENT].sum()))
        size = packets * window.quick_bytes / max(window.quick_packets, 1e-9)
        held = (window.connections, window.packets, window.bytes, window.fan)
        recent = (connections, packets, size, connections)
        return tuple(max(total - part, 0) for total, part in zip(held, recent, strict=True))


def _last_of(sighting: Sighting) -> int:
    """A scan ends with its last probe, though the scanner goes on to use what it found."""
    if sighting.family is Family.SCAN:
        sample = sighting.sample
        probes = sample["last"][sample["state"] & (t.ANSWERED | t.CONTINUED) == 0]
        if len(probes):
            return int(probes.max())
    return sighting.window.last
