"""Whatever is killed or cut under load, every incident is stored once and detection goes on."""

import re
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import func, make_url, select

from tests.fleets import Cable, Centre, read, recent, scripted_sensor, send, until
from tests.incidents import event
from vedette.fleet.codec import encode
from vedette.fleet.reports import Report, read_report
from vedette.knowledge.incidents import Query, count_incidents
from vedette.knowledge.journal import Changes
from vedette.knowledge.schema import ANY, Origin, incidents, timelines
from vedette.knowledge.standings import find_standings
from vedette.records.incidents import Phase
from vedette.risk import Level

ROOT = Path(__file__).parents[2]


class Loaded:
    """A sensor's process, which finds 40 incidents a second."""

    def __init__(self, folder, enrolment):
        self.announced, self._folder = [], folder
        enrolment.write(folder / "loaded.json")
        self.start()

    def start(self):
        arguments = self._folder / "loaded", self._folder / "loaded.json", "40"
        command = [sys.executable, "-m", "tests.fleets", *arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT)
        lines = map(str.strip, self.process.stdout)
        self._reader = threading.Thread(target=self.announced.extend, args=[lines])
        self._reader.start()

    def keeps_detecting(self):
        before = len(self.announced)
        until(lambda: len(self.announced) >= before + 40, "more incidents")

    def close(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self.process.stdout.close()


def stored(centre):
    """How many rows each incident has, and the most that any one of its events has."""
    with centre.database.transaction() as connection:
        ids = Counter(connection.scalars(select(incidents.c.id).where(incidents.c.sensor != ANY)))
        events = select(func.count(timelines.c.key)).group_by(
            timelines.c.incident, timelines.c.phase
        )
        return ids, max(connection.scalars(events), default=0)


@contextmanager
def without_database(url):
    name = make_url(url).database
    with psycopg.connect(url.replace(name, "postgres"), autocommit=True) as server:
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
        server.execute(ending, [name])
        yield
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_every_incident_is_stored_once_whatever_is_killed(kind, request, tmp_path):
    url = request.getfixturevalue("postgres_url") if kind == "postgresql" else None
    with ExitStack() as stack:
        centre = stack.enter_context(closing(Centre(tmp_path / "centre", url)))
        cable = stack.enter_context(closing(Cable(centre.port)))
        enrolment, worker = cable.carries(centre.enrol("site/a")), centre.start()
        sensor = stack.enter_context(closing(Loaded(tmp_path, enrolment)))

        def catches_up():
            sensor.keeps_detecting()
            wanted = set(sensor.announced)
            until(lambda: wanted <= stored(centre)[0].keys(), "every incident")

        catches_up()
        centre.kill_broker()
        catches_up()
        assert "the broker was gone" in worker.said()

        cable.cut()
        sensor.keeps_detecting()
        sensor.close()  # with a spool, and in the middle of its work
        sensor.start()
        sensor.keeps_detecting()
        cable.mend()
        catches_up()

        if url:
            with without_database(url):
                until(lambda: "cannot use the database" in worker.said())
                sensor.keeps_detecting()
            catches_up()

        worker.kill()
        sensor.keeps_detecting()
        centre.kill_broker()  # with a backlog, and nobody to start it again
        sensor.keeps_detecting()
        centre.start()
        catches_up()
        rows, most_of_one_event = stored(centre)
        assert (set(rows.values()), most_of_one_event) == ({1}, 1)


def test_two_workers_share_the_load_and_either_can_die(postgres_url, tmp_path):
    with closing(Centre(tmp_path / "centre", postgres_url)) as centre:
        enrolment, first = centre.enrol("site/a"), centre.start()
        until(lambda: "now leads" in first.said())
        made = []

        def all_reach_the_risk():
            fresh = [recent(target=f"10.0.{len(made) // 30}.{n}") for n in range(30)]
            made.extend(fresh)
            send(enrolment, *(encode(Report(1, Changes((event(one),)))) for one in fresh))

            def at_risk():
                found = centre.read(find_standings, Origin("site", ANY), Level.HOST)
                return {score.name for _, score in found}

            until(lambda: at_risk() == {one.targets[0] for one in made}, "every host's risk")

        def shared():  # on a busy machine, one worker can be too slow to get any
            second = centre.start()
            all_reach_the_risk()
            second.terminate()
            second.wait()
            return 0 < int(re.search(r"storing (\d+) event", second.said())[1]) < 30

        until(shared)
        all_reach_the_risk()

        third = centre.start()
        first.kill()  # the leader, which also started the broker
        all_reach_the_risk()
        assert "now leads" in third.said()
        assert "the broker was gone" not in centre.said()
        assert set(stored(centre)[0].values()) == {1}


def test_a_full_spool_gives_up_updates_first_and_says_what_it_lost(tmp_path):
    with closing(Centre(tmp_path / "centre")) as centre:  # which does not run
        small = {"fleet": {"spool_megabytes": 0.1}}
        with scripted_sensor(tmp_path / "sensor", centre.enrol("site/a"), small) as sensor:
            spool, made = sensor.link._reporter.spool, recent("port-scan")

            def detect(events):
                sensor.detect(*events, event(last := recent("port-scan")))
                until(lambda: read(sensor, count_incidents, Query(id=last.id)))

            detect([event(made)])
            for _ in range(5):
                for _ in range(40):
                    sensor.detect(event(made, Phase.UPDATE, time.time_ns()))
                until(lambda: sensor.feed.events.empty() and not sensor.unstored)
                detect([])
            assert spool.lost == 0
            for _ in range(5):
                detect([event(recent("port-scan")) for _ in range(40)])
            assert read(sensor, spool.measure)[1] <= 100_000
            until(lambda: any("the spool was full" in f.message for f in sensor.status.faults))
            assert any("cut off from the centre" in f.message for f in sensor.status.faults)
            assert read(sensor, count_incidents, Query()) == 212
            sensor.link._reporter.summarise(time.time_ns())
            assert any(read_report(one).network for one in read(sensor, spool.oldest, 999).values())


def test_an_ending_that_a_full_spool_gave_up_is_sent_again(tmp_path):
    with closing(Centre(tmp_path / "centre")) as centre:  # which does not run
        small = {"fleet": {"spool_megabytes": 0.1}}
        with scripted_sensor(tmp_path / "sensor", centre.enrol("site/a"), small) as sensor:
            reporter, made = sensor.link._reporter, recent("port-scan")

            def hand_over():
                with sensor.database.transaction(write=True) as connection:
                    waiting = reporter.spool.oldest(connection, 1000)
                    reporter.spool.remove(connection, waiting)
                reporter.summarise(time.time_ns())
                return {
                    one.phase
                    for message in waiting.values()
                    for one in read_report(message).changes.events
                    if one.incident.id == made.id
                }

            sensor.detect(event(made), event(made, Phase.END))
            sensor.detect(*(event(recent("port-scan")) for _ in range(200)))
            until(lambda: read(sensor, count_incidents, Query()) == 201)
            assert not hand_over()
            assert until(hand_over) == {Phase.END}


def test_a_full_queue_leaves_reports_in_the_spool_until_there_is_room(tmp_path):
    with closing(Centre(tmp_path / "centre")) as centre:
        settings = centre.path / "centre.toml"
        settings.write_text(
            settings.read_text().replace("[centre]", "[centre]\nqueue_megabytes=16")
        )
        enrolment = centre.enrol("site/a")
        centre.start().kill()  # which leaves the broker running
        with scripted_sensor(tmp_path / "sensor", enrolment) as sensor:
            sensor.detect(*(event(recent("port-scan", evidence="x" * 99_000)) for _ in range(180)))
            until(lambda: any("takes no more" in fault.message for fault in sensor.status.faults))
            centre.start()
            until(lambda: len(stored(centre)[0]) == 180)
            until(lambda: not sensor.status.faults)
