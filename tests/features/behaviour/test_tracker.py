from itertools import chain

import numpy as np
import polars as pl
import pytest

from tests.wire import START
from vedette.config.detection import DetectionSettings
from vedette.detect.model import load_model
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.describe import describe
from vedette.features.behaviour.tracker import Tracker
from vedette.records import packets as p
from vedette.sensor.pipeline import Pipeline

KEYS = {
    t.CONVERSATION: ("src_lo", "dst_lo", "port"),
    t.SERVICE: ("dst_lo", "port"),
    t.PAIR: ("src_lo", "dst_lo"),
    t.SWEEP: ("src_lo", "port"),
    t.SOURCE: ("src_lo",),
    t.TARGET: ("dst_lo",),
}


def probes(count, seconds, seed=0):
    """Datagrams that go one way, between hosts of which a few are common and most are rare."""
    rng, packets = np.random.default_rng(seed), np.zeros(count, p.PACKET)
    packets["time"] = START + np.sort(rng.integers(seconds * p.SECOND, size=count))
    for side, network in (("src", 1 << 24), ("dst", 2 << 24)):
        packets[f"{side}_lo"] = p.IPV4_MAPPED + network + rng.zipf(1.3, count) % 100_000
        packets[f"{side}_port"] = rng.zipf(1.5, count) % 65_536
    packets["protocol"], packets["length"] = p.UDP, rng.integers(60, 1500, count)
    return packets


def snapshots_of(tracker, packets):
    return chain(tracker.feed(packets), tracker.flush())


def test_a_window_counts_the_connection_that_stood_in_for_it():
    packets = probes(20_000, seconds=100)
    fields = ["time", "src_lo", "dst_lo", "src_port", "dst_port", "length"]
    sent = pl.DataFrame({name: packets[name] for name in fields}).rename({"dst_port": "port"})
    judged = np.concatenate(
        [s.windows for s in snapshots_of(Tracker(DetectionSettings()), packets)]
    )
    for kind, key in KEYS.items():
        windows = np.random.default_rng(0).choice(judged[judged["kind"] == kind], 20)
        for window in windows:
            own = sent.filter(pl.col("time") < window["time"], **{k: window[k] for k in key})
            connections = own.n_unique(["src_lo", "dst_lo", "src_port", "port"])
            expected = own["time"][0], connections, len(own), own["length"].sum()
            assert window[["first", "connections", "packets", "bytes"]].item() == expected


def test_strangers_take_two_slots_each_until_they_meet():
    packets, tracker = probes(1000, seconds=1), Tracker(DetectionSettings())
    packets["src_lo"] = p.IPV4_MAPPED + np.arange(1000)
    packets["dst_lo"] = p.IPV4_MAPPED + np.arange(1000) * 256
    meter = tracker._tables.meter[0]
    list(tracker.feed(packets))
    assert (meter["filed"], meter["windows"]) == (2000, 0)
    packets["src_port"] += 1
    list(tracker.feed(packets))
    assert (meter["filed"], meter["windows"]) == (7000, 7000)
    assert (tracker._tables.windows["connections"][:7000] == 2).all()


@pytest.mark.parametrize("caps", [(4096, 4096), (4096, 50_000), (50_000, 4096)])
def test_full_tables_stay_consistent(caps):
    tracker = Tracker(DetectionSettings(max_connections=caps[0], max_windows=caps[1]))
    packets = probes(100_000, seconds=300)
    packets["time"][60_000:] -= 200 * p.SECOND  # a clock set back
    for snapshots in snapshots_of(tracker, packets):
        assert np.isfinite(describe(snapshots)).all()
    tables = tracker._tables
    assert tracker.coverage.shed_connections + tracker.coverage.shed_windows > 0
    assert np.count_nonzero(tables.window_index) == tables.meter[0]["filed"]


def test_connections_from_the_future_do_not_keep_a_window_due():
    packets = probes(3000, seconds=30)
    packets["time"][1000:2000] += 20 * 3600 * p.SECOND
    packets["time"][-1] += 19 * 3600 * p.SECOND
    assert sum(len(s.windows) for s in snapshots_of(Tracker(DetectionSettings()), packets)) < 5000


@pytest.mark.parametrize("batch", [1, 50, 3000])
def test_a_leap_in_time_is_believed_when_the_next_packets_bear_it_out(batch):
    packets, tracker = probes(300, seconds=3), Tracker(DetectionSettings())
    packets["time"][200:] += 3600 * p.SECOND
    packets["time"][201] = 0
    for at in range(0, len(packets), batch):
        list(tracker.feed(packets[at : at + batch]))
    assert tracker.tick == START + 3603 * p.SECOND


def test_the_packets_after_a_leap_do_not_wait_once_time_has_passed():
    packets, tracker = probes(2, seconds=1), Tracker(DetectionSettings())
    packets["time"][1] += 60 * p.SECOND
    packets["src_lo"][1] += 1 << 20
    list(chain(tracker.feed(packets), tracker.advance(START + 61 * p.SECOND)))
    assert tracker.coverage.connections == 2


def test_a_clock_set_back_inside_a_conversation_leaves_its_rhythm_finite():
    packets = np.repeat(probes(1, seconds=1), 100)
    packets["payload"], packets["time"] = 10, START + np.arange(100) * p.SECOND // 2
    packets["time"][20:] -= 40 * p.SECOND
    snapshots = list(snapshots_of(Tracker(DetectionSettings()), packets))
    assert np.isfinite(np.concatenate(list(map(describe, snapshots)))).all()


def test_streaming_finds_what_feeding_does(monkeypatch):
    monkeypatch.setattr("vedette.features.behaviour.tracker._SNAPSHOT_WINDOWS", 8)
    batches = np.split(probes(1500, seconds=100), [100, 110, 120, 1000, 1010, 1490])
    one, other = (Pipeline(load_model(), DetectionSettings(), updates=False) for _ in range(2))
    fed, streamed = (
        [*map(one.feed, batches), one.finish()],
        [*other.stream(batches), other.finish()],
    )
    assert fed[-1].events
    events = [[event for found in run for event in found.events] for run in (fed, streamed)]
    assert events[0] == events[1]
    features = [
        np.concatenate([judged.features for found in run for judged in found.judgements])
        for run in (fed, streamed)
    ]
    assert np.array_equal(*features)
