import numpy as np
import pytest
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from tests.flow_tables import measures
from vedette import learn

TREE = DecisionTreeClassifier(random_state=0)
SHORT = {"max_epochs": 5, "steps": 1, "learning_rate": 0.02}
ESTIMATORS = [
    learn.FiniteImputer(),
    learn.SignedLog(),
    learn.RedundancyFilter(),
    learn.EntropyTreeSelector(count=2),
    learn.FisherSelector(count=2),
    learn.VarianceSelector(count=2),
    learn.CountSweep(learn.FisherSelector(), TREE, counts=(1, 2)),
    learn.Resampled(TREE, max_rows=250, min_rows=3),
    learn.BudgetedClassifier(GaussianNB(), false_alarms=0.05),
    learn.BoostedDetector(trees=5, false_alarms=0.05),
    learn.HierarchicalClassifier(TREE, TREE, TREE),
    learn.MLPClassifier(hidden=(16,), **SHORT),
    learn.CNNClassifier(filters=8, units=16, pool=2, **SHORT),
    learn.LSTMClassifier(units=16, length=1, **SHORT | {"learning_rate": 0.1}),
    learn.DQNClassifier(hidden=(16,), batch_size=32, memory=600, **SHORT),
    learn.PPOClassifier(hidden=(16,), epochs=1, **SHORT),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda one: type(one).__name__)
def test_scikit_learn_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 30
    assert {
        one["check_name"]: one["exception"] for one in results if one["status"] == "failed"
    } == {}


def test_stand_ins_come_from_the_training_rows():
    imputer = learn.FiniteImputer().fit([[1], [2], [9], [np.inf], [np.nan]])
    assert imputer.transform([[np.nan], [np.inf], [-np.inf], [50]]).ravel().tolist() == [
        2,
        9,
        1,
        50,
    ]


def test_constant_and_correlated_columns_are_dropped():
    first, second = np.random.default_rng(0).random((2, 100))
    rows = np.c_[first, np.ones(100), 3 - 2 * first, second]
    assert learn.RedundancyFilter().fit(rows).get_support().tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({"undersample": True}, [22, 20, 2]),
        ({"max_rows": 32}, [15, 15, 2]),
        ({"min_rows": 30}, [100, 30, 30]),
    ],
)
def test_resampling_gives_the_stated_class_sizes(settings, sizes):
    labels = np.repeat([0, 1, 2], [100, 20, 2])
    model = learn.Resampled(GaussianNB(), **settings).fit(np.arange(122)[:, None], labels)
    assert model.estimator_.class_count_.tolist() == sizes


@pytest.mark.parametrize("selector", [learn.EntropyTreeSelector, learn.FisherSelector])
def test_selectors_find_the_telling_columns(selector):
    kinds, rows = measures(500, 12)
    assert selector(count=3).fit(rows, kinds).get_support(indices=True).tolist() == [1, 2, 3]


def test_variance_is_ranked_after_scaling():
    rows = np.c_[np.r_[1e6, np.zeros(99)], np.arange(100) % 2]
    assert learn.VarianceSelector().fit(rows, rows[:, 1]).ranking.tolist() == [1, 0]


def test_the_sweep_keeps_the_fewest_features_that_serve():
    kinds, rows = measures(500, 12)
    sweep = learn.CountSweep(learn.FisherSelector(), TREE, counts=(1, 2, 3, 6))
    assert make_pipeline(sweep, clone(TREE)).fit(rows, kinds).score(rows, kinds) == 1
    assert (sweep.count_, sweep.accuracies_[3]) == (3, 1)


def test_three_levels_name_the_subtype_within_its_family():
    kinds, rows = measures(500, 5)
    labels = np.array(["benign", "hulk", "loris", "scan"])[kinds]
    families = {"hulk": "dos", "loris": "dos"}
    model = learn.HierarchicalClassifier(TREE, GaussianNB(), TREE, families).fit(rows, labels)
    assert sorted(len(namer.classes_) for namer in model.namers_.values()) == [1, 2]
    assert (model.predict(rows) == labels).mean() > 0.99
    assert "benign" not in model.predict_type(rows)


@pytest.mark.parametrize(
    "detector",
    [
        learn.BudgetedClassifier(GaussianNB(), false_alarms=0.05),
        learn.BoostedDetector(false_alarms=0.05, spend=True, trees=20),
    ],
)
def test_a_false_alarm_budget_holds_on_new_rows(detector):
    random = np.random.default_rng(0)
    attack = np.arange(4000) % 2
    detector.fit(random.normal(attack[:, None], 1, (4000, 3)), attack)
    assert 0.03 < detector.predict(random.normal(0, 1, (10_000, 3))).mean() < 0.065
    assert detector.held_out_.false_alarm_rate <= 0.05


def test_a_large_table_is_fitted_once_with_a_fifth_held_out(monkeypatch):
    monkeypatch.setattr("vedette.learn.thresholds.LARGE_ROWS", 1000)
    monkeypatch.setattr("vedette.learn.thresholds._ENOUGH_HELD_ROWS", 200)
    kinds, rows = measures(1000, 5)
    model = learn.BudgetedClassifier(GaussianNB()).fit(rows, kinds > 0)
    assert model.estimator_.class_count_.sum() == 1000 - model.held_out_.rows
    assert model.held_out_.rows == pytest.approx(200, abs=1)


def test_holding_out_types_finds_that_blends_catch_new_ones():
    """A benign row's columns are all low or all high. Each type of attack flips one of them."""
    random = np.random.default_rng(0)
    kinds = random.choice(5, 4000, p=[0.6, 0.1, 0.1, 0.1, 0.1])
    high = random.integers(2, size=(4000, 1)) ^ (kinds[:, None] == np.arange(1, 7))
    rows, known = 10 * high + random.normal(size=high.shape), kinds != 4
    model = learn.BoostedDetector(trees=30).fit(rows[known], kinds[known] > 0, kinds[known])
    assert model.blended_
    assert model.score(rows[known], kinds[known] > 0) > 0.99
    assert model.predict(rows[~known]).mean() > 0.5
