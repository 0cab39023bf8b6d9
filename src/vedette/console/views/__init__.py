"""One module for each subject, with its pages and its part of the API."""

from vedette.console.views import (
    blocks,
    incident,
    incidents,
    models,
    overview,
    people,
    risk,
    scans,
    sensors,
    service,
    session,
)

_SUBJECTS = (
    session,
    overview,
    incidents,
    incident,
    risk,
    blocks,
    models,
    sensors,
    scans,
    people,
    service,
)
ROUTERS = [router for subject in _SUBJECTS for router in (subject.pages, subject.api)]
