"""Opening the database, bringing its schema up to date, and transactions."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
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
from vedette.records.wording import printable

_MIGRATION_LOCK = 0x76656465
_MIGRATING = threading.Lock()  # Alembic keeps its connection in globals


class UnavailableError(VedetteError):
    """The database cannot be used now, but may be later: it is down, busy or out of space."""


class UnreadableRowError(Exception):
    """Raised inside a transaction, which turns it into a message that names the database."""


@contextmanager
def decoding() -> Iterator[None]:
    """Around code that makes objects of stored text."""
    try:
        yield
    except UnicodeEncodeError:  # what was asked for, not what is stored
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise UnreadableRowError from error


class Database:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.embedded = engine.dialect.name == "sqlite"
        self._checked = False

    @classmethod
    def of(cls, folder: StateFolder, settings: KnowledgeSettings, *, create: bool = False) -> Self:
        """With `create`, the caller means to write, so a damaged file is refused here and now."""
        folder.check()
        if create:
            folder.check_owner()
        if settings.database:
            return cls(_server(settings.database.get_secret_value()))
        if not folder.database.exists():
            if not create:
                raise VedetteError(
                    f"{folder.path} holds no knowledge base; name the folder that "
                    "`vedette watch` or `vedette scan` filled with --state"
                )
            os.close(open_private(folder.database, os.O_RDWR))
        elif not folder.database.stat().st_size and folder.read_status():
            raise _damaged(folder.database, "it is empty")
        elif create:
            with closing(cls(_embedded(folder.database))) as trial, suppress(UnavailableError):
                trial._verify()
            folder.make_private()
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
            self._outside_transaction("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def _outside_transaction(self, script: str) -> None:
        with self._translated(), self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            driver.executescript(script)

    def _verify(self) -> None:
        with self._begin(write=False) as connection:
            _revision(connection)
            if (found := connection.scalar(text("PRAGMA quick_check(1)"))) != "ok":
                raise _damaged(self.engine.url.database, str(found).splitlines()[-1])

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
            if self.embedded and type(getattr(error, "orig", error)) is driver.DatabaseError:
                raise _damaged(self.engine.url.database, cause) from error
            kind = UnavailableError if passing else VedetteError
            raise kind(f"cannot use the database {self.engine.url.database}: {cause}") from error
        except UnicodeEncodeError as error:
            raise VedetteError(f"{printable(error.object)!r} is not UTF-8 text") from error
        except UnreadableRowError as error:
            raise _damaged(self.engine.url.database, "a row cannot be read") from error

    def _migrate(self) -> None:
        with self._begin(write=False) as connection:
            found = _revision(connection)
            logged = not self.embedded or connection.scalar(text("PRAGMA journal_mode")) == "wal"
        if not logged:
            self._outside_transaction("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
        if found == REVISION:
            return
        from alembic import command
        from alembic.config import Config

        with _MIGRATING, self._begin(write=True) as connection:
            if not self.embedded:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            _revision(connection)  # a later release may have held the lock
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


def _revision(connection: Connection) -> str:
    """The schema's version, or nothing if there is no schema yet. Refuses any that is not ours."""
    name, tables = connection.engine.url.database, inspect(connection).get_table_names()
    if "schema_version" not in tables:
        if "incidents" in tables or (tables and connection.dialect.name == "sqlite"):
            raise VedetteError(f"the database {name} belongs to another program")
        return ""
    found = str(connection.scalar(text("SELECT * FROM schema_version")))
    if not (len(found) == len(REVISION) and found.isdecimal() and int(found)):
        raise _damaged(name, "it has no schema version")
    if found > REVISION:
        raise VedetteError(
            f"the database {name} has schema {found}, from a later Vedette; this one knows up to "
            f"{REVISION}"
        )
    return found


def _damaged(name: object, cause: str) -> VedetteError:
    return VedetteError(
        f"the database {name} is damaged ({cause}); restore it, or move it away to start afresh"
    )


def _embedded(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 10, "isolation_level": None},
        json_deserializer=decoding()(json.loads),
    )

    @event.listens_for(engine, "connect")
    @decoding()  # SQLite quotes a damaged schema in its error, which may then not be UTF-8
    def configure(connection: Any, _: object) -> None:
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
