"""Random draws, and the network that a scenario takes place on."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Values: TypeAlias = Array | float
"""One value for each item, or one for all."""

T = TypeVar("T")

WEB_PORTS = (80, 80, 80, 443, 443, 443, 8080, 8000, 8443, 5000, 3000)


class Dice:
    """Seeded draws. With `beyond`, the parameters that define an attack leave their ranges."""

    def __init__(self, seed: Sequence[int], *, beyond: bool = False) -> None:
        self.rng = np.random.default_rng(seed)
        self._beyond = beyond
        self.round_trip = self.log(0.0001, 0.003) if self.chance(0.4) else self.log(0.003, 0.3)
        self.vantage = self.pick((0.02, 0.98, 0.5))  # the share of it beyond the capture point
        self.segment = self.pick((1460, 1448, 1448, 1380, 1200, 536, 8960, 30_000))  # or offloaded
        self.bandwidth = self.log(2e5, 1e8)  # bytes a second
        self.lan = self.pick((10 << 24, 0xAC10 << 16, 0xC0A8 << 16)) | self.whole(0, 255) << 8
        self.host = self.lan + self.whole(2, 254)  # stars in most scenarios, so that they overlap

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def chances(self, probability: Values, count: int) -> Array:
        return self.rng.random(count) < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.rng.integers(len(options)))]

    def whole(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def log(self, low: float, high: float) -> float:
        """Every order of magnitude between the bounds is as likely as any other."""
        return float(self.logs(low, high, 1)[0])

    def count(self, low: float, high: float) -> int:
        return int(self.log(low, high + 1))

    def logs(self, low: float, high: float, count: int) -> Array:
        return np.exp(self.rng.uniform(np.log(low), np.log(high), count))

    def defining(self, low: float, high: float) -> float:
        """Like `log`, but weak attacks, which are the hard ones, come up more often.

        Beyond the range: up to a quarter below it, or up to three times above.
        """
        if not self._beyond:
            return float(low * (high / low) ** self.rng.random() ** 1.4)
        return self.log(low * 0.75, low) if self.chance(0.5) else self.log(high, high * 3)

    def around(self, centre: Values, spread: float, count: int) -> Array:
        """Log-normal values; the spread is the standard deviation of their logarithm."""
        return centre * np.exp(self.rng.normal(0, spread, count))

    def arrivals(self, count: int, rate: float) -> Array:
        """Rising times at a mean rate: evenly paced, at random, or in clumps."""
        shape = self.pick((200, 10, 1, 1, 0.3))
        return np.cumsum(self.rng.gamma(shape, 1 / (rate * shape), count))

    def strangers(self, count: int) -> Array:
        return self.rng.integers(11 << 24, 127 << 24, count)

    def stranger(self) -> int:
        return int(self.strangers(1)[0])

    def neighbours(self, count: int) -> Array:
        """Distinct addresses in and just after the local subnet."""
        addresses: Array = self.lan + 1 + self.rng.permutation(max(254, count + 1))
        return addresses.compress(addresses != self.host)[:count]

    def someone(self) -> int:
        return self.stranger() if self.chance(0.5) else int(self.neighbours(1)[0])

    def among(self, population: Array, count: int, skew: float = 0.0) -> Array:
        """Draw with replacement; with skew, a few members are far busier than the rest."""
        places: Array = (len(population) * self.rng.random(count) ** (1 + skew)).astype(int)
        return population[places]

    def ephemeral(self, count: int) -> Array:
        if self.chance(0.5):
            return self.rng.integers(32768, 61000, count)
        low = self.pick((1025, 32768, 49152))
        steps = self.whole(0, 9000) + np.arange(count) * self.whole(1, 2)
        ports: Array = low + steps % (65536 - low)
        return ports

    def port(self, usual: Sequence[int], odd: float = 0.15) -> int:
        """One of the usual ports, or with some probability any port at all."""
        return self.count(80, 65000) if self.chance(odd) else self.pick(usual)
