"""The console of the demo: a real sensor, to which the simulated office is played as time passes.

The packets go from an array to the detector. None reaches an interface, and nothing is enforced.
"""

import socket
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vedette.capture import Captures
from vedette.config import Settings
from vedette.config.network import NetworkSettings
from vedette.console.server import serve
from vedette.detect.model import load_model
from vedette.knowledge.state import StateFolder
from vedette.records.health import Link
from vedette.records.packets import SECOND, Table
from vedette.records.recordings import TRUTHS, Recording
from vedette.sensor.assembly import open_sensor
from vedette.sensor.feeds import Delivery
from vedette.sensor.storing import scan_and_store
from vedette.simulate.pcap import write_pcap

_NETWORK = {
    "home_networks": ["10.20.0.0/24"],
    "subnets": [{"prefix": "10.20.0.0/24", "name": "Office", "area": "headquarters"}],
    "assets": [
        {"address": "10.20.0.10", "name": "Web shop", "importance": "high"},
        {"address": "10.20.0.11", "name": "Customer portal"},
        {"address": "10.20.0.12", "name": "Mail"},
        {"address": "10.20.0.22", "name": "File server"},
        {"address": "10.20.0.57", "name": "Reception PC", "importance": "low"},
    ],
}
_NEXT_ATTACK, _LULL = "slow-headers", 10 * SECOND  # the present begins just before it
_BEAT_SECONDS = 0.25


def office_settings() -> Settings:
    return Settings(network=NetworkSettings.model_validate(_NETWORK))


class Replay:
    """A feed that gives each packet when the clock reaches it, round and round."""

    waiting = 0

    def __init__(self, packets: Table, played: int) -> None:
        self.links: tuple[Link, ...] = (Link("simulation"),)
        self._packets, self._played = packets.copy(), played
        self._stopped = threading.Event()

    def run(self) -> None:
        pass

    def stop(self) -> None:
        self._stopped.set()

    def take(self) -> Delivery | None:
        if self._stopped.wait(_BEAT_SECONDS):
            return None
        now, times = time.time_ns(), self._packets["time"]
        if self._played == len(times):
            times += now - times[0]
            self._played = 0
        first, self._played = self._played, max(int(np.searchsorted(times, now)), self._played)
        due, (link,) = self._packets[first : self._played].copy(), self.links
        size = int(due["length"].sum())
        self.links = (Link(link.name, link.packets + len(due), link.bytes + size),)
        return Delivery(due, now)


def show(listener: socket.socket, recording: Recording, settings: Settings) -> None:
    """Store the recording's beginning as the recent past, and watch the rest until stopped."""
    attack = recording.packets["time"][np.argmax(recording.truth == TRUTHS.index(_NEXT_ATTACK))]
    now, model = time.time_ns() // SECOND * SECOND, load_model()
    packets = recording.shifted(now - (int(attack) - _LULL) // SECOND * SECOND).packets
    past = int(np.searchsorted(packets["time"], now))
    with TemporaryDirectory(prefix="vedette-") as scratch:
        capture, folder = Path(scratch, "past.pcap"), StateFolder(Path(scratch, "state"))
        write_pcap(packets[:past], capture)
        reader = Captures(capture)
        scan_and_store(reader, reader, model, settings, folder.path)
        with open_sensor(settings, [], folder, model, given=Replay(packets, past)) as sensor:
            watching = threading.Thread(target=sensor.run, name="sensor")
            watching.start()
            try:
                serve(listener, settings, sensor.database)
            finally:
                sensor.stop()
                watching.join()
