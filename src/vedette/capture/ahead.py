"""Doing work ahead of its consumer, on a thread of its own."""

import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from itertools import chain
from queue import Empty, Queue, SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(
    items: Generator[Item, None, None], depth: int, *, wait: bool = False
) -> Generator[list[Item], None, None]:
    """Yield the items in lists of all that are ready, making at most `depth` in advance.

    The producer's exception is raised here, after its items. Closing this iterator stops it, and
    with `wait` gives it a moment to stop: enough for a batch, though not for compiling a kernel.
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
    thread = threading.Thread(target=produce, name="vedette-ahead", daemon=True)
    thread.start()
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
        if wait:
            thread.join(1)


def beside(
    work: Callable[[Item], Iterable[Result]], items: Iterable[Item], depth: int
) -> Generator[Result, None, None]:
    """Yield all that `work` makes of each item, in order.

    Only `work` runs on the other thread, and closing this iterator stops it.
    """
    inbox: SimpleQueue[tuple[Item] | None] = SimpleQueue()
    waiting = ((item,) for item in items)

    def worked() -> Generator[tuple[Result] | None, None, None]:
        for _ in range(depth):
            yield None  # asks for an item
        for (item,) in iter(inbox.get, None):
            yield from ((result,) for result in work(item))
            yield None

    with closing(ahead(worked(), 2 * depth, wait=True)) as ready:
        try:
            for message in chain.from_iterable(ready):
                if message:
                    yield message[0]
                else:
                    inbox.put(next(waiting, None))
        finally:
            inbox.put(None)


def _take(queue: Queue[Item]) -> Item:
    # Once Polars is imported, Ctrl-C no longer ends a wait that has no timeout.
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.2)
