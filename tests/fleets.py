"""A real centre and broker on loopback, and real sensors whose detections are scripted.

Run as a program, this is one sensor that finds incidents at a steady rate, and prints the id of
each as it is announced.
"""

import asyncio
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np
import pytest

from tests.incidents import event, incident
from vedette.config import Settings
from vedette.config.fleet import CentreSettings
from vedette.fleet import subjects
from vedette.fleet.agent.link import Link, named_by
from vedette.fleet.centre.broker import Broker
from vedette.fleet.centre.home import Home, origin_named
from vedette.fleet.connection import LinkError, connected, hand_over
from vedette.fleet.enrolment import Enrolment
from vedette.knowledge.incidents import Query, find_incidents
from vedette.knowledge.members import MemberRole
from vedette.knowledge.state import StateFolder
from vedette.records import health
from vedette.records.incidents import Phase
from vedette.records.judgements import Coverage, Findings
from vedette.records.packets import PACKET, SECOND
from vedette.respond.host import Host
from vedette.respond.responder import Responder
from vedette.sensor.feeds import Delivery
from vedette.sensor.live import Sensor

PATIENCE = 90  # seconds; only a failing test waits this long


def until(condition, what=""):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what or condition}"
        time.sleep(0.05)
    return found


def free_port():
    """Below those that the kernel hands out, so that it stays free while a broker is down."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def recent(*arguments, **changes):
    return incident(*arguments, start=time.time_ns() - 10 * SECOND, **changes)


class Centre:
    def __init__(self, path, database=None, settings="", cluster=()):
        self.program = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self.program:
            pytest.skip("needs Debian's nats-server package")
        self.path, self.port, self.workers = path, free_port(), []
        address = f"127.0.0.1:{self.port}"
        centre = CentreSettings(addresses=(address,), listen=address)
        if cluster:
            centre = CentreSettings(addresses=cluster, replicas=len(cluster))
        Home.create(path, centre, database, time.time_ns())
        with (path / "centre.toml").open("a") as file:
            file.write(settings)
        self.home = Home.open(path, None)
        self.database = self.home.database()
        self.broker = Broker(self.home, self.database)

    def start(self):
        log = self.path.parent / f"worker-{len(self.workers)}.log"
        command = [sys.executable, "-m", "vedette", "centre", "--state", self.path]
        with log.open("w") as output:
            worker = subprocess.Popen(command, stderr=output)
        worker.said = log.read_text
        self.workers.append(worker)
        until(lambda: "taking reports" in worker.said() or worker.poll() is not None)
        assert worker.poll() is None, worker.said()
        return worker

    def close(self):
        for worker in self.workers:
            worker.terminate()
        for worker in self.workers:
            worker.wait(PATIENCE)
        with self.broker.shared():  # which stops it on leaving, if every worker was killed
            self.database.close()
        assert "Traceback" not in self.said(), self.said()

    def said(self):
        return "".join(worker.said() for worker in self.workers)

    def kill_broker(self):
        os.kill(int((self.broker.path / "pid").read_text()), signal.SIGKILL)

    def enrol(self, name, role=MemberRole.SENSOR, now=None):
        with self.database.transaction(write=True) as connection:
            made = self.home.admit(connection, origin_named(name), role, now or time.time_ns())
        self.broker.configure(time.time_ns())
        return made

    def read(self, find, *arguments, **options):
        with self.database.transaction() as connection:
            return find(connection, *arguments, **options)

    def incidents(self, **query):
        return self.read(find_incidents, Query(**query), limit=None)


def talk(enrolment, conversation):
    """Run `conversation(client)` on a connection, once the broker has heard of the enrolment."""

    async def attempt():
        async with connected(enrolment) as client:
            return [await conversation(client)]

    def once():
        with suppress(LinkError):
            return asyncio.run(attempt())

    return until(once)[0]


def send(enrolment, *messages):
    async def conversation(client):
        for message in messages:
            await hand_over(client, subjects.sent_by(subjects.REPORT, enrolment.origin), message)

    talk(enrolment, conversation)


class Script:
    """Both the feed and the pipeline of a sensor."""

    links, waiting, model = (health.Link("script"),), 0, None
    coverage = Coverage(0, 0, 0, 0, 0, 0)

    def __init__(self):
        self.events, self._due, self._stopped = SimpleQueue(), [], False

    def run(self):
        pass

    def stop(self):
        self._stopped = True

    def take(self):
        try:
            self._due = self.events.get(timeout=0.1)
        except Empty:
            if self._stopped:
                return None
        return Delivery(np.empty(0, PACKET), time.time_ns())

    def advance(self, now):
        due, self._due = self._due, []
        return Findings(due)

    def finish(self):
        return Findings()


@contextmanager
def scripted_sensor(path, enrolment, settings=None, prepare=None):
    """`sensor.detect(*events)` stands in for an attack."""
    settings = named_by(enrolment, Settings.model_validate(settings or {}))
    folder, script = StateFolder(path), Script()
    with folder.held():
        responder = Responder(settings, partial(Host, protected={}))
        sensor = Sensor(settings, folder, script, script, responder)
        sensor.link = Link(sensor, enrolment, path / "enrolment.json")
        sensor.detect = lambda *events: script.events.put(list(events))
        if prepare:
            prepare(sensor)
        thread = threading.Thread(target=sensor.run, daemon=True)
        thread.start()
        try:
            yield sensor
        finally:
            sensor.stop()
            thread.join(PATIENCE)


def read(sensor, find, *arguments, **options):
    with sensor.database.transaction() as connection:
        return find(connection, *arguments, **options)


class Cable:
    """A relay on loopback. Once cut, it first swallows what is sent and then hangs up."""

    def __init__(self, port):
        self._port, self._ends, self._passing = port, [], True
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def carries(self, enrolment):
        return enrolment.model_copy(update={"addresses": (self.address,)})

    def cut(self):
        self._passing = False
        time.sleep(0.3)
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._passing = True

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        for end in (self._listener, *self._ends):
            end.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                try:
                    if not self._passing:
                        raise ConnectionRefusedError
                    far = socket.create_connection(("127.0.0.1", self._port))
                except OSError:
                    near.close()
                    continue
                self._ends += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65_536):
                if self._passing:
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def _detect_steadily(state, enrolment, rate):
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    def announce(sensor):
        sensor.add_sink(
            "test", lambda notice: os.write(1, f"{notice.event.incident.id}\n".encode())
        )

    with ExitStack() as stack:
        opening = scripted_sensor(Path(state), Enrolment.read(Path(enrolment)), prepare=announce)
        sensor = stack.enter_context(opening)
        for _ in range(10 * 600):
            if stopping.wait(0.1):
                break
            found = [recent("port-scan", target=f"10.0.0.{n}") for n in range(int(rate) // 10)]
            sensor.detect(*map(event, found))
            sensor.detect(*(event(one, Phase.END, one.end) for one in found))


if __name__ == "__main__":
    _detect_steadily(*sys.argv[1:])
