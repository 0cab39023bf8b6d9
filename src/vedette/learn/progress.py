"""Progress of long work, for whoever is listening. By default nobody is.

Estimators report here rather than to a parameter, which would be cloned and saved with them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str | None, float], None]  # a new stage if one begins, and the share done

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda stage, done: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def begin(stage: str) -> None:
    _listener.get()(stage, 0)


def advance(done: float) -> None:
    _listener.get()(None, done)


@contextmanager
def part(place: int, count: int) -> Iterator[None]:
    """Count the block as one of `count` equal parts of the stage, whatever stages it begins."""
    outer = _listener.get()
    with listening(lambda _, done: outer(None, (place + done) / count)):
        yield
    outer(None, (place + 1) / count)
