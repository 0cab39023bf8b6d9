"""Networks whose normal traffic trips a model: one habit, kept by many hosts, each in its way."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from vedette.detect.model import Model
from vedette.learn.captures.scoring import incidents_in
from vedette.records.packets import SECOND
from vedette.records.recordings import Recording
from vedette.simulate.dice import Dice
from vedette.simulate.scenarios import BENIGN, EPOCH, labelled

T = TypeVar("T")

_SPREAD = 0.1  # of each size, rate and period from host to host, as a logarithm
_LOSS = 0.02


class Habit(Protocol):
    @property
    def name(self) -> str: ...

    def on_host(self, host: int) -> Recording:
        """Under other addresses, and never the same packets twice."""


class Habitual(Dice):
    """Single draws make the habit and are the same on every host. Draws of arrays are its own."""

    def __init__(self, habit: Sequence[int], host: int) -> None:
        self._habit = np.random.default_rng(habit)
        super().__init__((*habit, host + 1))

    def chance(self, probability: float) -> bool:
        return bool(self._habit.random() < probability)

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._habit.random() * len(options))]

    def whole(self, low: int, high: int) -> int:
        return low + int(self._habit.random() * (high + 1 - low))

    def between(self, low: float, high: float) -> float:
        return low + self._habit.random() * (high - low)

    def log(self, low: float, high: float) -> float:
        usual = np.exp(self.between(np.log(low), np.log(high)) + self.rng.normal(0, _SPREAD))
        return float(min(max(usual, low), max(low, high * 0.9999)))

    def port(self, usual: Sequence[int], odd: float = 0.15) -> int:
        return self.whole(80, 65000) if self.chance(odd) else self.pick(usual)


@dataclass(frozen=True)
class SimulatedHabit:
    name: str
    seed: int

    def on_host(self, host: int) -> Recording:
        dice = Habitual((zlib.crc32(self.name.encode()), self.seed), host)
        recording = Recording.merged([labelled(BENIGN[self.name](dice), "benign")])
        return _moved(recording, self.name, host)


@dataclass(frozen=True)
class RecordedHabit:
    """A real capture, a little faster or slower on each host, and with other packets lost."""

    name: str
    recording: Recording

    def on_host(self, host: int) -> Recording:
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), host])
        copy = self.recording.where(rng.random(len(self.recording.packets)) >= _LOSS)
        packets = copy.packets.copy()
        elapsed = packets["time"] - packets["time"].min()
        packets["time"] = elapsed * np.exp(rng.normal(0, _SPREAD))
        return _moved(replace(copy, packets=packets), self.name, host)


def _moved(recording: Recording, name: str, host: int) -> Recording:
    mask = zlib.crc32(f"{name} {host}".encode()) & 0x0FFF_FF00
    return recording.readdressed(mask).shifted(EPOCH + host * 86_400 * SECOND)


def trips(model: Model, habit: Habit) -> bool:
    """Whether it alerts on most hosts, judged by hosts that no experiment uses."""
    alerts = (bool(incidents_in(model, habit.on_host(1000 + host))[0]) for host in range(4))
    return next(alerts) and sum(alerts) >= 2


def tripping_habits(model: Model, first_seed: int, rounds: int) -> Iterator[SimulatedHabit]:
    """Try every harmless scenario so many times."""
    for seed in range(first_seed, first_seed + rounds):
        yield from (h for name in BENIGN if trips(model, h := SimulatedHabit(name, seed)))
