import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from vedette.learn import CombinedSelector, ForestSelector, PageRankSelector
from vedette.learn.graph import page_ranks, telltales


def table():
    """Column 0 gives both attacks away, 1 only the first and 2 only the second."""
    labels = np.repeat(["benign", "dns", "ntp"], 200)
    rows = np.random.default_rng(0).normal(size=(600, 8))
    rows[:, :3] += 4 * np.column_stack([labels != "benign", labels == "dns", labels == "ntp"])
    return rows, labels


def test_a_subtype_points_at_what_separates_it_even_by_spread_alone():
    rng = np.random.default_rng(0)
    ours, theirs = rng.normal(size=(2, 400, 3))
    ours[:, 2] = 0
    assert list(telltales(ours, theirs)) == [2]
    assert telltales(ours[:0], theirs) == {}


def test_page_rank_of_a_path_of_three_has_its_closed_form():
    middle = (0.05 + 0.85 * 0.1) / (1 - 0.85**2)
    ranks = page_ranks([{0: 1, 1: 1}, {0: 1, 2: 1}], 3)
    assert ranks == pytest.approx([middle, (1 - middle) / 2, (1 - middle) / 2], abs=1e-4)


def test_the_combination_is_a_fifth_forest_and_the_rest_page_rank():
    forest = ForestSelector(trees=10, count=3).fit(*table())
    graph = PageRankSelector(benign="benign", count=3).fit(*table())
    both = CombinedSelector(benign="benign", trees=10, count=3).fit(*table())
    assert graph.ranking[0] == 0
    assert both.scores_ == pytest.approx(0.2 * forest.scores_ + 0.8 * graph.scores_)
    for selector in (forest, graph, both):
        assert selector.get_support(indices=True).tolist() == [0, 1, 2]


def test_it_is_a_scikit_learn_transformer():
    check_estimator(CombinedSelector(trees=2), on_skip=None)
