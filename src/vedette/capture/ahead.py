"""Running an iterator ahead of its consumer, on a thread of its own."""

import threading
from collections.abc import Generator
from contextlib import closing, suppress
from queue import Empty, Queue
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Generator[Item, None, None], depth: int) -> Generator[list[Item], None, None]:
    """Yield the items in lists of all that are ready, making at most `depth` in advance.

    The producer's exception is raised here, after its items. Closing this iterator stops it.
    """
    queue: Queue[tuple[Item] | BaseException | None] = Queue(depth)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    queue.put((item,))
                    if abandoned.is_set():
                        return
        except BaseException as error:  # noqa: BLE001 (the consumer raises it)
            queue.put(error)
        else:
            queue.put(None)

    # A daemon, since a read from a silent pipe cannot be interrupted.
    threading.Thread(target=produce, name="vedette-read", daemon=True).start()
    try:
        while True:
            messages = [_take(queue) for _ in range(max(queue.qsize(), 1))]
            if ready := [message[0] for message in messages if isinstance(message, tuple)]:
                yield ready
            if isinstance(messages[-1], BaseException):
                raise messages[-1]
            if messages[-1] is None:
                return
    finally:
        abandoned.set()
        with suppress(Empty):
            while True:
                queue.get_nowait()


def _take(queue: Queue[Item]) -> Item:
    # Once Polars is imported, Ctrl-C no longer ends a wait that has no timeout.
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.2)
