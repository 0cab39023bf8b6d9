"""Telling the user which optional install a command needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from vedette.errors import VedetteError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a missing optional package inside the block into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise VedetteError(
            f"this command needs the '{extra}' extra ({error.name} is missing). "
            f"In Vedette's source folder, run: pip install '.[{extra}]'"
        ) from error
