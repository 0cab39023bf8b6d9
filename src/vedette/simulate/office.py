"""Half an hour of a small office under attack, for the demo."""

import zlib

from vedette.records.packets import SECOND, address_halves
from vedette.records.recordings import Recording
from vedette.simulate.dice import Array, Dice
from vedette.simulate.scenarios import ATTACKS, EPOCH, SCENARIOS, labelled

_SHARED_SPACE = 100 << 24 | 64 << 16
_OPENS, _LASTS = EPOCH + 9 * 3600 * SECOND, 1800 * SECOND

# The scenario, the draw of it that fits the story, its local host, the other party, and the minute.
_STORY = (
    ("web-server", 16, "10.20.0.10", "203.0.113.5", 0),
    ("browsing", 0, "10.20.0.51", "203.0.113.6", 0),
    ("browsing", 1, "10.20.0.52", "203.0.113.7", 6),
    ("nat-gateway", 27, "10.20.0.2", "203.0.113.8", 14),
    ("video", 0, "10.20.0.53", "203.0.113.9", 3),
    ("transfer", 0, "10.20.0.54", "203.0.113.20", 11),
    ("keep-alive", 0, "10.20.0.55", "203.0.113.21", 0),
    ("monitoring", 0, "10.20.0.5", "203.0.113.22", 0),
    ("lan-chatter", 0, "10.20.0.3", "203.0.113.23", 0),
    ("beacon-new-connections", 4, "10.20.0.57", "192.0.2.99", 1),
    ("port-scan", 126, "10.20.0.22", "198.51.100.23", 4),
    ("guessing", 8, "10.20.0.22", "198.51.100.23", 7),
    ("slow-headers", 3, "10.20.0.11", "203.0.113.66", 15),
    ("syn-flood", 130, "10.20.0.10", "203.0.113.77", 22),
    ("ntp", 41, "10.20.0.12", "203.0.113.78", 26),
)


class _Cast(Dice):
    """Draws with the hosts given, and every crowd from addresses that belong to nobody."""

    def __init__(self, seed: tuple[int, int], host: str, other: str) -> None:
        super().__init__(seed)
        self.host, self._other = (address_halves(text)[1] & 0xFFFF_FFFF for text in (host, other))
        self.lan = self.host & ~0xFF

    def strangers(self, count: int) -> Array:
        return _SHARED_SPACE + self.rng.integers(0, 1 << 22, count)

    def stranger(self) -> int:
        return self._other

    def someone(self) -> int:
        return self._other


def office(seed: int = 0) -> Recording:
    parts = []
    for name, draw, host, other, minute in _STORY:
        # Training counts its seeds up from 0, so it has seen none of these.
        dice = _Cast((zlib.crc32(name.encode()), (seed + 1 << 32) + draw), host, other)
        part = labelled(SCENARIOS[name](dice), name if name in ATTACKS else "benign")
        parts.append(part.shifted(_OPENS + minute * 60 * SECOND))
    whole = Recording.merged(parts)
    return whole.where(whole.packets["time"] < _OPENS + _LASTS)
