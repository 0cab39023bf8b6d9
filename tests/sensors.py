"""`vedette watch -` as a process that is fed simulated attacks, and then crashed or starved."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import scenes
from tests.lab import wait_for
from vedette.knowledge.state import StateFolder
from vedette.records.packets import SECOND
from vedette.records.recordings import Recording
from vedette.simulate.pcap import write_pcap

PCAP_HEADER = 24


@cache
def _pair():
    return Recording.merged([scenes.guessing(), scenes.port_scan(200)])


def pcap_of(recording):
    with TemporaryDirectory() as folder:
        write_pcap(recording.packets, Path(folder, "made.pcap"))
        return Path(folder, "made.pcap").read_bytes()


def attacks(first, count):
    """A capture of a guesser and a scanner every five minutes, each time between other hosts."""
    numbers = range(first, first + count)
    return pcap_of(
        Recording.merged(_pair().readdressed(n << 8).shifted(n * 300 * SECOND) for n in numbers)
    )


class Piped:
    """A sensor on standard input. What it announces is gathered from its standard output."""

    def __init__(self, state, *arguments, **options):
        self.folder, self.announced, self._begun = StateFolder(state), [], False
        words = ["-m", "vedette", "watch", "-", "--json", "--state", state, *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen([sys.executable, *words], **pipes, **options)
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            if line.endswith(b"\n"):
                self.announced.append(json.loads(line))

    def await_start(self):
        while b"watching" not in (line := self.process.stderr.readline()):
            assert line, "it ended before it began to watch"

    def feed(self, capture, seconds=0.0):
        """Write a capture evenly over some time, for as long as the sensor lives."""
        data, self._begun = capture[PCAP_HEADER * self._begun :], True
        size = len(data) // 100 + 1
        with suppress(BrokenPipeError):
            for at in range(0, len(data), size):
                self.process.stdin.write(data[at : at + size])
                self.process.stdin.flush()
                time.sleep(seconds / 100)

    def ids(self):
        return {alert["alert"]["metadata"]["incident_id"][0] for alert in self.announced}

    def faults(self):
        return {fault.kind for fault in wait_for(self.folder.read_status).faults}

    def end(self, number=signal.SIGKILL):
        """Give the exit status."""
        self.process.send_signal(number)
        self.process.wait(60)
        self._reader.join()
        return self.process.returncode

    def close(self):
        self.end()
        for pipe in (self.process.stdin, self.process.stdout, self.process.stderr):
            with suppress(BrokenPipeError):
                pipe.close()


def piped(state, *arguments, **options):
    return closing(Piped(state, *arguments, **options))


def crash(state, capture, delay, *, from_launch=False):
    """Kill a sensor `delay` seconds after its first alert, in a capture that takes 2 s.

    Give what it had announced.
    """
    with piped(state) as sensor:
        if not from_launch:
            sensor.await_start()
        feeder = threading.Thread(target=sensor.feed, args=(capture, 2))
        feeder.start()
        wait_for(lambda: from_launch or sensor.announced, 120)
        time.sleep(delay)
        assert sensor.end() == -signal.SIGKILL, sensor.process.stderr.read()
        feeder.join()
        return sensor.announced


def lost(announced, state):
    """The announcements that a state folder does not hold, or holds in an earlier form."""

    def listed(*words):
        command = ["-m", "vedette", *words, "--state", state, "--json", "--limit", "1000000"]
        return json.loads(subprocess.check_output([sys.executable, *command]))

    stored = {incident["id"]: incident for incident in listed("incidents")}
    blocked = {block["incident"] for block in listed("blocks", "--all")}

    def held(facts):
        (id,) = facts["incident_id"]
        return (
            id in stored
            and not (facts["phase"] == ["end"] and stored[id]["open"])
            and ("response" not in facts or id in blocked)
        )

    return [alert for alert in announced if not held(alert["alert"]["metadata"])]


@contextmanager
def small_disk(path, megabytes=48):
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "none", path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def fill(disk):
    with (disk / "ballast").open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 16))
    assert os.statvfs(disk).f_bavail < 256
