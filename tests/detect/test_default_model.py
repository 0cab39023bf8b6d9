"""The model that ships, on simulated traffic from seeds that it was not trained on."""

import pytest

from tests.scenes import incidents_in
from vedette.records.recordings import family_of
from vedette.simulate.scenarios import ATTACKS, BENIGN, simulate

SEEDS = range(1 << 33, (1 << 33) + 6)


@pytest.mark.parametrize("name", ATTACKS)
def test_each_subtype_is_named(name):
    named = 0
    for seed in SEEDS:
        incidents = incidents_in(simulate(name, seed, clean=True))
        main = max(incidents, key=lambda incident: incident.packets, default=None)
        named += bool(main and main.family is family_of(name))
    assert named >= 4


def test_lookalikes_rarely_alert():
    alerting = [name for name in BENIGN for seed in SEEDS if incidents_in(simulate(name, seed))]
    assert len(alerting) <= 0.02 * len(BENIGN) * len(SEEDS), alerting
