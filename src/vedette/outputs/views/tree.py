"""Risk scores in reading order: each under the one that it is part of."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from vedette.risk import Level, Score

BELOW = {Level.NETWORK: Level.AREA, Level.AREA: Level.SUBNET, Level.SUBNET: Level.HOST}


@dataclass(frozen=True, slots=True)
class Branch:
    score: Score
    depth: int
    hidden: int = 0  # if not 0, this row stands for so many of the score's members, not shown


def branches(
    root: Score, scores: Iterable[Score], totals: Mapping[tuple[Level, str], int]
) -> list[Branch]:
    """`totals` counts all the scores of a level under a parent, whether given or not."""
    members = defaultdict(list)
    for score in scores:
        members[score.level, score.parent].append(score)

    def walk(score: Score, depth: int) -> Iterator[Branch]:
        yield Branch(score, depth)
        if score.level in BELOW:
            place = BELOW[score.level], score.name
            for member in members[place]:
                yield from walk(member, depth + 1)
            if (hidden := totals.get(place, 0) - len(members[place])) > 0:
                yield Branch(score, depth + 1, hidden)

    return list(walk(root, 0))
