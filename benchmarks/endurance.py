"""Put a sensor through crashes, and through a week of traffic as fast as it will go.

    python -m benchmarks.endurance crashes [--kills 50]
    python -m benchmarks.endurance week [--days 7]

Nothing is sent on an interface.
"""

import argparse
import logging
import random
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from tests.sensors import attacks, crash, lost
from vedette.config import Settings
from vedette.detect.model import load_model
from vedette.knowledge.state import StateFolder
from vedette.knowledge.windows import window_files
from vedette.records.health import Link
from vedette.records.packets import SECOND, Table
from vedette.respond.host import Host
from vedette.respond.responder import Responder
from vedette.sensor.feeds import Delivery
from vedette.sensor.live import Sensor
from vedette.sensor.pipeline import Pipeline
from vedette.simulate.office import office

HALF_HOUR, STEP = 1800 * SECOND, 30 * SECOND


def crashes(folder: Path, kills: int) -> None:
    """One kill in five comes during start-up and recovery; the rest while it is announcing."""
    dice, announced, missing = random.Random(0), [], 0
    for turn in range(kills):
        capture, early = attacks(20 * turn, 20), turn % 5 == 1
        new = crash(folder, capture, dice.uniform(0, 2), from_launch=early)
        announced += new
        if dice.random() < 0.5:  # otherwise the next sensor is the first to open what is left
            missing += len(lost(new, folder))
    missing += len(lost(announced, folder))
    with closing(sqlite3.connect(StateFolder(folder).database)) as connection:
        (integrity,) = connection.execute("PRAGMA integrity_check").fetchone()
    incidents = {alert["flow_id"] for alert in announced}
    print(
        f"{kills} kills: {len(announced):,} events of {len(incidents):,} incidents announced, "
        f"{missing} lost; SQLite's integrity check says {integrity}"
    )


class Days:
    """The demo's office, attacked anew each half hour, with strangers that never come back."""

    waiting = 0

    def __init__(self, days: int, folder: StateFolder) -> None:
        self._offices = [office(seed).packets for seed in range(6)]
        self.now = int(self._offices[0]["time"][0]) // HALF_HOUR * HALF_HOUR
        self._packets, self._folder = 0, folder
        self._deliveries = self._play(days)

    @property
    def links(self) -> tuple[Link, ...]:
        return (Link("simulated", self._packets),)

    def run(self) -> None:
        pass

    stop = run

    def take(self) -> Delivery | None:
        return next(self._deliveries, None)

    def _half_hour(self, number: int) -> Table:
        packets = self._offices[number % len(self._offices)].copy()
        packets["time"] += number * HALF_HOUR
        for end in ("src_lo", "dst_lo"):
            packets[end][packets[end] >> 24 & 0xFF != 10] ^= np.uint64(number << 12)
        return packets

    def _play(self, days: int) -> Iterator[Delivery]:
        print("day    packets  CPU ns/packet  in detection  memory MB  state MB")
        for day in range(days):
            before, began, memory = self._packets, cpu_seconds(), 0
            for number in range(48 * day, 48 * day + 48):
                packets = self._half_hour(number)
                ends = self.now + np.arange(STEP, HALF_HOUR + 1, STEP)
                parts = np.split(packets, packets["time"].searchsorted(ends[:-1]))
                for self.now, part in zip(ends.tolist(), parts, strict=True):
                    self._packets += len(part)
                    yield Delivery(part, self.now)
                memory = max(memory, psutil.Process().memory_info().rss)
            count = self._packets - before
            whole, detecting = (cpu_seconds() - began) / count * 1e9
            stored = sum(file.size for file in window_files(self._folder))
            stored += self._folder.database.stat().st_size
            print(
                f"{day + 1:3} {count:10,} {whole:14,.0f} {detecting:13,.0f} "
                f"{memory / 1e6:10,.0f} {stored / 1e6:9.0f}"
            )


def cpu_seconds() -> Table:
    """Of the process, and of the detection thread."""
    return np.array([time.process_time(), time.thread_time()])


def week(folder: Path, days: int) -> None:
    """The whole sensor with its default settings, on the traffic's clock."""
    settings, state = Settings(), StateFolder(folder)
    feed = Days(days, state)
    logging.disable()  # the office has silent minutes, and each would be reported
    pipeline = Pipeline(load_model(), settings.detection)
    with state.held():
        sensor = Sensor(
            settings, state, feed, pipeline, Responder(settings, Host), lambda: feed.now
        )
        sensor.run()
    faults = "; ".join(fault.message for fault in sensor.status.faults) or "none"
    print(f"{sum(sensor.status.incidents.values()):,} incidents; faults at the end: {faults}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trial", choices=("crashes", "week"))
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--days", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.trial == "crashes":
            crashes(Path(folder), arguments.kills)
        else:
            week(Path(folder), arguments.days)


if __name__ == "__main__":
    main()
