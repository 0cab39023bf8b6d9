"""Slow answers, such as a week of a fleet's traffic, worked out without a page waiting."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

Answer = TypeVar("Answer")

_REST = 20  # an answer serves for this many times what it cost


@dataclass(slots=True)
class _Question(Generic[Answer]):
    attempt: Future[Answer] | None = None
    answer: Answer | None = None
    stale: float = 0


class SlowAnswers(Generic[Answer]):
    def __init__(self) -> None:
        self._questions: dict[Hashable, _Question[Answer]] = {}
        self._lock = threading.Lock()

    def get(
        self, key: Hashable, work: Callable[[], Answer], patience: float | None
    ) -> Answer | None:
        """The latest answer, if there is one. A fresher one is awaited for `patience` seconds."""
        with self._lock:
            question = self._questions.setdefault(key, _Question())
            attempt = question.attempt
            if not attempt or (attempt.done() and time.monotonic() >= question.stale):
                attempt = question.attempt = Future()
                threading.Thread(
                    target=_answer, args=(question, attempt, work), daemon=True
                ).start()
        wait([attempt], patience)
        return attempt.result() if attempt.done() else question.answer


def _answer(
    question: _Question[Answer], attempt: Future[Answer], work: Callable[[], Answer]
) -> None:
    began = time.monotonic()
    try:
        question.answer = work()
    except Exception as error:  # noqa: BLE001 (it is raised again for whoever asked)
        question.stale = time.monotonic() + min(time.monotonic() - began, 5)
        attempt.set_exception(error)
    else:
        question.stale = began + _REST * (time.monotonic() - began)
        attempt.set_result(question.answer)
