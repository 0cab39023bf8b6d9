from dataclasses import replace

import pytest

from tests.incidents import T0, event, incident
from vedette.errors import VedetteError
from vedette.knowledge import silences, versions
from vedette.knowledge.detectors import keep_records, recent_accuracy
from vedette.knowledge.incidents import Query, find_incidents, record_events
from vedette.knowledge.journal import Changes
from vedette.knowledge.responses import pending_orders, record_changes
from vedette.knowledge.schema import Origin
from vedette.knowledge.verdicts import (
    find_verdicts,
    give_verdict,
    report_miss,
    verdicts_on,
    withdraw_verdict,
)
from vedette.records.detectors import Record
from vedette.records.packets import SECOND
from vedette.records.responses import Block, Measure, Rule
from vedette.records.taxonomy import Family
from vedette.records.verdicts import Match, Ruling

HERE, NOW, DAY = Origin("local", "local"), T0 + 60 * SECOND, 86_400 * SECOND


@pytest.fixture
def connection(database):
    with database.transaction(write=True) as opened:
        yield opened


@pytest.fixture
def stored(connection):
    record_events(connection, HERE, [event(incident())], {}, T0)
    return find_incidents(connection, Query())[0]


def test_a_false_verdict_lifts_and_silences_until_it_is_changed(connection, stored):
    rule = Rule(Measure.BLOCK, "192.0.2.10", "198.51.100.7")
    block = Block("b1", stored.incident.id, rule, T0, T0 + DAY, 1)
    record_changes(connection, HERE, [Changes(blocks=(block,))], T0)
    done = give_verdict(connection, stored, False, None, "our\0monitor", "ann", NOW)
    assert [order.subject for order in pending_orders(connection, HERE)] == ["b1"]
    assert silences.find_silences(connection, active_at=NOW) == [done.silence]
    assert silences.find_silences(connection, active_at=NOW + 30 * DAY) == []
    assert verdicts_on(connection, [stored.key, 99])[stored.key].note == "our\ufffdmonitor"

    give_verdict(connection, stored, True, Family.SCAN, "", "bob", NOW)
    (verdict,) = find_verdicts(connection)
    assert (verdict.ruling, verdict.family) == (Ruling.TRUE, Family.SCAN)
    assert silences.active_silence_keys(connection, "local", NOW) == set()


def test_a_silence_counts_each_incident_once_and_is_revoked_once(connection, stored):
    key = give_verdict(connection, stored, False, None, "", "ann", NOW).silence.key
    match = Match(key, "abc", T0, T0 + 1, 10, "ten")
    silences.record_matches(connection, HERE, [match], NOW)
    silences.record_matches(connection, HERE, [replace(match, end=T0 + 2)], NOW)
    revoked = silences.revoke_silence(connection, key, "bob", NOW)
    assert (revoked.state(NOW), revoked.matches, revoked.last_match) == ("revoked", 1, T0 + 2)
    with pytest.raises(VedetteError, match="already revoked"):
        silences.revoke_silence(connection, key, "bob", NOW)


def test_withdrawing_a_verdict_ends_its_silence(connection, stored):
    done = give_verdict(connection, stored, False, None, "", "ann", NOW)
    withdraw_verdict(connection, done.verdict.key, "ann")
    assert not find_verdicts(connection)
    assert not silences.find_silences(connection, active_at=NOW)


def test_senseless_verdicts_are_refused(connection, stored):
    with pytest.raises(VedetteError, match="has no family"):
        give_verdict(connection, stored, False, Family.SCAN, "", "ann", NOW)
    with pytest.raises(VedetteError, match="end after"):
        report_miss(connection, HERE, Family.SCAN, "10.0.0.1", None, (2, 1), "", "ann", NOW)


def test_accuracy_falls_with_false_verdicts_and_with_outbid_claims(connection, stored):
    give_verdict(connection, stored, False, None, "", "ann", NOW)
    keep_records(connection, HERE, {Family.SCAN: Record(claims=95, upheld=45)}, NOW)
    accuracy = recent_accuracy(connection, HERE, NOW)
    assert accuracy[Family.APPLICATION_DDOS] == pytest.approx(5 / 6)
    assert (accuracy[Family.SCAN], accuracy[Family.BOTNET]) == (0.5, 1)


def test_rolling_back_goes_to_the_parent_and_never_to_a_failed_version(connection):
    for number, parent, objection in ((1, 0, ""), (2, 1, "it lost a scan"), (3, 1, "")):
        version = versions.Version(number, parent, "f", "", objection, "ann", {}, not objection, T0)
        versions.record_version(connection, HERE, version)
    assert versions.active_version(connection, HERE).number == 3
    with pytest.raises(VedetteError, match="it lost a scan"):
        versions.roll_back(connection, HERE, 2)
    assert [versions.roll_back(connection, HERE) for _ in range(2)] == [1, 0]
    assert versions.active_version(connection, HERE) is None
    assert versions.roll_back(connection, HERE, 3) == 3
