"""The one exception that means "tell the user and stop"."""

from collections.abc import Iterator
from contextlib import contextmanager


class VedetteError(Exception):
    """A failure the user can act on. The message names the cause and is shown as it is."""


class RefusedError(VedetteError):
    """The receiver of a message will never take it, so there is no use in sending it again."""


def explain(error: OSError | VedetteError) -> str:
    if isinstance(error, VedetteError):
        return str(error)
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}"


@contextmanager
def noting(troubles: dict[str, str], job: str) -> Iterator[None]:
    """For work that will be tried again: why it last failed is kept until it succeeds."""
    try:
        yield
    except (OSError, VedetteError) as error:
        troubles[job] = explain(error)
    else:
        troubles.pop(job, None)
