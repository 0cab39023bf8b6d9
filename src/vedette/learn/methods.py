"""Every method and selector under the name that `vedette train` knows it by."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from vedette.learn.boosting import BoostedDetector
from vedette.learn.choices import Method, Selection
from vedette.learn.cleaning import Resampled, SignedLog
from vedette.learn.cores import cores
from vedette.learn.graph import CombinedSelector, ForestSelector, PageRankSelector
from vedette.learn.selection import (
    EntropyTreeSelector,
    FisherSelector,
    RankingSelector,
    VarianceSelector,
)

KNN_ROWS = 20_000
SVM_ROWS = 10_000
FOREST_ROWS = 200_000

SELECTORS: dict[Selection, Callable[..., RankingSelector]] = {
    Selection.ENTROPY_TREE: EntropyTreeSelector,
    Selection.FISHER: FisherSelector,
    Selection.VARIANCE: VarianceSelector,
    Selection.FOREST: ForestSelector,
    Selection.PAGERANK: PageRankSelector,
    Selection.COMBINED: CombinedSelector,
}
_NETWORKS = {
    Method.MLP: ("supervised", "MLPClassifier"),
    Method.CNN: ("supervised", "CNNClassifier"),
    Method.LSTM: ("supervised", "LSTMClassifier"),
    Method.DQN: ("dqn", "DQNClassifier"),
    Method.PPO: ("ppo", "PPOClassifier"),
    Method.EDT_PPO: ("ppo", "PPOClassifier"),
}


def make_classifier(method: Method | str, seed: int = 0) -> Any:
    """A classifier of any number of classes, with the scaling and sampling that it needs."""
    match method := Method(method):
        case Method.NAIVE_BAYES:
            return _scaled(GaussianNB(var_smoothing=1e-2))
        case Method.KNN:
            return Resampled(
                _scaled(KNeighborsClassifier()), KNN_ROWS, min_rows=3, random_state=seed
            )
        case Method.SVM:
            return Resampled(_scaled(SVC(C=100)), SVM_ROWS, random_state=seed)
        case Method.TREE:
            return DecisionTreeClassifier(criterion="entropy", random_state=seed)
        case Method.FOREST:
            return Resampled(_forest(100, seed), FOREST_ROWS, random_state=seed)
        case Method.AUTO:
            return Resampled(_forest(30, seed), FOREST_ROWS // 2, random_state=seed)
        case Method.BOOSTED:
            return _boosted(seed)
        case Method.STACKING:
            members = [
                ("forest", _forest(50, seed)),
                ("boosted", _boosted(seed)),
                ("bayes", make_classifier(Method.NAIVE_BAYES)),
            ]
            stack = StackingClassifier(members, LogisticRegression(max_iter=500), cv=3)
            return Resampled(stack, FOREST_ROWS, min_rows=3, random_state=seed)
        case _:
            module, name = _NETWORKS[method]  # PyTorch is loaded only for these
            return getattr(import_module(f"vedette.learn.neural.{module}"), name)(random_state=seed)


def make_detector(method: Method | str, seed: int = 0) -> Any:
    """A classifier of attack against benign."""
    if method == Method.AUTO:
        return BoostedDetector(random_state=seed)
    return make_classifier(method, seed)


def _scaled(estimator: Any) -> Any:
    return make_pipeline(SignedLog(), MinMaxScaler(), estimator)


def _forest(trees: int, seed: int) -> Any:
    # The cap on leaves bounds the graph, which would grow with every noisy row.
    return RandomForestClassifier(trees, max_leaf_nodes=2000, n_jobs=cores(), random_state=seed)


def _boosted(seed: int) -> Any:
    # Without the penalty, boosting diverges on classes of a few rows.
    return LGBMClassifier(
        reg_lambda=1, importance_type="gain", n_jobs=cores(), random_state=seed, verbose=-1
    )
