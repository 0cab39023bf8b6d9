"""Using the processor's cores for many fits.

LightGBM's threads wait for each other at every split. On a small table, or a busy machine, that
costs more than it gains, so small fits take one thread each and run side by side.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed

from vedette.learn import progress

Job = TypeVar("Job")
Result = TypeVar("Result")

LARGE_ROWS = 200_000


def cores() -> int:
    """Those that this process may use, or fewer if OMP_NUM_THREADS asks."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(min(cpu_count(), int(asked) if asked.isdecimal() and int(asked) else 16))


def threads_for(rows: int) -> int:
    return cores() if rows >= LARGE_ROWS else 1


def side_by_side(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    if len(jobs) == 1 or cores() == 1:
        return in_turn(work, jobs)
    pool = Parallel(cores(), backend="threading", return_as="generator")
    coming: Iterable[Result] = pool(delayed(work)(job) for job in jobs)
    results = []
    for result in coming:
        results.append(result)
        progress.advance(len(results) / len(jobs))
    return results


def in_turn(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    results = []
    for place, job in enumerate(jobs):
        with progress.part(place, len(jobs)):
            results.append(work(job))
    return results
