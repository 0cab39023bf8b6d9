"""Keeping the knowledge base within its ages and its cap. What is dearest goes last."""

import gzip
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, RowMapping, Table, delete, select

from vedette.config.knowledge import KnowledgeSettings
from vedette.files import private_file
from vedette.knowledge import schema
from vedette.knowledge.database import Database
from vedette.knowledge.journal import JOURNAL_BYTES
from vedette.knowledge.limits import limits_of
from vedette.knowledge.schema import Origin
from vedette.knowledge.silences import silenced
from vedette.knowledge.state import RESERVE_BYTES, StateFolder
from vedette.knowledge.windows import WindowFile, window_files
from vedette.records.times import DAY

LOW_SPACE = 4 * RESERVE_BYTES  # with less than this free, no bulk rows are written
_OVERHEAD = RESERVE_BYTES + JOURNAL_BYTES + (2 << 20)  # with SQLite's log and the small files
_CHUNK = 1000

# In the order in which the cap takes them, each with the setting that gives its age. Tables in
# one tier shrink together.
_TIERS = (
    ("bulk_days", (schema.resources,)),
    ("history_days", (schema.risk, schema.timelines, silenced)),
    ("incident_days", (schema.incidents, schema.blocks, schema.responses, schema.orders)),
)


class Retention:
    """On a server it touches only its origin's rows, so each sensor keeps its own ages."""

    def __init__(
        self,
        folder: StateFolder,
        database: Database,
        origin: Origin | None,
        settings: KnowledgeSettings,
    ) -> None:
        self._folder, self._database = folder, database
        settings, self._ages = limits_of(folder, settings)
        self._origin, self._settings = None if database.embedded else origin, settings
        self.cap = settings.max_megabytes * 1_000_000

    def expire(self, now: int) -> None:
        """Delete or archive what is too old."""
        if not self._ages:
            return
        archive = self._settings.archive
        for file in window_files(self._folder):
            if file.stored < now - self._settings.bulk_days * DAY:
                if archive:
                    _archive_file(file, archive)
                file.path.unlink(missing_ok=True)
        removed = 0
        for setting, tables in _TIERS:
            oldest = now - int(getattr(self._settings, setting) * DAY)
            for table in tables:
                while count := self._remove(table, table.c.stored < oldest, now, archive):
                    removed += count
        if removed:
            self._database.compact()

    def fit(self, now: int) -> int:
        """Delete until the folder is within its cap, and give its size."""
        files = window_files(self._folder)
        rows = self._database.used_bytes() + _OVERHEAD
        bulk = sum(file.size for file in files)
        if rows + bulk <= self.cap:
            return rows + bulk
        goal = self.cap * 0.9
        for file in files:
            if rows + bulk > goal:
                file.path.unlink(missing_ok=True)
                bulk -= file.size
        if rows > self.cap:
            for _, tables in _TIERS:
                while rows > goal:
                    if not self._shrink(tables, now):
                        break
                    rows = self._database.used_bytes() + _OVERHEAD
            self._database.compact()
        return rows + bulk

    def make_room(self) -> bool:
        """On a full disk, give up bulk files and then the reserve. Say if anything was freed."""
        freed = False
        for file in window_files(self._folder):
            if self._folder.free_bytes() >= RESERVE_BYTES:
                break
            file.path.unlink(missing_ok=True)
            freed = True
        return freed or self._folder.spend_reserve()

    def _shrink(self, tables: Sequence[Table], now: int) -> int:
        """Remove a tier's oldest rows, up to one moment for all its tables. Orders must stay."""
        tables = [table for table in tables if table is not schema.orders]
        with self._database.transaction() as connection:
            ends = [
                connection.scalar(self._oldest(t, t.c.stored, now).offset(_CHUNK - 1).limit(1))
                for t in tables
            ]
        moment = min((end for end in ends if end is not None), default=2**63 - 1)
        return sum(self._remove(table, table.c.stored <= moment, now, None) for table in tables)

    def _oldest(self, table: Table, columns: Any, now: int) -> Any:
        """Select the rows that may go, sparing whatever is still in force."""
        statement = select(columns).order_by(table.c.stored)
        if table is schema.incidents:
            statement = statement.where(~table.c.open)
        elif table is schema.blocks:
            statement = statement.where(table.c.expires < now)
        return statement.where(self._origin.owns(table)) if self._origin else statement

    def _remove(
        self, table: Table, condition: ColumnElement[bool], now: int, archive: Path | None
    ) -> int:
        """Remove one chunk of the oldest rows that match."""
        oldest = self._oldest(table, table if archive else table.c.key, now).where(condition)
        with self._database.transaction(write=True) as connection:
            rows = connection.execute(oldest.limit(_CHUNK)).mappings().all()
            if rows:
                if archive:
                    _archive_rows(table, rows, archive)
                connection.execute(delete(table).where(table.c.key.in_(r["key"] for r in rows)))
        return len(rows)


def _shelf(archive: Path, name: str) -> Path:
    archive.mkdir(mode=0o700, parents=True, exist_ok=True)
    (archive / name).mkdir(mode=0o700, exist_ok=True)
    return archive / name


def _archive_file(file: WindowFile, archive: Path) -> None:
    shelf = _shelf(archive, f"{file.path.parents[1].name}-{file.path.parent.name}")
    with file.path.open("rb") as source, private_file(shelf / file.path.name) as copy:
        shutil.copyfileobj(source, copy)


def _archive_rows(table: Table, rows: Sequence[RowMapping], archive: Path) -> None:
    name = f"{rows[0]['stored']}-{rows[0]['key']}.jsonl.gz"
    lines = "".join(json.dumps(dict(row)) + "\n" for row in rows)
    with private_file(_shelf(archive, f"{table.name}-{schema.REVISION}") / name) as file:
        file.write(gzip.compress(lines.encode()))
