"""The analytic hierarchy process: weights from pairwise judgements, and a test of their sense."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vedette.errors import VedetteError

MAX_CONSISTENCY_RATIO = 0.10
# Saaty's table of 1980.
_RANDOM_INDEX = {3: 0.58, 4: 0.90, 5: 1.12, 6: 1.24, 7: 1.32, 8: 1.41, 9: 1.45, 10: 1.49}

_Pairs = dict[tuple[int, int], float]


@dataclass(frozen=True, slots=True)
class Priorities:
    weights: dict[str, float]  # they sum to 1
    eigenvalue: float
    consistency_index: float
    consistency_ratio: float


def prioritise(
    items: Sequence[str], judgements: Mapping[str, Mapping[str, float]], key: str
) -> Priorities:
    """Weigh `items`, refusing judgements that contradict each other. `key` names them in errors."""
    pairs = _pairs(items, judgements, key)
    if apart := _unlinked(len(items), pairs):
        raise VedetteError(f"{key}: no judgement links {items[min(apart)]} to {items[0]}")
    weights, eigenvalue = _principal(len(items), pairs)
    index = max(eigenvalue - len(items), 0) / max(len(items) - 1, 1)
    ratio = index / _RANDOM_INDEX[min(len(items), 10)] if len(items) > 2 else 0.0
    if ratio > MAX_CONSISTENCY_RATIO:
        (a, b), implied = _worst_fit(len(items), pairs)
        raise VedetteError(
            f"{key}: the judgements contradict each other (consistency ratio {ratio:.2f}, above "
            f"{MAX_CONSISTENCY_RATIO:.2f}). The one that fits worst is {items[a]}.{items[b]} = "
            f"{pairs[a, b]:g}; the others imply {implied:.2g}"
        )
    return Priorities(dict(zip(items, weights, strict=True)), eigenvalue, index, ratio)


def _pairs(items: Sequence[str], judgements: Mapping[str, Mapping[str, float]], key: str) -> _Pairs:
    pairs: _Pairs = {}
    for more, others in judgements.items():
        for less, times in others.items():
            for name in (more, less):
                if name not in items:
                    raise VedetteError(f"{key}: {name!r} is not one of {', '.join(items)}")
            a, b = items.index(more), items.index(less)
            if a == b:
                if times != 1:
                    raise VedetteError(f"{key}: {more} is compared with itself")
            elif (b, a) not in pairs:
                pairs[a, b] = times
            elif abs(times * pairs[b, a] - 1) > 0.05:
                raise VedetteError(f"{key}: {more}.{less} contradicts {less}.{more}; keep one")
    return pairs


def _unlinked(size: int, pairs: _Pairs) -> set[int]:
    reached = {0}
    for _ in range(size):
        reached.update(*(pair for pair in pairs if not reached.isdisjoint(pair)))
    return set(range(size)) - reached


def _principal(size: int, pairs: _Pairs) -> tuple[list[float], float]:
    import numpy as np  # here, so that listing stored risk does not wait for it

    matrix = np.zeros((size, size))
    for (a, b), times in pairs.items():
        matrix[a, b], matrix[b, a] = times, 1 / times
    # Harker's method: a pair that was left out adds 1 to the diagonal of both its rows.
    np.fill_diagonal(matrix, (matrix == 0).sum(axis=1))
    values, vectors = np.linalg.eig(matrix)
    first = values.real.argmax()
    vector = np.abs(vectors[:, first].real)
    return (vector / vector.sum()).tolist(), float(values[first].real)


def _worst_fit(size: int, pairs: _Pairs) -> tuple[tuple[int, int], float]:
    """The judgement without which the rest agree best, and the value that they imply for it."""
    trials = []
    for a, b in pairs:
        rest = {pair: times for pair, times in pairs.items() if pair != (a, b)}
        if not _unlinked(size, rest):
            weights, eigenvalue = _principal(size, rest)
            trials.append((eigenvalue, (a, b), weights[a] / weights[b]))
    return min(trials)[1:]
