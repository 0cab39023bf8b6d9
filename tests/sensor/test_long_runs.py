from tests import scenes
from vedette.features.behaviour.tracker import Tracker
from vedette.records.packets import SECOND
from vedette.records.recordings import Recording


def test_what_is_remembered_follows_a_days_traffic_whatever_the_batches():
    crowd = scenes.syn_flood(count=12_000, rate=4)
    days = [crowd.readdressed(n << 8).shifted(n * 13 * 3600 * SECOND) for n in range(4)]
    packets, rows = Recording.merged(days).packets, []
    for batch in (len(packets), 999):
        tracker = Tracker(scenes.SMALL)
        for at in range(0, len(packets), batch):
            list(tracker.feed(packets[at : at + batch]))
        rows.append(int(tracker._meter["connections"]))
    assert tracker.coverage.connections == 48_000 and not tracker.coverage.shed_windows
    assert rows[0] == rows[1] == 24_000
