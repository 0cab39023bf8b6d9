"""Crashes and a full disk. `benchmarks/endurance.py` does the same at length."""

import os
import random
import signal

import pytest

from tests.lab import wait_for
from tests.sensors import attacks, crash, fill, lost, piped, small_disk


def test_nothing_announced_is_lost_to_kill_9(tmp_path):
    dice, announced = random.Random(0), []
    for turn in range(2):
        announced += crash(tmp_path / "state", attacks(20 * turn, 20), dice.uniform(0, 1))
    assert announced and not lost(announced, tmp_path / "state")


@pytest.mark.skipif(os.geteuid(), reason="needs root, to mount a small disk")
def test_detection_goes_on_with_a_full_disk_and_a_crash_on_top(tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        with piped(disk / "state", "--eve", disk / "eve.json") as first:
            first.await_start()
            fill(disk)
            first.feed(attacks(0, 10))
            wait_for(lambda: len(first.ids()) == 20 and "disk" in first.faults())
        fill(disk)
        assert not lost(first.announced, disk / "state")

        fill(disk)
        with piped(disk / "state") as second:
            second.await_start()
            second.feed(attacks(10, 10))
            wait_for(lambda: len(second.ids() - first.ids()) == 20)
            (disk / "ballast").unlink()
            wait_for(lambda: not second.faults() & {"disk", "storage"})
            assert second.end(signal.SIGTERM) == 0
        assert not lost(first.announced + second.announced, disk / "state")
