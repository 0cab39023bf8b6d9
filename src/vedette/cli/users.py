"""Opening the knowledge base for the console and its users."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection

from vedette.cli.state import audit, opened
from vedette.config import load_settings
from vedette.errors import VedetteError
from vedette.knowledge.database import Database
from vedette.knowledge.state import StateFolder


@contextmanager
def opened_for_console(state: Path | None, config: Path | None) -> Iterator[Database]:
    """The console may come before any sensor, but a mistyped folder must not look like peace."""
    knowledge = load_settings(config).knowledge
    folder = StateFolder(knowledge.folder(state))
    if state and not folder.path.is_dir():
        raise VedetteError(f"{state} is not a folder; make it first if no sensor has used it yet")
    if not (knowledge.database or folder.database.exists()):
        with folder.held():
            Database.of(folder, knowledge, create=True).close()
    with opened(state, config) as (_, _, database):
        yield database


@contextmanager
def acting(
    state: Path | None, config: Path | None, action: str, subject: str
) -> Iterator[Connection]:
    with (
        opened_for_console(state, config) as database,
        database.transaction(write=True) as connection,
    ):
        yield connection
        audit(connection, action, subject)
