"""A state folder is private, has one writer, and is left alone when it cannot be trusted."""

import os
import random
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from tests.incidents import T0, event, incident
from vedette.config.knowledge import KnowledgeSettings
from vedette.errors import VedetteError
from vedette.knowledge.database import Database
from vedette.knowledge.incidents import Query, find_incidents, record_events
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.records.health import Status


@pytest.fixture
def filled(state):
    made = [event(incident(start=T0 + number)) for number in range(50)]
    with writing(state) as database, database.transaction(write=True) as connection:
        record_events(connection, Origin("local", "local"), made, {}, T0)
    state.write_status(Status("local", T0, T0, enforcing=False))
    return state


def writing(folder):
    with folder.held():
        return closing(Database.of(folder, KnowledgeSettings(), create=True))


def read_all(folder):
    with closing(Database.of(folder, KnowledgeSettings())) as db, db.transaction() as connection:
        return find_incidents(connection, Query())


def sql(folder, statement):
    with closing(sqlite3.connect(folder.database, isolation_level=None)) as connection:
        connection.execute(statement)


def overwrite(folder, at, data):
    with folder.database.open("r+b") as file:
        file.seek(at)
        file.write(data)


def foreign(folder):
    folder.database.unlink()
    sql(folder, "CREATE TABLE recipes (name)")


def pipe(folder):
    os.mkfifo(folder.journal)


def contents(folder):
    return {p.name: (p.stat().st_mode, p.is_file() and p.read_bytes()) for p in folder.iterdir()}


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda f: sql(f, "UPDATE schema_version SET version_num = '9999'"), "later Vedette"),
        (lambda f: (f.path / "journal-2.jsonl").touch(), "later Vedette"),
        (lambda f: sql(f, "DELETE FROM schema_version"), "is damaged"),
        (lambda f: os.truncate(f.database, 0), "is damaged"),
        (lambda f: os.truncate(f.database, 50_000), "is damaged"),
        (lambda f: overwrite(f, 0, b"junk"), "is damaged"),
        (lambda f: overwrite(f, f.database.stat().st_size - 8192, bytes(8192)), "is damaged"),
        (foreign, "another program"),
        (pipe, "not a plain file"),
        (lambda f: f.windows.touch(), "not a folder"),
        (lambda f: f.path.chmod(0o777), "anyone could"),
    ],
)
def test_a_folder_that_cannot_be_trusted_is_refused_by_name_and_untouched(filled, harm, message):
    harm(filled)
    before = contents(filled.path)
    with pytest.raises(VedetteError, match=message) as caught:
        writing(filled)
    assert str(filled.path) in str(caught.value)
    assert contents(filled.path) == before


def test_an_unreadable_row_names_the_database(filled):
    sql(filled, "UPDATE incidents SET body = '{' WHERE key = 7")
    with pytest.raises(VedetteError, match=r"knowledge\.sqlite is damaged"):
        read_all(filled)


def test_a_mangled_database_never_crashes_a_reader(filled, tmp_path):
    whole, dice, read = shutil.copy(filled.database, tmp_path), random.Random(0), 0
    for _ in range(60):
        shutil.copy(whole, filled.database)
        for _ in range(8):
            overwrite(filled, dice.randrange(filled.database.stat().st_size), dice.randbytes(2))
        with suppress(VedetteError):
            read += bool(read_all(filled))
    assert 0 < read < 60


def test_a_restored_copy_is_made_private_again(filled):
    filled.database.chmod(0o644)
    with writing(filled):
        assert not any(path.stat().st_mode & 0o077 for path in filled.path.rglob("*"))
    assert len(read_all(filled)) == 50


def test_a_folder_has_one_writer(state):
    with state.held():
        assert state.in_use()
        with pytest.raises(VedetteError, match="another vedette"), state.held():
            pass
    assert not state.in_use()


def test_a_file_of_the_users_is_not_taken_for_the_reserve(tmp_path):
    (tmp_path / "reserve").write_text("mine")
    with pytest.raises(VedetteError, match="reserve is not Vedette's"):
        writing(StateFolder(tmp_path))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.skipif(os.geteuid(), reason="needs root, to act beside another user")
def test_root_may_read_a_services_folder_but_not_add_files_to_it(filled):
    filled.journal.touch()
    os.chown(filled.journal, 990, 990)
    with pytest.raises(VedetteError, match="sudo -u '#990'"):
        writing(filled)
    assert len(read_all(filled)) == 50
