"""The default detector: boosted trees, prepared for kinds of attack that training never showed.

Trees draw their boundary just around the attacks that they know, and call all else benign. So the
recipe is tried with whole attack types held out, and that trial makes two choices: whether to add
blended rows, which pull the boundary in around benign traffic, and how much of the false-alarm
budget is worth spending.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from lightgbm import LGBMClassifier
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from scipy.stats import binom, sem

from vedette.learn import progress
from vedette.learn.cores import LARGE_ROWS, side_by_side, threads_for
from vedette.learn.encoding import Matrix
from vedette.learn.splits import stratified_ranks, subsample
from vedette.learn.thresholds import (
    Scores,
    ThresholdClassifier,
    attack_scores,
    share_above,
    threshold_for,
)

_TRIAL_FOLDS = 4
_TRIAL_ROWS = 50_000
_TRIAL_BENIGN_ROWS = 1000  # fewer cannot show such small rates
_LEAST_COLUMNS = 16  # for each tree; in a narrow table, none stands in for one that is hidden
_MAX_BLENDS = 50_000
_BLEND_WEIGHT = 0.003  # of all blended rows together, against all real ones
_RATES = np.geomspace(0.001, 0.01, 10)  # the false-alarm rates at which a trial is read
_THRESHOLDS = expit(np.linspace(0, -14, 141))  # from a half downwards


@dataclass(repr=False, eq=False)
class BoostedDetector(ThresholdClassifier):
    """Attack, the second class, against benign.

    The threshold gives the fewest errors on held-out rows, supposing that `unseen_share` of future
    attacks are of new types, and keeps false alarms within `false_alarms`. With `spend`, it is
    the lowest within them. Without, a small table may pass them by as much as chance would.
    """

    false_alarms: float = 0.01
    spend: bool = False
    unseen_share: float = 0.05
    trees: int | None = None  # by default 150; on a large table, 75 that take longer steps
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike, types: ArrayLike | None = None) -> Self:
        """`types` names each row's attack. Without two of them, none can be held out."""
        rows, attack = self._two_classes(X, y)
        kinds = np.unique(attack if types is None else np.asarray(types), return_inverse=True)[1]
        kinds = np.where(attack, 1 + kinds, 0)

        self.trees_ = self.trees or (75 if len(rows) >= LARGE_ROWS else 150)
        self.blended_, self.slope_ = False, 0.0
        if len(np.unique(kinds)) > 2 and np.count_nonzero(~attack) >= _TRIAL_BENIGN_ROWS:
            progress.begin("Trying recipes on attack types held out")
            sample = subsample(kinds, _TRIAL_ROWS, self.random_state)
            plain, blended = self._try(rows[sample], kinds[sample])
            gains = (blended - plain).mean(1)
            self.blended_ = bool(gains.mean() > sem(gains))
            # Recall of a new type rises about evenly with the logarithm of the false-alarm rate.
            recall = (blended if self.blended_ else plain).mean(0)
            self.slope_ = float(np.polyfit(np.log(_RATES), recall, 1)[0])

        def choose(benign: Scores, attacks: Scores) -> float:
            budget = self.false_alarms
            if self.spend:
                return threshold_for(benign, budget)
            if len(benign) < _TRIAL_BENIGN_ROWS:  # or two unlucky rows could cost half the attacks
                budget = (binom.ppf(0.99, len(benign), budget) + 0.5) / len(benign)
            thresholds = np.maximum(_THRESHOLDS, threshold_for(benign, budget))
            rates = share_above(benign, thresholds)
            unseen = self.slope_ * np.log(np.maximum(rates, _RATES[0]))
            known = share_above(attacks, thresholds)
            caught = known + self.unseen_share * (unseen - known)
            return float(thresholds[np.argmax(len(attacks) * caught - len(benign) * rates)])

        def fit(chosen: NDArray[np.intp]) -> LGBMClassifier:
            return self._boost(rows, kinds, chosen, self.blended_)

        progress.begin("Learning attack from benign")
        self._fit_and_hold_out(fit, choose, rows, attack, self.random_state, side_by_side)
        return self

    def _try(self, rows: Matrix, kinds: NDArray[Any]) -> Scores:
        """Each attack type's recall at `_RATES` while it was held out: plain, then blended."""
        folds = (stratified_ranks(kinds, self.random_state) * _TRIAL_FOLDS).astype(int)
        names, counts = np.unique(kinds[kinds > 0], return_counts=True)
        names = names[np.argsort(-counts, kind="stable")]

        def trial(job: tuple[bool, int]) -> list[Scores]:
            blended, fold = job
            new = names[fold::_TRIAL_FOLDS]
            held = np.isin(kinds, new) | ((folds == fold) & (kinds == 0))
            model = self._boost(rows, kinds, np.flatnonzero(~held), blended)
            scores, truth = attack_scores(model, rows[held]), kinds[held]
            thresholds = np.quantile(scores[truth == 0], 1 - _RATES)
            return [share_above(scores[truth == name], thresholds) for name in new]

        jobs = list(product((False, True), range(min(_TRIAL_FOLDS, len(names)))))
        return np.concatenate(side_by_side(trial, jobs)).reshape(2, len(names), len(_RATES))

    def _boost(
        self, rows: Matrix, kinds: NDArray[Any], chosen: NDArray[np.intp], blended: bool
    ) -> LGBMClassifier:
        kinds, real = kinds[chosen], len(chosen)
        attack = kinds > 0
        # A rare type counts for more than its rows, or the trees would not trouble to learn it.
        weights = np.where(attack, np.bincount(kinds)[kinds] ** -0.5, 1)
        weights[attack] *= attack.sum() / weights[attack].sum()

        random = np.random.default_rng(self.random_state)
        blends = min(_MAX_BLENDS, real // 3) if blended else 0
        matrix = rows[np.r_[chosen, random.choice(chosen[~attack], blends)]]
        donors = rows[random.choice(chosen, blends)]
        np.copyto(matrix[real:], donors, where=random.random(donors.shape) < 0.5)
        model = LGBMClassifier(
            n_estimators=self.trees_,
            learning_rate=min(0.3, 15 / self.trees_),
            colsample_bytree=float(np.clip(_LEAST_COLUMNS / rows.shape[1], 0.5, 1)),
            min_child_samples=min(10, 1 + real // 20),
            max_bin=1023,  # exact sizes and windows tell tools apart
            min_data_in_bin=1,
            max_delta_step=10,  # or one mislabelled row in a pure leaf can wreck the sum
            importance_type="gain",
            force_col_wise=True,
            random_state=self.random_state,
            n_jobs=threads_for(real),
            verbose=-1,
        )
        return model.fit(
            matrix,
            np.r_[attack, np.ones(blends, bool)].astype(int),
            sample_weight=np.r_[weights, np.full(blends, _BLEND_WEIGHT * real / max(blends, 1))],
            callbacks=[lambda state: progress.advance((state.iteration + 1) / self.trees_)],
        )
