"""The geometry of a feature graph: kinds of attack on the left, and their features on the right."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from heapq import nlargest

_EDGES = 32
_MOST_EACH = 8


@dataclass(frozen=True, slots=True)
class Drawing:
    subtypes: list[str]  # each column shares the height evenly
    features: dict[str, list[tuple[str, float]]]  # with the subtypes that each marks, and how well
    curves: list[tuple[str, float]]  # a path in a box of 100 by 100, and its weight


def draw_graph(edges: Iterable[tuple[str, str, float]]) -> Drawing:
    """Each subtype's strongest features, placed near the subtypes that they mark."""
    of_subtype = defaultdict(list)
    for subtype, feature, weight in edges:
        of_subtype[subtype].append((weight, feature))
    subtypes = list(of_subtype)
    marks = defaultdict(list)
    for subtype, weighted in of_subtype.items():
        for weight, feature in nlargest(min(_EDGES // len(subtypes), _MOST_EACH), weighted):
            marks[feature].append((subtype, weight))

    def centre(feature: str) -> float:
        return sum(subtypes.index(subtype) for subtype, _ in marks[feature]) / len(marks[feature])

    features = {feature: marks[feature] for feature in sorted(marks, key=centre)}
    curves = []
    for row, marked in enumerate(features.values()):
        right = 100 * (row + 0.5) / len(features)
        for subtype, weight in marked:
            left = 100 * (subtypes.index(subtype) + 0.5) / len(subtypes)
            curves.append((f"M0,{left:.2f}C50,{left:.2f} 50,{right:.2f} 100,{right:.2f}", weight))
    return Drawing(subtypes, features, curves)
