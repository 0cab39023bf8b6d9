import numpy as np
import pytest

from vedette.detect.paths import FIREWALL
from vedette.features.behaviour.catalogue import COLUMNS, select
from vedette.learn.loop.path_policy import Flagged, PathSettings, train_path

HEALTHY = np.ones(2 * FIREWALL, np.float32)
PLAIN, EITHER, BOTH = 0, 1, 2


def toy(count, seed):
    """A window is plainly the third detector's, or either of the first two's, or a mixture."""
    rng = np.random.default_rng(seed)
    kinds, claims = rng.integers(3, size=count), np.zeros((count, FIREWALL), np.float32)
    features = rng.random((count, len(COLUMNS)), np.float32)
    features[:, 5:8] += 20 * np.eye(3)[kinds]
    coin = rng.integers(2, size=count)
    claims[kinds == PLAIN, 2] = 0.999
    claims[kinds == EITHER, coin[kinds == EITHER]] = 0.999
    claims[kinds == BOTH, 2:4] = np.where(np.eye(2)[coin[kinds == BOTH]], 0.99, 0.98)
    return Flagged(features, np.tile(np.arange(FIREWALL) < 4, (count, 1)), claims), kinds


@pytest.fixture(scope="module")
def called():
    settings = PathSettings(features=4, anchors=2)
    policy = train_path(toy(900, 0)[0], HEALTHY, settings).policy()
    windows, kinds = toy(300, 1)

    def walk(kind, changes=()):
        """How often each detector is called. It fails if a window's strongest claim is missed."""
        own, conditions = windows[kinds == kind], HEALTHY.copy()
        conditions[list(dict(changes))] = list(dict(changes).values())
        calls, strongest = np.zeros(FIREWALL), np.zeros(len(own.ripe), np.float32)

        def ask(detector, rows):
            calls[detector] += len(rows) / len(own.ripe)
            strongest[rows] = np.maximum(strongest[rows], own.claims[rows, detector])
            return own.claims[rows, detector]

        policy.walk(select(own.features, policy.columns), conditions, own.ripe, ask)
        assert changes or np.array_equal(strongest, own.claims.max(axis=1))
        return calls

    return walk


def test_it_goes_straight_to_the_right_detector_and_finds_the_stronger_of_a_mixture(called):
    assert called(PLAIN) == pytest.approx([0, 0, 1, 0, 0, 0, 0], abs=0.1)
    assert 1.4 < called(BOTH).sum() <= 2.1  # it may stop early only at the stronger claim


@pytest.mark.parametrize("slow", [0, 1])
def test_a_detector_that_slows_is_asked_last(called, slow):
    calls = called(EITHER, {FIREWALL + slow: 20})
    assert calls[1 - slow] > calls[slow] + 0.2


def test_the_claim_of_a_degraded_detector_is_checked(called):
    dear = {FIREWALL + 1: 20}
    assert called(EITHER, dear | {0: 0.15})[1] > called(EITHER, dear)[1] + 0.2
