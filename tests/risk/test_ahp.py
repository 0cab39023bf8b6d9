import pytest

from vedette.errors import VedetteError
from vedette.risk.ahp import prioritise

# Saaty (2008), doi:10.1504/IJSSCI.2008.017590: which drinks are consumed most in the USA.
DRINKS = {
    "coffee": {"wine": 9, "tea": 5, "beer": 2, "soda": 1, "milk": 1},
    "tea": {"wine": 3},
    "beer": {"wine": 9, "tea": 3, "milk": 1},
    "soda": {"wine": 9, "tea": 4, "beer": 2, "milk": 2},
    "milk": {"wine": 9, "tea": 3},
    "water": {"coffee": 2, "wine": 9, "tea": 9, "beer": 3, "soda": 2, "milk": 3},
}
NAMES = ["coffee", "wine", "tea", "beer", "soda", "milk", "water"]


def test_the_published_example():
    result = prioritise(NAMES, DRINKS, "drinks")
    published = [0.177, 0.019, 0.042, 0.116, 0.190, 0.129, 0.327]
    assert list(result.weights.values()) == pytest.approx(published, abs=0.001)
    assert result.eigenvalue == pytest.approx(7.17663, abs=1e-5)
    assert result.consistency_ratio == pytest.approx(0.022, abs=0.001)


def test_a_reversed_judgement_is_named():
    wrong = {**DRINKS, "coffee": {**DRINKS["coffee"], "wine": 1 / 9}}
    with pytest.raises(VedetteError, match=r"fits worst is coffee\.wine"):
        prioritise(NAMES, wrong, "drinks")


def test_pairs_left_out_follow_from_the_rest():
    result = prioritise(["a", "b", "c"], {"a": {"b": 2}, "b": {"c": 3}}, "k")
    assert result.weights == pytest.approx({"a": 0.6, "b": 0.3, "c": 0.1})


@pytest.mark.parametrize(
    ("judgements", "message"),
    [
        ({"a": {"b": 2}}, "no judgement links c"),
        ({"a": {"d": 2}}, "'d' is not one of"),
        ({"a": {"b": 2}, "b": {"a": 2}}, "b.a contradicts a.b"),
        ({"a": {"a": 2}}, "itself"),
    ],
)
def test_senseless_judgements_are_refused(judgements, message):
    with pytest.raises(VedetteError, match=message):
        prioritise(["a", "b", "c"], judgements, "k")
