"""Opening the database, bringing its schema up to date, and transactions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Table,
    create_engine,
    event,
    inspect,
    make_url,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from vedette.config.knowledge import KnowledgeSettings
from vedette.errors import VedetteError
from vedette.knowledge.schema import MIGRATIONS, REVISION
from vedette.knowledge.state import StateFolder, open_private

_MIGRATION_LOCK = 0x76656465


class UnavailableError(VedetteError):
    """The database cannot be used now, but may be later: it is down, busy or out of space."""


class Database:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.embedded = engine.dialect.name == "sqlite"
        self._checked = False

    @classmethod
    def of(cls, folder: StateFolder, settings: KnowledgeSettings, *, create: bool = False) -> Self:
        """Nothing is opened until the first transaction."""
        if settings.database:
            return cls(_server(settings.database.get_secret_value()))
        if not folder.database.exists():
            if not create:
                raise VedetteError(
                    f"{folder.path} holds no knowledge base; name the folder that "
                    "`vedette watch` or `vedette scan` filled with --state"
                )
            os.close(open_private(folder.database, os.O_RDWR))
        return cls(_embedded(folder.database))

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """Commits if the block succeeds. The first one migrates the schema if it is old."""
        if not self._checked:
            self._migrate()
            self._checked = True
        with self._begin(write=write) as connection:
            yield connection

    def used_bytes(self) -> int:
        """What the database takes of the state folder."""
        if not self.embedded:
            return 0
        with self.transaction() as connection:
            pages, free, size = (
                int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())
                for name in ("page_count", "freelist_count", "page_size")
            )
        return (pages - free) * size

    def compact(self) -> None:
        """Hand the space of deleted rows back to the file system."""
        if self.embedded:
            with self._translated(), self.engine.connect() as connection:
                driver: Any = connection.connection.driver_connection
                driver.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _begin(self, *, write: bool) -> Iterator[Connection]:
        with self._translated(), self.engine.begin() as connection:
            if self.embedded:  # a reader that turns writer later could not wait for the lock
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection

    @contextmanager
    def _translated(self) -> Iterator[None]:
        driver = self.engine.dialect.loaded_dbapi
        try:
            yield
        except (DBAPIError, driver.Error) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            passing = isinstance(error, (OperationalError, driver.OperationalError))
            kind = UnavailableError if passing else VedetteError
            raise kind(f"cannot use the database {self.engine.url.database}: {cause}") from error

    def _migrate(self) -> None:
        with self._begin(write=False) as connection:
            if _revision(connection) == REVISION:
                return
        from alembic import command
        from alembic.config import Config

        with self._begin(write=True) as connection:
            if not self.embedded:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            if (found := _revision(connection)) > REVISION:
                raise VedetteError(
                    f"the database has schema {found}, from a later Vedette; this one knows "
                    f"up to {REVISION}"
                )
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, REVISION)


def upsert(connection: Connection, table: Table) -> Any:
    """An INSERT that can take an ON CONFLICT clause, which both databases spell alike."""
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def insert_new(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert the rows that are not there yet."""
    if rows:
        connection.execute(upsert(connection, table).on_conflict_do_nothing(), rows)


def _revision(connection: Connection) -> str:
    if not inspect(connection).has_table("schema_version"):
        return ""
    return connection.scalar(text("SELECT version_num FROM schema_version")) or ""


def _embedded(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 10, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
            "PRAGMA wal_autocheckpoint = 200; PRAGMA journal_size_limit = 1048576"
        )

    return engine


def _server(address: str) -> Engine:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise VedetteError("knowledge.database must be a URL such as postgresql://USER@HOST/NAME")
    patience = {"connect_timeout": "5", "tcp_user_timeout": "30000"}
    url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
    try:
        return create_engine(url, pool_pre_ping=True)
    except ImportError as error:
        raise VedetteError(
            "PostgreSQL needs the 'postgres' extra. In Vedette's source folder, run: "
            "pip install '.[postgres]'"
        ) from error
