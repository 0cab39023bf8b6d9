"""Opening the state for a command that reads it."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from vedette.config import Settings, load_settings
from vedette.knowledge.database import Database, UnavailableError
from vedette.knowledge.journal import read_journal
from vedette.knowledge.responses import record_changes
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder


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


def _catch_up(folder: StateFolder, database: Database) -> None:
    status = folder.read_status()
    entries = read_journal(folder) if status and not folder.in_use() else []
    with database.transaction(write=bool(entries)) as connection:
        if status and entries:
            record_changes(connection, Origin(status.site, status.sensor), entries, time.time_ns())
