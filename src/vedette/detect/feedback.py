"""Each detector's recent accuracy and cost, which the path policy acts on."""

from collections.abc import Mapping
from dataclasses import astuple

import numpy as np
from numpy.typing import NDArray

from vedette.features.behaviour.catalogue import Matrix
from vedette.records.detectors import Record, share_right
from vedette.records.taxonomy import DETECTED_FAMILIES, Family

_REMEMBERED_CALLS, _REMEMBERED_CLAIMS = 5000, 500
_DEAREST = 30.0  # times the typical detector; beyond it, dearer changes nothing
_TOLERATED = 0.02  # of the audited windows, those that the short path may have misnamed


class Feedback:
    """The detection thread notes. Others may read `records`, and replace `trust`."""

    def __init__(self, records: Mapping[Family, Record] | None = None) -> None:
        kept = [astuple((records or {}).get(family, Record())) for family in DETECTED_FAMILIES]
        self._calls, self._seconds, self._claims, self._upheld = np.array(kept, float).T
        self.trust: Mapping[Family, float] = {}  # from the operator's verdicts
        self._audited = self._misnamed = 0.0

    @property
    def records(self) -> dict[Family, Record]:
        table = np.column_stack([self._calls, self._seconds, self._claims, self._upheld])
        return {f: Record(*row) for f, row in zip(DETECTED_FAMILIES, table.tolist(), strict=True)}

    @property
    def path_is_sound(self) -> bool:
        """Whether the audits bear the policy out. While they do not, it chooses only the order."""
        return self._misnamed <= _TOLERATED * (self._audited + 100)

    def conditions(self) -> Matrix:
        """Each detector's accuracy, and then its cost beside that of the typical one."""
        accuracy = [
            share_right(upheld, claims) * self.trust.get(family, 1)
            for family, upheld, claims in zip(
                DETECTED_FAMILIES, self._upheld.tolist(), self._claims.tolist(), strict=True
            )
        ]
        timed = (self._calls > 0) & (self._seconds > 0)
        costs = np.ones(len(timed))
        if timed.any():
            each = self._seconds[timed] / self._calls[timed]
            costs[timed] = (each / np.sort(each)[len(each) // 2]).clip(1 / _DEAREST, _DEAREST)
        return np.concatenate([accuracy, costs], dtype=np.float32)

    def note_costs(self, calls: NDArray[np.int64], seconds: Mapping[str, float]) -> None:
        kept = np.exp(-calls / _REMEMBERED_CALLS)
        self._calls = kept * self._calls + calls
        self._seconds = kept * self._seconds + [seconds.get(f, 0) for f in DETECTED_FAMILIES]

    def note_claims(self, claims: Matrix) -> None:
        """Of windows that took the full chain whatever the policy said: 0 where there is none."""
        made = np.count_nonzero(claims, axis=0)
        upheld = np.bincount(claims[claims.any(axis=1)].argmax(axis=1), minlength=len(made))
        kept = np.exp(-made / _REMEMBERED_CLAIMS)
        self._claims, self._upheld = kept * self._claims + made, kept * self._upheld + upheld

    def note_audit(self, misnamed: NDArray[np.bool_]) -> None:
        kept = np.exp(-len(misnamed) / _REMEMBERED_CLAIMS)
        self._audited = kept * self._audited + len(misnamed)
        self._misnamed = kept * self._misnamed + np.count_nonzero(misnamed)
