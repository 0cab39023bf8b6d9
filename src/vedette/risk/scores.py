"""Scores, what they are made of, and the rule that combines them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

MAX_PARTS = 10
_BANDS = ((0.75, "critical"), (0.5, "high"), (0.25, "moderate"), (0.005, "low"))


class Level(StrEnum):
    HOST = "host"
    SUBNET = "subnet"
    AREA = "area"
    NETWORK = "network"


@dataclass(frozen=True, slots=True)
class Part:
    name: str  # a family, for a host; otherwise a member of the level below
    share: float  # of the whole score's pressure
    weight: float  # the family's danger, or the member's importance
    incidents: tuple[str, ...] = ()  # for a host: ids, the heaviest first; a capped list


@dataclass(frozen=True, slots=True)
class Score:
    level: Level
    name: str  # an address, a prefix, an area's name or "network"
    label: str  # the name that the operator gave it, if any
    parent: str  # the name of the score one level up
    importance: float  # its weight there; 1 is normal
    time: int  # the moment that it describes
    pressure: float
    value: float  # 0 to 1
    parts: tuple[Part, ...]  # the heaviest first; a capped list

    @property
    def band(self) -> str:
        return band_of(self.value)


@dataclass(frozen=True, slots=True)
class RiskPicture:
    """Everything that is at risk, the worst first at each level."""

    network: Score
    areas: tuple[Score, ...]
    subnets: tuple[Score, ...]
    hosts: tuple[Score, ...]

    def __iter__(self) -> Iterator[Score]:
        return iter((self.network, *self.areas, *self.subnets, *self.hosts))


def picture_of(scores: Iterable[Score]) -> RiskPicture:
    levels: dict[Level, list[Score]] = {level: [] for level in Level}
    for score in sorted(scores, key=lambda s: (-s.pressure * s.importance, s.name)):
        levels[score.level].append(score)
    return RiskPicture(
        levels[Level.NETWORK][0],
        tuple(levels[Level.AREA]),
        tuple(levels[Level.SUBNET]),
        tuple(levels[Level.HOST]),
    )


def band_of(value: float) -> str:
    return next((band for floor, band in _BANDS if value >= floor), "none")


def value_of(pressure: float) -> float:
    return -math.expm1(-pressure)


def diminishing(descending: Iterable[float]) -> list[float]:
    """The k-th amount counts 1/k², so any number of them add up to under 1.65 times the first."""
    return [amount / rank**2 for rank, amount in enumerate(descending, 1)]


def roll_up(
    level: Level,
    name: str,
    members: Iterable[Score],
    time: int,
    *,
    label: str = "",
    parent: str = "",
    importance: float = 1.0,
) -> Score:
    """Combine scores into one of the level above."""
    ranked = sorted(members, key=lambda member: (-member.importance * member.pressure, member.name))
    amounts = diminishing(member.importance * member.pressure for member in ranked)
    pressure = sum(amounts, 0.0)
    parts = tuple(
        Part(member.name, amount / pressure, member.importance)
        for member, amount in zip(ranked[:MAX_PARTS], amounts, strict=False)
        if amount
    )
    return Score(level, name, label, parent, importance, time, pressure, value_of(pressure), parts)
