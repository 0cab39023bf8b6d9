"""The whole loop on a state folder: scan, judge, learn, scan again."""

import shutil
import time
from contextlib import closing
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from tests import scenes
from vedette.capture import Captures
from vedette.config import Settings
from vedette.config.learning import LearningSettings, Tuning
from vedette.detect.model import VERDICTS, load_model
from vedette.knowledge import verdicts, versions
from vedette.knowledge.database import Database
from vedette.knowledge.incidents import Query, find_incidents
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.learn.loop import session, traffic
from vedette.learn.loop.feature_graph import as_graphml
from vedette.learn.loop.promotion import assess
from vedette.learn.reproduce.knowledge_chain.habits import Habitual
from vedette.records.packets import SECOND
from vedette.records.recordings import Recording
from vedette.records.taxonomy import Family
from vedette.sensor.learning import fingerprint
from vedette.sensor.storing import scan_and_store
from vedette.simulate import tcp
from vedette.simulate.pcap import write_pcap
from vedette.simulate.scenarios import EPOCH, labelled
from vedette.simulate.wire import Calls, Talk, each

HERE = Origin("local", "local")
SETTINGS = Settings(detection=scenes.SMALL, learning=LearningSettings(reference_size=1))


def agent(host, period=60, sizes=(310, 220), spread=0.0, calls=80):
    """A program that calls home much as a beacon does."""
    dice = Habitual((1, 1), host)
    dice.round_trip, dice.segment, dice.bandwidth, dice.vantage = 0.03, 1448, 1e7, 0.98
    start = np.cumsum(dice.around(period, 0.1, calls))
    made = Calls.of(dice, start, scenes.number(f"10.0.{host}.9"), 0xCB00_7100 + host, 80)
    talk = Talk(each(made), *(dice.around(size, spread, calls) for size in sizes))
    return Recording.merged([labelled(tcp.converse(dice, made, talk), "benign")]).shifted(EPOCH)


class Site:
    def __init__(self, path):
        self.folder, self._capture = StateFolder(path / "state"), path / "made.pcap"
        self.folder.path.mkdir(mode=0o700)
        self.database = Database.of(self.folder, SETTINGS.knowledge, create=True)

    def scan(self, *recordings):
        write_pcap(Recording.merged(recordings).packets, self._capture)
        reader = Captures(self._capture)
        return scan_and_store(reader, reader, scenes.model(), SETTINGS, self.folder.path).incidents

    def do(self, work, *arguments):
        with self.database.transaction(write=True) as connection:
            return work(connection, *arguments)

    def judge(self, incidents, true, family=None):
        assert incidents
        for one in incidents:
            (stored,) = self.do(find_incidents, Query(id=one.id))
            self.do(verdicts.give_verdict, stored, true, family, "", "ann", time.time_ns())

    def learn(self, **request):
        asked = session.Request(tuning=Tuning(rounds=60), **request)
        return session.learn(self.database, self.folder, HERE, SETTINGS.learning, asked)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    return folder, [
        traffic.stored(folder, use, 1, fingerprint(scenes.model()))
        for use in (traffic.Use.REHEARSAL, traffic.Use.REFERENCE)
    ][1]


@pytest.fixture
def site(tmp_path, reference):
    made = Site(tmp_path)
    shutil.copytree(reference[0], made.folder.path / "reference")
    with closing(made.database):
        yield made


def test_agreeing_verdicts_clear_other_hosts_until_they_are_rolled_back_or_withdrawn(site):
    site.judge(site.scan(agent(1)), False)
    assert "waits for" in site.learn().set_aside[1]
    site.judge(site.scan(agent(2), agent(3), agent(4)), False)
    version = site.learn().version
    assert (version.number, version.active, version.objection) == (1, True, "")
    assert site.scan(agent(5), agent(6, calls=600)) == []
    kept = site.scan(scenes.guessing(), scenes.port_scan(), agent(7, 150, (500, 150)))
    assert {one.family for one in kept} == {Family.BRUTE_FORCE, Family.SCAN, Family.BOTNET}

    site.do(versions.roll_back, HERE)
    assert len(site.scan(agent(8))) == 1
    assert "Nothing is new" in site.learn().remark  # so a timer does not undo the rollback
    site.do(versions.roll_back, HERE, 1)
    for key in (1, 2, 3):
        site.do(verdicts.withdraw_verdict, key, "ann")
    assert "Version 0 is in use again" in site.learn().remark
    assert len(site.scan(agent(9))) == 1


def test_a_confirmed_attack_outranks_false_verdicts_on_its_like(site):
    *harmless, hostile = site.scan(*(agent(1).readdressed(host << 8) for host in range(5)))
    site.judge(harmless, False)
    site.judge([hostile], True)
    outcome = site.learn()
    assert outcome.version is None
    assert set(outcome.set_aside.values()) == {"verdict 5 calls the like of it true"}


def test_a_run_of_plain_attacks_marked_false_hides_none_on_other_hosts(site):
    attacks = [scenes.port_scan(), scenes.syn_flood(3000, source=scenes.GUESSER, after=600)]
    for host in range(1, 5):
        site.judge(site.scan(*(attack.readdressed(host << 8) for attack in attacks)), False)
    site.learn()
    assert len(site.scan(*attacks)) == 2


def test_unjudged_incidents_teach_nothing(site):
    site.scan(*map(agent, range(1, 5)))
    assert site.learn() == session.Outcome(None, "No verdict gives anything to learn.")


def test_a_reported_miss_is_found_on_another_host(site):
    def quiet(host):
        return agent(host, 45, (3000, 9000), 0.9)

    assert site.scan(quiet(1)) == []
    span = EPOCH, EPOCH + 7200 * SECOND
    site.do(verdicts.report_miss, HERE, Family.BOTNET, "10.0.1.9", None, span, "", "ann", 1)
    outcome = site.learn()
    assert outcome.version.active, outcome
    assert len(outcome.selected[Family.BOTNET]) == 20
    assert [one.family for one in site.scan(quiet(2))] == [Family.BOTNET]


def test_a_detector_trained_afresh_reads_only_the_features_that_the_graph_selects(site):
    outcome = site.learn(families=frozenset([Family.SCAN]), afresh=True)
    stages = load_model(versions.version_folder(site.folder, 1)).manifest.stages
    assert stages["scan"].columns == outcome.selected[Family.SCAN]
    assert stages["botnet"] == scenes.model().manifest.stages["botnet"]
    edges = session.refresh_graph(site.database, site.folder, HERE, SETTINGS.learning, None)
    graph = nx.parse_graphml(as_graphml(edges))
    assert set(graph["family/scan"]) == {"subtype/port-scan", "subtype/host-sweep"}
    assert "feature/reflector" in graph["subtype/ntp"]


def test_a_model_that_loses_attacks_or_cries_wolf_fails_the_reference_set(reference):
    def always(rows):
        return np.ones((len(rows), 2), np.float32)

    base = scenes.model()
    assert assess(base, base, reference[1], [], 0).objection == ""
    for stages, objection in (([VERDICTS], "it loses"), (["gate", "botnet"], "it alerts on")):
        changed = replace(base, scorers={**base.scorers, **dict.fromkeys(stages, always)})
        assert objection in assess(base, changed, reference[1], [], 0.01).objection
