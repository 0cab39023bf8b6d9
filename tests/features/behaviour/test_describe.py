from itertools import chain

import numpy as np
import pytest

from tests.scenes import SMALL
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.catalogue import FEATURES
from vedette.features.behaviour.describe import describe
from vedette.features.behaviour.tracker import Tracker
from vedette.records import packets as p
from vedette.records.recordings import Recording
from vedette.simulate import datagrams, tcp
from vedette.simulate.dice import Dice
from vedette.simulate.scenarios import EPOCH, labelled
from vedette.simulate.wire import Calls, Talk, each, together


@pytest.fixture
def dice(monkeypatch):
    monkeypatch.setattr(tcp, "_as_spoken", lambda dice, talk, close: talk)
    dice = Dice((1,))
    dice.round_trip = 0.001
    return dice


def last_conversation(*parts):
    packets = Recording.merged([labelled(together(*parts), "benign")]).shifted(EPOCH).packets
    tracker = Tracker(SMALL)
    rows = np.concatenate([*map(describe, chain(tracker.feed(packets), tracker.flush()))])
    rows = rows.view(FEATURES).ravel()
    return rows[rows["kind"] == t.CONVERSATION][-1]


def test_attempts_that_were_turned_away_do_not_blur_the_typical_connection(dice):
    calls = Calls.of(dice, np.arange(48) / 4, 1, 2, 80)
    served = np.arange(48) % 4 == 0
    talk = Talk(each(calls[served]), 300, 500)
    f = last_conversation(
        tcp.converse(dice, calls[served], talk), tcp.fail(dice, calls[~served], True, 0)
    )
    assert f["spoke"] == pytest.approx(0.25)
    assert (f["client_bytes"], f["server_bytes"], f["client_bytes_alike"]) == (300, 500, 1)


def test_a_long_flood_of_random_sequence_numbers_is_no_real_connection(dice):
    calls = Calls.of(dice, np.arange(20_000) / 1e4, 1, 2, 80, 40_000)
    assert last_conversation(tcp.probe(dice, calls, p.ACK, tcp.SILENT))["continued"] == 0


def test_the_acknowledgements_of_a_download_are_a_real_connection(dice):
    calls = Calls.of(dice, np.arange(500) / 1e3, 1, 2, 80, 40_000)
    acks = tcp.probe(dice, calls, p.ACK, tcp.SILENT, seq=7)
    acks["ack"] = np.arange(500) * 2896
    assert last_conversation(acks)["unheard"] == 1


@pytest.mark.parametrize("hello", [0, 517])
def test_the_opening_leaves_out_the_hello_and_the_trickle(dice, hello):
    calls = Calls.of(dice, np.arange(10) / 10, 1, 2, 443)
    talk = Talk(each(calls), hello, 3 * hello) + Talk(each(calls), 250, 0)
    talk += Talk(each(calls, 9), 20, 0, 5.0)
    f = last_conversation(tcp.converse(dice, calls, talk, tcp.STAYS_OPEN))
    assert f["opening_bytes"] == pytest.approx(250, abs=1)


@pytest.mark.parametrize(("source", "target", "reply"), [(123, 4500, 0), (4500, 123, 440)])
def test_the_reflector_is_the_end_that_sends_more(dice, source, target, reply):
    calls = Calls.of(dice, np.zeros(1), 1, 2, target, source)
    talk = Talk(each(calls, 300), 8 if reply else 440, reply, 0.001)
    assert last_conversation(datagrams.exchange(dice, calls, talk))["reflector"] == 2
