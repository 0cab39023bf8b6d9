"""How far a window lies from all the harmless traffic that a model has seen.

The gate knows only the attacks that it was shown. This measure was shown none, so it holds for a
new kind too. Rare honest traffic is also far, so it never alerts alone: it raises the gate's odds.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vedette.detect.ripeness import may_be_strange
from vedette.features.behaviour.catalogue import Matrix, select

# Places are whole numbers, so sums are exact in 32 bits and no batch size changes a distance.
_STEPS = 255
_SPACING = 0.75  # between landmarks, where 1 is the whole range of one column
_USUAL_DISTANCE, _LOG_ODDS_A_UNIT = 0.5, 5.0
_AT_ONCE = 256


@dataclass(frozen=True)
class Landmarks:
    """Harmless windows, spread so that every other one is near some of them.

    Each column runs on a logarithmic scale up to its ceiling. Beyond that more is no stranger, or
    every server would be strange once it had been up for long enough.
    """

    ceilings: dict[str, float]
    places: NDArray[np.uint8]

    @classmethod
    def among(cls, harmless: Matrix, columns: tuple[str, ...]) -> Self:
        ceilings = np.quantile(select(harmless, columns), 0.99, axis=0).clip(1).round(2)
        by_name = dict(zip(columns, ceilings.tolist(), strict=True))
        return cls(by_name, np.empty((0, len(columns)), np.uint8)).covering(harmless)

    def covering(self, harmless: Matrix) -> Self:
        """With a further landmark wherever one of these windows has none near."""
        places, reach = self.places.astype(np.float32), (_SPACING * _STEPS) ** 2
        for batch in _batches(self._places_of(harmless)):
            strange, found = batch[_nearest(batch, places) > reach], []
            while len(strange):
                found.append(strange[:1])
                strange = strange[np.square(strange - strange[0]).sum(axis=1) > reach]
            places = np.concatenate([places, *found])
        return type(self)(self.ceilings, places.astype(np.uint8))

    def distances(self, features: Matrix) -> Matrix:
        squares = [_nearest(batch, self._points) for batch in _batches(self._places_of(features))]
        return (np.sqrt(np.concatenate(squares)) / _STEPS).astype(np.float32)

    def suspicion(self, gate: Matrix, features: Matrix) -> Matrix:
        """The gate's probabilities, raised for strange windows and lowered for familiar ones."""
        excess = self.distances(features) - _USUAL_DISTANCE
        excess[(excess > 0) & ~may_be_strange(features)] = 0
        raised = gate * np.exp(_LOG_ODDS_A_UNIT * excess)
        return np.asarray(raised / (raised + (1 - gate)), np.float32)

    @cached_property
    def _points(self) -> Matrix:
        return self.places.astype(np.float32)

    def _places_of(self, features: Matrix) -> Matrix:
        ceilings = np.array([*self.ceilings.values()])
        values = select(features, tuple(self.ceilings)).clip(0, ceilings)
        places: Matrix = (np.log1p(values) / np.log1p(ceilings) * _STEPS).round().astype(np.float32)
        return places


def _batches(rows: Matrix) -> list[Matrix]:
    return np.array_split(rows, len(rows) // _AT_ONCE + 1)


def _nearest(rows: Matrix, places: Matrix) -> Matrix:
    """The square of each row's distance to its nearest place."""
    apart = np.einsum("ij,ij->i", places, places) - 2 * rows @ places.T
    squares: Matrix = apart.min(axis=1, initial=np.inf) + np.square(rows).sum(axis=1)
    return squares
