import threading

from tests.lab import wait_for
from vedette.errors import RefusedError
from vedette.sensor.outbox import Outbox


def test_items_outlast_a_failure_in_order_and_a_refused_one_is_counted():
    delivered, troubles, failures = [], [], [OSError("down"), RefusedError("too long")]

    def deliver(items):
        troubles.append(outbox.trouble)
        if failures:
            raise failures.pop(0)
        delivered.extend(items)

    outbox = Outbox("test", deliver)
    for item in "abc":
        outbox.put(item)
    thread = threading.Thread(target=outbox.run)
    thread.start()
    wait_for(lambda: delivered == ["b", "c"])
    outbox.close()
    thread.join()
    assert troubles[:3] == ["", "down; 3 waiting", "1 lost, because too long"]


def test_behind_a_backlog_only_an_incidents_latest_update_waits():
    delivered = []
    outbox = Outbox("test", delivered.extend)
    outbox.put("start", subject="x")
    for number in range(20_000):
        outbox.put(number, routine=True, subject="x")
    outbox.put("end", subject="x")
    outbox.close()
    outbox.run()
    assert delivered == ["start", *range(199), 19_999, "end"] and not outbox.lost


def test_past_its_capacity_it_counts_what_it_loses():
    outbox = Outbox("test", print, capacity=10)
    for number in range(13):
        outbox.put(number)
    assert (len(outbox), outbox.trouble) == (10, "3 lost, because too many were waiting")
