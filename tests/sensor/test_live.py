"""A whole sensor in this process, fed by the test, with parts of its world broken."""

import threading
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from queue import Empty, SimpleQueue

import pytest

from tests import scenes
from tests.lab import wait_for
from vedette.config import Settings
from vedette.knowledge.database import Database, UnavailableError
from vedette.knowledge.incidents import Query, find_incidents
from vedette.knowledge.journal import Journal
from vedette.knowledge.responses import find_blocks, order_lift
from vedette.records import packets as p
from vedette.records.health import Link
from vedette.records.recordings import Recording
from vedette.records.taxonomy import Family
from vedette.respond.host import Host
from vedette.respond.policy import Policy
from vedette.respond.responder import Responder
from vedette.sensor import pipeline as pipeline_module
from vedette.sensor.feeds import Delivery
from vedette.sensor.live import Sensor
from vedette.sensor.pipeline import Pipeline

BYSTANDER = "198.51.100.20"
ATTACKS = Recording.merged([scenes.guessing(), scenes.port_scan()]).packets


class Script:
    """A feed of whatever the test puts in."""

    links, waiting = (Link("script"),), 0

    def __init__(self):
        self.queue = SimpleQueue()

    def run(self):
        pass

    def stop(self):
        self.queue.put(None)

    def take(self):
        try:
            return self.queue.get(timeout=0.05)
        except Empty:
            return Delivery(ATTACKS[:0], 0)

    def play(self, packets, silence=5):
        self.queue.put(Delivery(packets, int(packets["time"][-1]) + silence * p.SECOND))


@contextmanager
def running(state, *, sinks=(), **settings):
    chosen = Settings(**settings)
    pipeline = Pipeline(scenes.model(), scenes.SMALL)
    with state.held():
        sensor = Sensor(chosen, state, Script(), pipeline, Responder(chosen, Host))
        sensor.notices = []
        for name, sink in dict(sinks, heard=sensor.notices.append).items():
            sensor.add_sink(name, sink)
        thread = threading.Thread(target=sensor.run)
        thread.start()
        try:
            yield sensor
        finally:
            sensor.stop()
            thread.join()


def stored(sensor, find, *arguments):
    with sensor.database.transaction() as connection:
        return find(connection, *arguments)


def kinds(sensor):
    return {fault.kind for fault in sensor.status.faults}


def test_incidents_start_update_and_end_by_the_clock_and_match_a_scan(state):
    with running(state) as sensor:
        for at in range(0, len(ATTACKS), 97):
            sensor.feed.play(ATTACKS[at : at + 97], silence=0)
        sensor.feed.queue.put(Delivery(ATTACKS[:0], int(ATTACKS["time"][-1]) + 3600 * p.SECOND))
        wait_for(lambda: sum(notice.event.phase == "end" for notice in sensor.notices) == 2)
    phases = defaultdict(list)
    for notice in sensor.notices:
        phases[notice.event.incident.id].append(notice.event.phase)
    for first, *between, last in phases.values():
        assert (first, set(between) | {"update"}, last) == ("start", {"update"}, "end")
    scanned = {event.incident for event in scenes.events_in(ATTACKS)}
    assert {one.incident for one in stored(sensor, find_incidents, Query())} == scanned


def test_a_stuck_output_holds_up_nothing_else(state):
    release = threading.Event()

    def refuse(_):
        raise OSError("no route")

    with running(state, sinks={"stuck": lambda _: release.wait(), "down": refuse}) as sensor:
        sensor.feed.play(ATTACKS)
        wait_for(lambda: len(stored(sensor, find_incidents, Query())) == 2 and sensor.notices)
        wait_for(
            lambda: [f.subject for f in sensor.status.faults if f.kind == "output"] == ["down"]
        )
        release.set()


def test_a_stuck_disk_delays_no_detection_or_block_and_nothing_unrecorded_is_told(
    state, monkeypatch
):
    release, append, blocked = threading.Event(), Journal.append, set()
    monkeypatch.setattr(Journal, "append", lambda *both: release.wait() and append(*both))
    with running(state) as sensor:
        sensor.feed.play(ATTACKS)
        wait_for(lambda: sensor.status.open_incidents == 2)

        def blocks():  # the responder has its own thread, and may not have decided yet
            sensor.respond(lambda responder, _: blocked.update(r.source for r in responder.active))
            return set(blocked)

        assert wait_for(blocks) == {scenes.GUESSER} and not sensor.notices
        release.set()
        wait_for(lambda: sensor.notices)


def test_an_outage_of_the_server_loses_nothing_even_across_a_restart(
    state, postgres_url, monkeypatch
):
    def away(*_, **__):
        raise UnavailableError("the server is away")

    with monkeypatch.context() as patch:
        patch.setattr(Database, "transaction", away)
        with running(state, knowledge={"database": postgres_url}) as first:
            first.feed.play(ATTACKS)
            wait_for(lambda: first.notices and "storage" in kinds(first))
    with running(state, knowledge={"database": postgres_url}) as sensor:
        wait_for(lambda: sensor.status.decided_blocks == 1)
        assert [one.open for one in stored(sensor, find_incidents, Query())] == [False, False]
        ((origin, block),) = stored(sensor, find_blocks)
        with sensor.database.transaction(write=True) as connection:
            order_lift(connection, origin, [block.id], "ann", 0)
        wait_for(lambda: stored(sensor, find_blocks)[0][1].note == "by ann")
    sensor.database.close()
    assert not state.database.exists()


def test_an_odd_client_is_not_blocked_for_a_forged_flood_that_joins_its_case(monkeypatch):
    real = pipeline_module.sightings_in

    def guessing_unrecognised(*arguments):
        for seen in real(*arguments):
            odd = seen.family is Family.BRUTE_FORCE
            yield replace(seen, family=Family.UNKNOWN, subtype="unknown") if odd else seen

    monkeypatch.setattr(pipeline_module, "sightings_in", guessing_unrecognised)
    (alone,) = scenes.incidents_in(scenes.guessing())
    assert (alone.subtype, alone.attackers[0].standing) == ("unknown", "proven")
    (joined,) = scenes.incidents_in(scenes.guessing(), scenes.syn_flood(after=300))
    assert joined.subtype == "syn-flood"
    assert not Policy(Settings()).propose(joined, Host()).rules


def blind(recording):
    """Forged by someone who cannot see the server's answers, so guesses their numbers."""
    packets = recording.packets.copy()
    packets["ack"][packets["dst_port"] == 22] += 12_345
    return packets


def tunnelled(recording):
    packets = recording.packets.copy()
    packets["marks"] |= p.TUNNELLED
    return packets


FORGERIES = {
    "a flood from forged addresses": scenes.syn_flood().packets,
    "a flood in the name of a real client": Recording.merged(
        [scenes.visits(BYSTANDER), scenes.syn_flood(source=BYSTANDER, after=8)]
    ).packets,
    "a scan in anyone's name": scenes.port_scan().packets,
    "whole connections, sent blind": blind(scenes.guessing()),
    "both directions, inside a tunnel": tunnelled(scenes.guessing()),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_forged_packets_raise_an_alert_but_get_nobody_blocked(state, name):
    with running(state) as sensor:
        sensor.feed.play(FORGERIES[name])
    assert sensor.notices and not stored(sensor, find_blocks)
