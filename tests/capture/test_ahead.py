import threading
from contextlib import closing
from itertools import count

import pytest

from vedette.capture.ahead import beside


def test_work_is_done_elsewhere_in_order_and_items_are_taken_here():
    here = threading.get_ident()
    items = ((n, threading.get_ident()) for n in range(50))
    results = list(beside(lambda item: [(*item, threading.get_ident())] * (item[0] % 3), items, 2))
    assert [n for n, _, _ in results] == [n for n in range(50) for _ in range(n % 3)]
    assert all(taker == here != worker for _, taker, worker in results)


def test_a_failure_comes_after_the_results_before_it():
    results = beside(lambda n: [6 // n], [3, 2, 0, 1], 3)
    assert [next(results), next(results)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_closing_stops_endless_work():
    with closing(beside(lambda _: (threading.current_thread() for _ in count()), count(), 2)) as it:
        worker = next(it)
    assert not worker.is_alive()
