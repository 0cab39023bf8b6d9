import json
from random import Random

import numpy as np
import pytest

from vedette.learn import DistributedAgentsClassifier
from vedette.learn.sharing import Junction, on_broadcast


@pytest.mark.parametrize(
    ("rule", "offers", "accepted"),
    [
        ("error", [0.9, 0.905, 0.91, 0.918, 0.5, 1, 1], [0.9, 0.91, 1]),
        ("accuracy", [0.5, 0.54, 0.55, 0.92, 1], [0.5, 0.55, 0.92]),
        ("off", [0.5, 1], []),
    ],
)
def test_a_set_is_accepted_only_if_it_is_a_tenth_better_than_the_record(rule, offers, accepted):
    junction = Junction(rule)
    assert [offer for offer in offers if junction.offer(offer, {"rate": offer})] == accepted
    assert junction.shared == ({"rate": accepted[-1]} if accepted else None)


def test_half_of_the_agents_adopt_a_broadcast():
    random = Random(0)
    adopted = sum(on_broadcast({"rate": 0}, {"rate": 1}, random)["rate"] for _ in range(2000))
    assert 900 < adopted < 1100


def test_sharing_lifts_the_agents_that_began_with_bad_hyper_parameters():
    rows = np.random.default_rng(0).normal(size=(1200, 4))
    labels = np.where(rows[:, 0] + rows[:, 1] > 0, "attack", "benign")
    means = {}
    for rule in ("off", "error"):
        model = DistributedAgentsClassifier(
            agents=8,
            sharing=rule,
            hidden=(16,),
            learning_rates=(1e-7, 1e-7, 0.1),
            batch_sizes=(100,),
            samples=64_000,
        ).fit(rows[:900], labels[:900])
        assert model.score(rows[900:], labels[900:]) > 0.93
        means[rule] = np.mean(model.predict_each(rows[900:]) == labels[900:])
    assert means["error"] > means["off"] + 0.1


def test_the_reproduction_scores_every_team_on_both_protocols(vedette, corpus):
    data = corpus / "tables/nsl-kdd"
    done = vedette("reproduce", "distributed-agents", "--data", data, "--quick", "--json")
    agents, baselines, sweeps = (found["rows"] for found in json.loads(done.stdout)["findings"])
    assert (len(agents), len(baselines), len(sweeps)) == (10, 5, 13)
    for row in (*agents.values(), *baselines.values()):
        assert {"random split", "KDDTest+", "KDDTest-21"} <= row.keys()
    assert agents["20 agents, not sharing"]["broadcasts"] == [0]
    assert agents["20 agents, sharing"]["broadcasts"][0] >= 1
