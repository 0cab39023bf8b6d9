"""The recipe for the default model, and for every held-out copy of it."""

import zlib
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from vedette.features.behaviour.catalogue import Matrix
from vedette.learn import progress
from vedette.learn.captures import boosting, thresholds
from vedette.learn.captures.boosting import Ensemble
from vedette.learn.captures.corpus import Capture
from vedette.learn.captures.examples import Examples, examples_of
from vedette.learn.captures.mixing import mixed_into, one_way

FOLDS = 8
_ROWS_A_CAPTURE = 100
_WEIGHTS = {"benign": 1.5, "clear": 1.5, "hard": 0.5}  # beside 1 for a simulated recording
_MIXTURES = 2


class Recipe:
    """Folds are groups of whole sources. A mixture stays inside one, so it follows the split."""

    def __init__(self, corpus: Sequence[Capture], simulated: Examples, seed: int) -> None:
        self.corpus, self.simulated, self.seed = corpus, simulated, seed
        self.folds = _folds(corpus)
        progress.begin("Describing the real captures")
        self.windows = {
            capture.name: examples_of(capture.recording, capture.families[1:]) for capture in corpus
        }
        self.real = [Examples.joined(self._examples(fold)) for fold in self.folds]
        progress.begin("Fitting to the simulator")
        self.base = boosting.fit(simulated, seed)
        self._adapted: dict[frozenset[int], Ensemble] = {}

    def without(self, *held: int) -> Ensemble:
        """The model, thresholds and all, made with no sight of the held folds."""
        inner = [fold for fold in range(len(self.folds)) if fold not in held]
        benign = [peaks for fold in inner for peaks in self._benign_peaks(fold, held)]
        return self._adapt(held).with_thresholds(thresholds.within_budget(benign))

    def _benign_peaks(self, fold: int, held: Iterable[int]) -> list[Matrix]:
        model = self._adapt([fold, *held]).model()
        benign = (one for one in self.folds[fold] if one.teaches and not one.families)
        return [thresholds.peaks(model, self.windows[capture.name].features) for capture in benign]

    def _adapt(self, held: Iterable[int]) -> Ensemble:
        key = frozenset(held)
        if key not in self._adapted:
            most = 1 + len(self.folds) + len(list(combinations(self.folds, 2)))
            progress.begin(f"Adapting to real traffic ({len(self._adapted) + 1} of up to {most})")
            real = Examples.joined(rows for fold, rows in enumerate(self.real) if fold not in key)
            self._adapted[key] = boosting.adapt(self.base, real, self.simulated, self.seed)
        return self._adapted[key]

    def _examples(self, fold: Sequence[Capture]) -> Iterable[Examples]:
        benign = [one.recording for one in fold if one.teaches and not one.families]
        for capture in fold:
            if not capture.teaches:
                continue
            rng = np.random.default_rng([self.seed, zlib.crc32(capture.name.encode())])
            recording, weight = capture.recording, _WEIGHTS[capture.grade]
            yield self.windows[capture.name].thinned(_ROWS_A_CAPTURE, rng).weighted(weight)
            variants = [one_way(recording, rng)]
            if benign and recording.truth.max() > 0:
                size = 2 * len(recording.packets)
                variants += [mixed_into(recording, benign, size, rng) for _ in range(_MIXTURES)]
            for variant in variants:
                rows = examples_of(variant, capture.families[1:])
                yield rows.thinned(_ROWS_A_CAPTURE, rng).weighted(weight / 3)


def _folds(corpus: Sequence[Capture]) -> list[list[Capture]]:
    """Deal out the sources, largest first, so that each fold gets attacks and benign traffic."""
    sources: dict[str, list[Capture]] = {}
    for capture in corpus:
        sources.setdefault(capture.source, []).append(capture)
    folds: list[list[Capture]] = [[] for _ in range(min(FOLDS, len(sources)))]

    def count(captures: Sequence[Capture], *, hostile: bool) -> int:
        return sum(bool(capture.families) == hostile for capture in captures)

    for captures in sorted(sources.values(), key=lambda group: (-len(group), group[0].source)):
        hostile = count(captures, hostile=True) >= count(captures, hostile=False)
        min(folds, key=lambda fold: (count(fold, hostile=hostile), len(fold))).extend(captures)
    return folds
