"""A folder's memory of its limits, so that a run without its settings deletes nothing more."""

from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from vedette.config.knowledge import KnowledgeSettings
from vedette.errors import VedetteError
from vedette.files import private_file
from vedette.knowledge.state import StateFolder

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
        # A full disk must not stop a sensor.
        with suppress(OSError), private_file(folder.limits) as out:
            out.write(codec.dump_json(now))
    return settings, bool(settings.archive) or not now[_ARCHIVED]
