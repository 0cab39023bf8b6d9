"""A folder's memory of its limits, so that a run without its settings deletes nothing more."""

import os
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from vedette.config.knowledge import KnowledgeSettings
from vedette.errors import VedetteError
from vedette.files import whole_file
from vedette.knowledge.state import StateFolder, open_private

_KEYS = ("max_megabytes", "bulk_days", "history_days", "incident_days")
_ARCHIVED = "archive"


def limits_of(folder: StateFolder, settings: KnowledgeSettings) -> tuple[KnowledgeSettings, bool]:
    """The limits in force, and whether rows may age out.

    A key that is set counts. One that is not stays as generous as it last was. A folder that had an
    archive keeps its old rows until it is given one again.
    """
    codec = TypeAdapter(dict[str, float])
    try:
        with folder.limits.open("rb") as file:
            known = codec.validate_json(file.read(4096))
        last = KnowledgeSettings.model_validate({k: v for k, v in known.items() if k in _KEYS})
    except FileNotFoundError:
        known, last = {}, KnowledgeSettings()
    except ValidationError:
        raise VedetteError(f"{folder.limits} is damaged; delete it to use the defaults") from None
    unset = set(_KEYS) - settings.model_fields_set
    kept = {key: max(getattr(last, key), getattr(settings, key)) for key in unset}
    settings = settings.model_copy(update=kept)
    now = {key: getattr(settings, key) for key in _KEYS}
    now[_ARCHIVED] = float(bool(settings.archive or known.get(_ARCHIVED)))
    if now != known:
        with (
            suppress(OSError),  # a full disk must not stop a sensor
            whole_file(folder.limits) as scratch,
            os.fdopen(open_private(scratch, os.O_WRONLY), "wb") as out,
        ):
            out.write(codec.dump_json(now))
            out.flush()
            os.fsync(out.fileno())
    return settings, bool(settings.archive) or not now[_ARCHIVED]
