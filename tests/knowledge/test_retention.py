import gzip
import json
from dataclasses import replace

import pytest
from sqlalchemy import func, select

from tests import scenes
from tests.incidents import T0, event, incident
from vedette.config.knowledge import KnowledgeSettings
from vedette.errors import VedetteError
from vedette.knowledge import schema
from vedette.knowledge.database import Database
from vedette.knowledge.history import record_resources
from vedette.knowledge.incidents import record_events
from vedette.knowledge.journal import Changes
from vedette.knowledge.responses import find_blocks, order_lift, pending_orders, record_changes
from vedette.knowledge.retention import Retention
from vedette.knowledge.windows import window_files, window_rows, write_windows
from vedette.records.health import Resources
from vedette.records.incidents import Phase
from vedette.records.recordings import Recording
from vedette.records.responses import Block, Measure, Rule
from vedette.records.times import DAY
from vedette.sensor.pipeline import Pipeline

HERE = schema.Origin("local", "local")


@pytest.fixture(scope="module")
def judged():
    packets = Recording.merged([scenes.visits("198.51.100.20"), scenes.port_scan()]).packets
    return Pipeline(scenes.model(), scenes.SMALL).feed(packets).judgements


def fill(database, incidents=2, resources=1, origin=HERE):
    """The first incident is still open."""
    made = [incident(start=T0 + number, evidence="x" * 3000) for number in range(incidents)]
    events = [event(made[0]), *(event(one, Phase.END) for one in made[1:])]
    samples = [
        Resources(T0 + n, 1, 1, 1, 1, 1, 0, 0, 1, 1, {"x" * 900: 1}) for n in range(resources)
    ]
    with database.transaction(write=True) as connection:
        record_events(connection, origin, events, {}, T0)
        record_resources(connection, origin, samples, T0)


def held(state, database):
    with database.transaction() as connection:
        tables = (schema.resources, schema.timelines, schema.incidents)
        rows = [connection.scalar(select(func.count()).select_from(table)) for table in tables]
    return len(window_files(state)), *rows


def test_each_kind_ages_out_in_turn_into_a_private_archive(state, database, judged, tmp_path):
    fill(database)
    write_windows(state, judged, T0)
    archive = tmp_path / "archive"
    retention, seen = Retention(state, database, HERE, KnowledgeSettings(archive=archive)), []
    for days in (6, 8, 91, 366):
        retention.expire(T0 + days * DAY)
        seen.append(held(state, database))
    assert seen == [(2, 1, 2, 2), (0, 0, 2, 2), (0, 0, 0, 2), (0, 0, 0, 1)]
    (shelved,) = archive.glob("incidents-*/*.jsonl.gz")
    assert json.loads(gzip.decompress(shelved.read_bytes()))["start"] == T0 + 1
    assert len(list(archive.rglob("*.parquet"))) == 2
    assert not any(path.stat().st_mode & 0o077 for path in archive.rglob("*"))


def test_nothing_is_deleted_that_could_not_be_archived(state, database, tmp_path):
    fill(database)
    (tmp_path / "file").touch()
    settings = KnowledgeSettings(archive=tmp_path / "file/archive")
    with pytest.raises(NotADirectoryError):
        Retention(state, database, HERE, settings).expire(T0 + 400 * DAY)
    assert held(state, database) == (0, 1, 2, 2)


def test_on_a_server_a_sensor_expires_only_its_own_rows(state, postgres_url):
    settings = KnowledgeSettings(database=postgres_url)
    database = Database.of(state, settings)
    fill(database, origin=schema.Origin("local", "other"))
    Retention(state, database, HERE, settings).expire(T0 + 400 * DAY)
    assert held(state, database) == (0, 1, 2, 2)
    database.close()


@pytest.mark.parametrize(("incidents", "all_kept"), [(300, True), (2500, False)])
def test_the_cap_takes_bulk_first_and_incidents_last(state, judged, incidents, all_kept):
    settings = KnowledgeSettings(max_megabytes=16)
    database = Database.of(state, settings, create=True)
    fill(database, incidents, resources=6000)
    write_windows(state, judged, T0)
    size = Retention(state, database, HERE, settings).fit(T0)
    files, resources, _, kept = held(state, database)
    assert sum(path.stat().st_size for path in state.path.rglob("*")) < size <= 16e6
    assert (files, resources > 0, kept == incidents) == (0, all_kept, all_kept) and kept
    database.close()


def test_a_run_without_the_folders_settings_deletes_nothing_more(state, database, tmp_path):
    fill(database)
    Retention(state, database, HERE, KnowledgeSettings(max_megabytes=9000, incident_days=900))
    bare = Retention(state, database, HERE, KnowledgeSettings())
    bare.expire(T0 + 400 * DAY)
    assert (bare.cap, held(state, database)[-1]) == (9e9, 2)
    Retention(state, database, HERE, KnowledgeSettings(archive=tmp_path, incident_days=1))
    Retention(state, database, HERE, KnowledgeSettings()).expire(T0 + 400 * DAY)
    assert held(state, database)[-1] == 2


def test_the_cap_spares_orders_and_recent_blocks_while_older_incidents_remain(state):
    settings = KnowledgeSettings(max_megabytes=16)
    database = Database.of(state, settings, create=True)
    fill(database, 2500)
    block = Block("ab", "cd", Rule(Measure.BLOCK, "192.0.2.1", "192.0.2.2"), T0, T0 + 1, 1)
    counted = replace(block, enforced=True, dropped_packets=5)
    with database.transaction(write=True) as connection:
        order_lift(connection, HERE, ["ab"], "ann", 0)
        for report in (counted, block):  # the second comes late
            record_changes(connection, HERE, [Changes(blocks=(report,))], T0 + DAY)
    Retention(state, database, HERE, settings).fit(T0 + 2 * DAY)
    with database.transaction() as connection:
        assert pending_orders(connection, HERE) and find_blocks(connection) == [(HERE, counted)]
    assert held(state, database)[-1] < 2500
    database.close()


def test_a_damaged_file_of_windows_is_named(state, judged):
    write_windows(state, judged, T0)
    flagged = window_files(state)[-1]
    assert window_rows(state, [flagged.first])[0]["verdict"] == "scan"
    flagged.path.write_bytes(flagged.path.read_bytes()[:-20])
    with pytest.raises(VedetteError, match=flagged.path.name):
        window_rows(state, [flagged.first])
