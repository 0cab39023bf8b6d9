"""The workbench: flow tables, the papers' methods as scikit-learn estimators, and honest scores.

- `tables` reads files, `splits` divides rows, and `encoding` turns columns into a matrix.
- `cleaning`, `selection`, `boosting`, `neural` and `hierarchy` hold the estimators; `methods`
  names them. `training` fits one and `export` converts it, which gives a `model`, and
  `adapting` lets a saved PPO detector go on learning.
- `evaluation` scores a model by `metrics`; `reproduce` reruns the papers.
- For the model that judges packets, `captures` trains it and `loop` teaches it from verdicts.

Names are imported when first used. Reading, predicting and scoring need no training library, and
only `neural` and `loop` load PyTorch.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "adapting": ["adapt"],
    "boosting": ["BoostedDetector"],
    "cleaning": ["FiniteImputer", "RedundancyFilter", "Resampled", "SignedLog"],
    "encoding": ["encode", "fit_columns"],
    "evaluation": ["evaluate"],
    "graph": ["CombinedSelector", "ForestSelector", "PageRankSelector"],
    "hierarchy": ["HierarchicalClassifier"],
    "methods": ["make_classifier"],
    "metrics": ["score_detection", "score_naming"],
    "model": ["TableModel"],
    "neural.agents": ["DistributedAgentsClassifier"],
    "neural.dqn": ["DQNClassifier"],
    "neural.ppo": ["PPOClassifier"],
    "neural.supervised": ["CNNClassifier", "LSTMClassifier", "MLPClassifier"],
    "selection": ["CountSweep", "EntropyTreeSelector", "FisherSelector", "VarianceSelector"],
    "splits": ["random_split", "time_split"],
    "tables": ["Table", "read_table"],
    "thresholds": ["BudgetedClassifier"],
    "training": ["Recipe", "train"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
