"""The names that a user chooses among. The command line imports this, so it imports nothing."""

from enum import StrEnum


class Method(StrEnum):
    AUTO = "auto"  # `BoostedDetector`, and a random forest to name the attack
    NAIVE_BAYES = "naive-bayes"
    KNN = "knn"
    SVM = "svm"
    TREE = "tree"
    FOREST = "forest"
    BOOSTED = "boosted"
    STACKING = "stacking"
    MLP = "mlp"
    CNN = "cnn"
    LSTM = "lstm"
    DQN = "dqn"
    PPO = "ppo"
    EDT_PPO = "edt-ppo"  # PPO, after selection by entropy tree


class Selection(StrEnum):
    NONE = "none"
    ENTROPY_TREE = "entropy-tree"
    FISHER = "fisher"
    VARIANCE = "variance"
    FOREST = "forest"
    PAGERANK = "pagerank"
    COMBINED = "pagerank-forest"


class Split(StrEnum):
    RANDOM = "random"
    TIME = "time"


class Meter(StrEnum):
    """The program that measured a table of CICFlowMeter columns."""

    CIC_2017 = "cic-2017"  # also behind CSE-CIC-IDS2018 and CIC-DDoS2019
    CIC_V4 = "cic-v4"
    CIC_CORRECTED = "cic-corrected"
    CIC_PYTHON = "cic-python"
    VEDETTE = "vedette"
