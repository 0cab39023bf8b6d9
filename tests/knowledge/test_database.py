from importlib import import_module
from pkgutil import iter_modules

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from vedette import knowledge
from vedette.config.knowledge import KnowledgeSettings
from vedette.errors import VedetteError
from vedette.knowledge.database import Database, UnavailableError
from vedette.knowledge.schema import metadata


def test_the_migrations_make_the_declared_tables(database):
    for module in iter_modules(knowledge.__path__):
        import_module(f"{knowledge.__name__}.{module.name}")
    with database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "schema_version"})
        assert compare_metadata(context, metadata) == []


def test_a_later_schema_is_refused(database):
    with database.transaction(write=True) as connection:
        connection.exec_driver_sql("UPDATE schema_version SET version_num = '9999'")
    with (
        pytest.raises(VedetteError, match="later Vedette"),
        Database(database.engine).transaction(),
    ):
        pass


def test_a_folder_without_a_database_is_named(state):
    with pytest.raises(VedetteError, match="holds no knowledge base"):
        Database.of(state, KnowledgeSettings())


def test_a_damaged_file_is_named(state):
    state.database.write_text("not a database" * 100)
    database = Database.of(state, KnowledgeSettings())
    with pytest.raises(VedetteError, match=r"knowledge\.sqlite"), database.transaction():
        pass


def test_an_absent_server_is_a_passing_fault_that_hides_the_password(state, tmp_path):
    settings = KnowledgeSettings(database=f"postgresql://me:hunter2@/kb?host={tmp_path}")
    with pytest.raises(UnavailableError) as caught, Database.of(state, settings).transaction():
        pass
    assert "hunter2" not in str(caught.value)
