import random
from dataclasses import replace
from ipaddress import ip_network

from tests.incidents import T0, event, incident
from vedette.knowledge.incidents import (
    Query,
    count_incidents,
    find_incidents,
    record_events,
    timeline,
)
from vedette.knowledge.schema import Origin
from vedette.records.addresses import Direction
from vedette.records.incidents import Phase
from vedette.records.packets import SECOND
from vedette.records.taxonomy import Family

HERE, THERE = Origin("hq", "gate"), Origin("branch", "gate")


def test_events_that_come_twice_or_late_change_nothing(database):
    first = incident()
    last = replace(first, packets=9000, targets=("192.0.2.11",))
    events = [
        event(first),
        event(replace(first, packets=7000), Phase.UPDATE, T0 + 9 * SECOND),
        event(last, Phase.END, T0 + 9 * SECOND),
    ] * 2
    random.Random(1).shuffle(events)
    for one in events:
        with database.transaction(write=True) as connection:
            record_events(connection, HERE, [one], {}, T0)
    with database.transaction() as connection:
        (stored,) = find_incidents(connection, Query())
        assert (stored.incident, stored.open) == (last, False)
        assert sorted(m.packets for m in timeline(connection, stored.key)) == [5000, 7000, 9000]
        assert not find_incidents(connection, Query(target=ip_network("192.0.2.10")))


def test_each_filter_finds_its_incidents(database):
    flood = incident("syn-flood", ["198.51.100.7", "203.0.113.9"])
    scan = incident("port-scan", "2001:db8::1", "2001:db8:1::2", start=T0 + 60 * SECOND)
    with database.transaction(write=True) as connection:
        record_events(connection, HERE, [event(flood)], {flood.id: Direction.INBOUND}, 1)
        record_events(connection, THERE, [event(scan, Phase.END)], {}, 2)
        for query, expected in [
            (Query(), [scan, flood]),
            (Query(id=flood.id[:5]), [flood]),
            (Query(site="branch"), [scan]),
            (Query(family=Family.SCAN), [scan]),
            (Query(subtype="syn-flood"), [flood]),
            (Query(severity=2), [flood]),
            (Query(open=False), [scan]),
            (Query(direction=Direction.INBOUND), [flood]),
            (Query(since=T0 + 11 * SECOND), [scan]),
            (Query(until=T0), [flood]),
            (Query(stored_after=1), [scan]),
            (Query(host=ip_network("203.0.113.0/24")), [flood]),
            (Query(attacker=ip_network("2001:db8::/48")), [scan]),
            (Query(target=ip_network("2001:db8::/48")), []),
        ]:
            assert [s.incident for s in find_incidents(connection, query)] == expected, query
            assert count_incidents(connection, query) == len(expected)


def test_pages_cover_incidents_that_start_together(database):
    made = [incident(source=f"198.51.100.{n}", start=T0 + n // 4) for n in range(10)]
    with database.transaction(write=True) as connection:
        for origin in (HERE, THERE):
            record_events(connection, origin, map(event, made), {}, T0)
        seen = []
        while page := find_incidents(
            connection, Query(), limit=3, after=seen[-1] if seen else None
        ):
            seen += page
    assert len({(stored.origin, stored.incident.id) for stored in seen}) == len(seen) == 20
