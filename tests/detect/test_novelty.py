from dataclasses import replace

import numpy as np
import pytest

from tests import scenes
from vedette.detect.novelty import Landmarks
from vedette.features.behaviour.catalogue import COLUMNS, POSITION
from vedette.records.taxonomy import DETECTED_FAMILIES, Family

SHARES = ("answered", "refused", "exchanged", "spoke")


def windows(count, **columns):
    features = np.zeros((count, len(COLUMNS)), np.float32)
    for name, values in columns.items():
        features[:, POSITION[name]] = values
    return features


@pytest.fixture
def landmarks():
    rng = np.random.default_rng(0)
    served = {name: rng.uniform(0.9, 1, 500) for name in ("answered", "exchanged", "spoke")}
    harmless = windows(500, connections=rng.integers(6, 1000, 500), **served)
    return Landmarks.among(harmless, ("connections", *SHARES))


def test_a_strange_window_needs_less_of_the_gate(landmarks):
    usual = windows(1, connections=100, answered=1, exchanged=1, spoke=1)
    strange = windows(1, connections=100, refused=1, connection_rate=5, slow_connection_rate=2)
    gate = np.array([0.8, 0.8], np.float32)
    familiar, suspect = landmarks.suspicion(gate, np.concatenate([usual, strange]))
    assert familiar < 0.9 < 0.999 < suspect


@pytest.mark.parametrize("excuse", [{"unheard": 1, "connection_rate": 5}, {"connection_rate": 0.5}])
def test_one_way_and_fading_windows_are_not_suspected_for_being_strange(landmarks, excuse):
    strange = windows(1, connections=100, refused=1, slow_connection_rate=2, **excuse)
    assert landmarks.suspicion(np.array([0.8], np.float32), strange) == pytest.approx(0.8)


def test_a_server_does_not_grow_strange_by_staying_up(landmarks):
    served = windows(2, connections=[1000, 1e9], answered=1, exchanged=1, spoke=1)
    young, old = landmarks.distances(served)
    assert young == old


def test_harmless_traffic_that_is_learned_becomes_familiar(landmarks):
    strange = windows(50, connections=100, refused=1)
    taught = landmarks.covering(strange)
    assert len(taught.places) == len(landmarks.places) + 1
    assert taught.distances(strange).max() == 0


def test_distances_do_not_depend_on_the_batch():
    features = np.random.default_rng(0).random((700, len(COLUMNS)), np.float32)
    landmarks = scenes.model().landmarks
    alone = [landmarks.distances(row[None])[0] for row in features[::7]]
    assert landmarks.distances(features)[::7].tolist() == alone


@pytest.mark.parametrize("attack", [scenes.syn_flood, scenes.port_scan, scenes.carpet])
def test_what_no_detector_claims_is_one_unknown_incident(attack):
    model = scenes.model()
    deaf = dict.fromkeys(DETECTED_FAMILIES, lambda rows: np.zeros((len(rows), 2), np.float32))
    model = replace(model, scorers={**model.scorers, **deaf})
    (incident,) = scenes.incidents_in(attack(), scenes.visits("198.51.100.99"), judge=model)
    assert incident.family is Family.UNKNOWN
    assert scenes.SERVER in incident.targets


@pytest.mark.parametrize("rate", [0.05, 0.5, 5])
def test_honest_visits_after_a_flood_are_not_unknown(rate):
    visits = scenes.visits("198.51.100.99", int(700 * rate), rate)
    incidents = scenes.incidents_in(scenes.syn_flood(30_000, 3000), visits)
    assert [incident.subtype for incident in incidents] == ["syn-flood"]
