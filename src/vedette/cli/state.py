"""The state folder, as a command opens it and acts on it."""

import getpass
import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection

from vedette.config import Settings, load_settings
from vedette.knowledge.audit import Deed, record_deed
from vedette.knowledge.database import Database, UnavailableError
from vedette.knowledge.journal import read_journal
from vedette.knowledge.responses import record_changes
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.records.wording import printable


@contextmanager
def opened(
    state: Path | None, config: Path | None
) -> Iterator[tuple[Settings, StateFolder, Database]]:
    """What a sensor announced just before it was killed is first brought in from its journal."""
    settings = load_settings(config)
    folder = StateFolder(settings.knowledge.folder(state))
    with closing(Database.of(folder, settings.knowledge)) as database:
        while True:
            try:
                _catch_up(folder, database)
                break
            except UnavailableError:
                if not (database.embedded and folder.spend_reserve()):
                    print("vedette: warning: the latest events may be missing", file=sys.stderr)
                    break
        yield settings, folder, database


def own_origin(settings: Settings, folder: StateFolder) -> Origin:
    """The sensor that fills the folder, even if its settings file was not given."""
    status = None if "name" in settings.sensor.model_fields_set else folder.read_status()
    return Origin.of(status) if status else Origin(settings.sensor.site, settings.sensor.name)


def operator() -> str:
    try:
        return printable(os.environ.get("SUDO_USER") or getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


def audit(connection: Connection, action: str, subject: str) -> None:
    record_deed(connection, Deed(time.time_ns(), operator(), "command line", action, subject))


def _catch_up(folder: StateFolder, database: Database) -> None:
    status = folder.read_status()
    entries = read_journal(folder) if status and not folder.in_use() else []
    with database.transaction(write=bool(entries)) as connection:
        if status and entries:
            record_changes(connection, Origin.of(status), entries, time.time_ns())
