"""The centre's roles, given the time and what was stored."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from tests import scenes
from tests.incidents import T0, event, incident
from vedette.config import Settings
from vedette.config.fleet import CentreSettings
from vedette.fleet.agent.probes import Probes
from vedette.fleet.centre.analyzer import Analyzer
from vedette.fleet.centre.digests import Sighting
from vedette.fleet.centre.junction import Judgements, after_trial
from vedette.fleet.centre.management import (
    call_round,
    current_training,
    keep_training,
    round_is_due,
    stance_for,
)
from vedette.fleet.centre.status import Lookout, conditions
from vedette.fleet.certificates import Authority, new_key
from vedette.fleet.notices import Stance, Training
from vedette.fleet.reports import Probe, Trial
from vedette.fleet.verdicts import copy_verdicts
from vedette.knowledge.attacks import find_attacks
from vedette.knowledge.history import record_status
from vedette.knowledge.incidents import Query, find_incidents, record_events
from vedette.knowledge.members import Member, MemberRole, Roster, put_member, record_vitals
from vedette.knowledge.schema import ANY, FLEET, Origin
from vedette.knowledge.silences import find_silences
from vedette.knowledge.standings import find_standings
from vedette.knowledge.verdicts import give_verdict
from vedette.records import packets as p
from vedette.records.health import Status, Vitals
from vedette.records.incidents import Phase
from vedette.records.packets import SECOND
from vedette.records.recordings import Recording
from vedette.records.verdicts import Ruling
from vedette.risk import Level, RiskModel

NOW, HOUR = T0 + 60 * SECOND, 3600 * SECOND
A, B, C = Origin("north", "a"), Origin("north", "b"), Origin("south", "c")


def settle(analyzer, database, now):
    """Give the standings, by site, level and name."""
    analyzer.assess(now)
    with database.transaction(write=True) as connection:
        analyzer.store(connection, now)
        analyzer.stored()
        return {(o.site, s.level, s.name): s.value for o, s in find_standings(connection)}


def see(analyzer, database, origin, made):
    with database.transaction(write=True) as connection:
        record_events(connection, origin, [event(made)], {}, NOW)
    analyzer.note(Sighting.of(origin, event(made), None), NOW)


def test_risk_kept_step_by_step_is_the_risk_models_and_a_new_leader_finds_the_same(database):
    random, analyzer, made = Random(0), Analyzer(Settings()), []
    for number in range(60):
        subtype = random.choice(["port-scan", "guessing", "spreading"])
        target = f"10.0.{random.randrange(4)}.{random.randrange(6)}"
        start = T0 - random.randrange(3600) * SECOND
        made.append(incident(subtype, f"198.51.100.{number}", target, start=start))
        see(analyzer, database, A, made[-1])
        if number % 7 == 0:
            settle(analyzer, database, NOW)
    wanted = {("north", s.level, s.name): s.value for s in RiskModel(Settings()).at(made, NOW)}
    total = wanted["north", Level.NETWORK, "network"]
    wanted |= {(ANY, Level.NETWORK, "network"): total, (ANY, Level.AREA, "north"): total}
    assert settle(analyzer, database, NOW) == pytest.approx(wanted, abs=0.011)

    heir = Analyzer(Settings())
    with database.transaction() as connection:
        for sighting in heir.recall(connection, NOW):
            heir.note(sighting, NOW)
    assert settle(heir, database, NOW) == pytest.approx(wanted, abs=0.011)
    for leader in (heir, late := Analyzer(Settings())):
        if leader is late:
            with database.transaction() as connection:
                assert not late.recall(connection, NOW + 6 * HOUR)
        assert set(settle(leader, database, NOW + 6 * HOUR).values()) == {0}


def test_a_late_event_changes_nothing_and_a_fast_clock_hides_nothing(database):
    analyzer, made = Analyzer(Settings()), incident(start=NOW + HOUR)
    analyzer.note(Sighting.of(A, event(made, Phase.END, made.end), None), NOW)
    analyzer.note(Sighting.of(A, event(replace(made, confidence=0.01)), None), NOW)
    assert settle(analyzer, database, NOW)[ANY, Level.NETWORK, "network"] > 0.5


def test_an_important_site_weighs_more(database):
    analyzer = Analyzer(Settings(centre=CentreSettings(sites={"south": "critical"})))
    see(analyzer, database, A, incident("port-scan"))
    before = settle(analyzer, database, NOW)[FLEET.site, Level.NETWORK, "network"]
    see(analyzer, database, C, incident("port-scan"))
    assert settle(analyzer, database, NOW)[FLEET.site, Level.NETWORK, "network"] > 3 * before


@pytest.mark.parametrize(
    ("first", "second", "where", "merged"),
    [
        ({"source": "198.51.100.1"}, {"source": "198.51.100.2"}, C, True),  # one public target
        ({"target": "10.0.0.1"}, {"target": "10.0.0.1"}, C, False),
        ({}, {"start": T0 + HOUR // 4}, B, False),
        ({"subtype": "port-scan"}, {"subtype": "port-scan", "target": "10.0.0.2"}, C, True),
        ({"subtype": "port-scan", "source": "10.1.1.1"},) * 2 + (C, False),
        ({"subtype": "port-scan", "source": "10.1.1.1"},) * 2 + (B, True),
        ({"subtype": "port-scan"}, {"subtype": "guessing"}, B, False),
    ],
)
def test_what_makes_two_incidents_one_attack(state, first, second, where, merged):
    from vedette.config.knowledge import KnowledgeSettings
    from vedette.knowledge.database import Database

    database, analyzer = Database.of(state, KnowledgeSettings(), create=True), Analyzer(Settings())
    see(analyzer, database, A, incident(**first))
    see(analyzer, database, where, incident(**second))
    settle(analyzer, database, NOW)
    with database.transaction() as connection:
        assert [len(parts) for parts in find_attacks(connection).values()] == [2] * merged
    database.close()


def sweep(analyzer, source, sensors, hosts=8, gap=SECOND):
    tries = [
        (origin, f"10.0.{n}.{host}") for host in range(hosts) for n, origin in enumerate(sensors)
    ]
    return [
        found
        for step, (origin, target) in enumerate(tries)
        for found in analyzer.probed(origin, Probe(source, target, 445), NOW + step * gap)
    ]


def test_a_sweep_too_thin_for_any_sensor_is_found_at_each_site(database):
    analyzer = Analyzer(Settings())
    found = sweep(analyzer, "198.51.100.9", (A, B, C))
    assert [origin for origin, _ in found] == [Origin("north", ANY), Origin("south", ANY)]
    assert found[1][1].incident.evidence == (
        "198.51.100.9 tried TCP port 445 on 20 hosts in vain within 19 s, behind 3 sensors at "
        "2 sites; 6 are at south."
    )
    assert ("south", Level.HOST, "10.0.2.0") in settle(analyzer, database, NOW + 60 * SECOND)
    with database.transaction() as connection:
        assert len(find_incidents(connection, Query(subtype="host-sweep"))) == 2
        assert len(find_attacks(connection)) == 1


def test_what_is_not_a_thin_sweep():
    analyzer = Analyzer(Settings())
    assert not sweep(analyzer, "10.9.9.9", (A, C), hosts=15)  # two machines, one at each site
    assert not sweep(analyzer, "198.51.100.1", (A,), hosts=30)  # that sensor's own business
    assert not sweep(analyzer, "198.51.100.2", (A, B, C), gap=HOUR // 10)
    analyzer.note(Sighting.of(A, event(incident("host-sweep", "198.51.100.3")), None), NOW)
    assert not sweep(analyzer, "198.51.100.3", (A, B), hosts=15)  # already an incident


def test_only_attempts_that_got_no_answer_are_summarised():
    probes, scan = Probes(), scenes.port_scan(ports=100)
    packets = Recording.merged([scan, scenes.visits("203.0.113.50")]).packets
    for batch in np.array_split(packets, 7):
        probes.tap(batch)
    found = probes.summary(lambda host: host == scenes.SERVER)
    assert {(probe.source, probe.target) for probe in found} == {(scenes.SCANNER, scenes.SERVER)}
    assert len(found) == 20
    assert not {probe.port for probe in found} & set(scenes.OPEN_PORTS)

    pings = np.zeros(3, p.PACKET)
    pings["protocol"], pings["time"], pings["src_port"] = p.ICMP, packets["time"][-1], (8, 8, 0)
    pings["src_lo"], pings["dst_lo"] = p.IPV4_MAPPED + np.array([(1, 1, 2), (2, 3, 1)], np.uint64)
    probes.tap(pings)
    assert not probes.summary(lambda host: True)  # an answer may yet come
    assert probes.summary(lambda host: True, 10 * SECOND) == (Probe("0.0.0.1", "0.0.0.3", None),)


def test_the_defence_tightens_and_relaxes_without_fluttering():
    stance, seen = Stance.NORMAL, []
    for risk in (0.45, 0.55, 0.45, 0.8, 0.65, 0.55, 0.3):
        seen.append(stance := stance_for(risk, stance, CentreSettings(), blind=False))
    assert seen == ["normal", "raised", "raised", "high", "high", "raised", "normal"]
    assert stance_for(0, Stance.HIGH, CentreSettings(), blind=True) is Stance.HIGH


def test_rounds_of_training_follow_the_schedule():
    daily, last = CentreSettings(retrain_hours=24), Training(1, NOW)
    assert [round_is_due(last, daily, NOW + hours * HOUR) for hours in (23, 24)] == [False, True]
    assert not round_is_due(Training(1), CentreSettings(), NOW)


def test_a_sensor_that_claims_perfection_cannot_freeze_sharing(database):
    def shared_after_a_round(now):
        with database.transaction(write=True) as connection:
            call_round(connection, now)
            training = current_training(connection)
            for origin, accuracy, hidden in ((A, 1.0, 4), (B, 0.9, 32), (C, 0.95, 64)):
                trial = Trial(now, accuracy, {"hidden": hidden})
                training = after_trial(training, origin, trial, "error")
            keep_training(connection, training, now)
        return training.shared["hidden"]

    assert [shared_after_a_round(NOW + hours * HOUR) for hours in range(4)] == [4, 64, 4, 64]


def test_a_silent_sensor_raises_one_alert_and_is_unknown_until_it_is_heard(database):
    certificate = Authority.create(T0).certify(new_key().public_key(), "a", T0, 365).text
    lookout, roster = Lookout(T0), Roster()

    def look(seconds, beat=False, **changes):
        now = NOW + seconds * SECOND
        with database.transaction(write=True) as connection:
            for origin in (A, B):
                put_member(connection, Member(origin, MemberRole.SENSOR, "", certificate, T0), T0)
            if beat:
                status = Status("a", T0, now, False, open_incidents=1)
                record_status(connection, A, replace(status, **changes), now)
                record_vitals(connection, {A: Vitals(0.1, 0.2, 0, 99, "1")}, now)
            roster.refresh(connection)
            fleet = conditions(connection, roster, now)
        alerts = [(alert.fault.kind, alert.over) for alert in lookout.check(fleet[:1], now)]
        assert fleet[1].state == "unknown"  # it has never run
        return fleet[0].state, alerts, lookout.blind

    assert look(0, beat=True) == look(15) == ("healthy", [], False)
    assert look(25) == ("unknown", [("unheard", False)], True)
    assert look(99) == ("unknown", [], True)
    assert look(100, beat=True) == ("healthy", [("unheard", True)], False)
    assert look(105, beat=True, time=0) == ("faulty", [("clock", False)], False)
    assert look(350 * 86_400, beat=True)[1] == [("certificate", False), ("clock", True)]


def test_a_sweep_that_was_judged_false_stays_out(database):
    analyzer, judgements = Analyzer(Settings()), Judgements()
    sweep(analyzer, "198.51.100.9", (A, B), hosts=10)
    settle(analyzer, database, NOW)
    with database.transaction(write=True) as connection:
        (stored,) = find_incidents(connection, Query())
        give_verdict(connection, stored, False, None, "", "ana", NOW)
        judgements.refresh(connection, NOW)
    assert judgements.harmless == {("north", "198.51.100.9", 445)}
    analyzer.dismiss(*judgements.dismissed)
    again = Probe("198.51.100.9", "10.0.0.99", 445)
    analyzer.probed(A, again, NOW + 99 * SECOND, judgements.dismissed)
    assert set(settle(analyzer, database, NOW + 99 * SECOND).values()) == {0}


@pytest.mark.parametrize("withdrawn", [False, True])
def test_a_silence_ends_when_its_verdict_is_overruled_from_afar(database, withdrawn):
    see(Analyzer(Settings()), database, A, incident())
    with database.transaction(write=True) as connection:
        (stored,) = find_incidents(connection, Query())
        false = give_verdict(connection, stored, False, None, "", "ana", NOW).verdict
        copy_verdicts(connection, A, [false], [])  # its own echo
        assert find_silences(connection, active_at=NOW)
        true = replace(false, ruling=Ruling.TRUE, time=NOW + 1)
        copy_verdicts(connection, A, *(([], [false]) if withdrawn else ([true], [])))
        assert not find_silences(connection, active_at=NOW)
