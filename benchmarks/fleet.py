"""Measure a centre under simulated sensors, with the real broker and PostgreSQL, all on loopback.

    python -m benchmarks.fleet [--sensors N] [--workers N] [--seconds S] [--rates R,R...] [--kill]

Each sensor has its own certificate and connection, sends heartbeats and takes every post. Its
reports hold five events that the real pipeline made: one incident starts, three grow and one ends.
Every incident has a target of its own, and one in fifty a proven attacker not seen before.
"""

import argparse
import asyncio
import gc
import json
import os
import re
import resource
import socket
import tempfile
import threading
import time
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import psutil
import uvloop
from nats import errors
from sqlalchemy import func, select

from tests import scenes
from tests.databases import running_postgres
from tests.fleets import Centre, until
from vedette.fleet import subjects as s
from vedette.fleet.centre.home import origin_named
from vedette.fleet.codec import encode
from vedette.fleet.connection import LinkError, connected, hand_over
from vedette.fleet.reports import BEAT_SECONDS, Beat, Report
from vedette.knowledge.journal import Changes
from vedette.knowledge.members import MemberRole
from vedette.knowledge.schema import timelines
from vedette.knowledge.standings import standings
from vedette.records.health import Link, Status, Vitals
from vedette.records.incidents import IncidentEvent, Phase

PHASES = (Phase.START, Phase.UPDATE, Phase.UPDATE, Phase.UPDATE, Phase.END)
SITE_SIZE = 10
_IDLE = 0.51  # seconds between looks while there is no load
STAMP = 1_111_111_111_111_111_111


def templates() -> dict[tuple[bool, Phase], bytes]:
    """Events as JSON, with holes: encoding each afresh would take the centre's processor."""
    found = scenes.incidents_in(scenes.port_scan(), scenes.guessing())
    made = {}
    for incident in found:
        proven = incident.subtype == "guessing"
        blank = replace(incident, id="ID", start=STAMP, end=STAMP + 1, detected=STAMP)
        for phase in Phase:
            text = encode(IncidentEvent(phase, STAMP + 1, blank)).replace(b"%", b"%%")
            for value, hole in (
                ('"ID"', '"%(id)012x"'),
                (STAMP, "%(start)d"),
                (STAMP + 1, "%(now)d"),
                (scenes.SERVER, "%(target)s"),
                (incident.attackers[0].address, "%(source)s"),
            ):
                text = text.replace(str(value).encode(), hole.encode())
            made[proven, phase] = text
    return made


class Load:
    def __init__(self, enrolments) -> None:
        self.period = None  # between one sensor's reports
        self.sent = self.bytes = self.connected = 0
        self.begun: dict[str, float] = {}  # when each incident was found, by its target
        self.proven: dict[bytes, float] = {}
        self.told: dict[bytes, list] = {}  # by attacker: the sensors told, and when the last was
        self.busy = 0
        self._enrolments, self._numbers, self._templates = enrolments, count(1), templates()
        self._posts: dict[bytes, set[bytes]] = {}
        self._frame = encode(Report(1, Changes())).split(b'"events":[')

    async def run(self, stopping: threading.Event) -> None:
        self._door = asyncio.Semaphore(20)
        tasks = [asyncio.create_task(self._sensor(n)) for n in range(len(self._enrolments))]
        while not stopping.is_set():
            await asyncio.sleep(0.2)
            for task in tasks:
                if task.done():
                    task.result()

    async def _sensor(self, number: int) -> None:
        enrolment, offset = self._enrolments[number], number / len(self._enrolments)
        status = Status(enrolment.sensor, 0, 0, False, links=(Link("eth0"),), site=enrolment.site)
        live, heard, unsent = [], set(), None

        async def posted(message) -> None:
            if message.subject == s.NEW_ATTACKERS:
                if (named := self._posts.get(key := message.data[:64])) is None:
                    named = self._posts[key] = set(re.findall(rb'address":"(.*?)"', message.data))
                for address in named - heard:
                    self.told[address] = [self.told.get(address, [0])[0] + 1, time.time()]
                heard.clear()
                heard.update(named)

        while True:
            with suppress(LinkError, errors.Error):
                async with AsyncExitStack() as stack:
                    async with self._door:
                        client = await stack.enter_async_context(connected(enrolment))
                    for audience in s.audiences_of(enrolment.origin):
                        await client.subscribe(s.post(audience, ">"), cb=posted)
                    self.connected += 1
                    due = beat = period = 0.0
                    while True:
                        if period != (period := self.period or _IDLE):  # sensors take turns
                            due = time.time() + (offset - 1) * period
                        due += period
                        await asyncio.sleep(due - time.time())
                        if time.time() >= beat:
                            beat, now = time.time() + BEAT_SECONDS - 0.1, time.time_ns()
                            message = Beat(1, replace(status, time=now), Vitals(0, 0, 0, 99, "1"))
                            await client.publish(
                                s.sent_by(s.BEAT, enrolment.origin), encode(message)
                            )
                        if unsent := unsent or (self.period == period and self._report(live)):
                            await hand_over(client, s.sent_by(s.REPORT, enrolment.origin), unsent)
                            unsent, self.busy = None, self.busy - 1
            await asyncio.sleep(1)

    def _report(self, live: list) -> bytes:
        now = time.time_ns()
        while len(live) < len(PHASES):
            number = next(self._numbers)
            proven = number % 50 == 0
            source = socket.inet_ntoa(((11 << 24) + number).to_bytes(4)).encode()
            target = socket.inet_ntoa(((10 << 24) + number).to_bytes(4)).encode()
            holes = {b"id": number, b"start": now, b"source": source, b"target": target}
            live.insert(0, (proven, holes))
            self.begun[target.decode()] = now / 1e9
            if proven:
                self.proven[source] = now / 1e9
        events = b",".join(
            self._templates[proven, phase] % (holes | {b"now": now})
            for phase, (proven, holes) in zip(PHASES, live, strict=True)
        )
        live.pop()
        message = b'"events":['.join((self._frame[0], events + self._frame[1]))
        self.sent, self.bytes = self.sent + len(PHASES), self.bytes + len(message)
        self.busy += 1
        return message


def spent(centre: Centre, postgres: str) -> dict[str, float]:
    """Seconds of processor time so far."""
    master = psutil.Process(int(Path(postgres, "data/postmaster.pid").read_text().split()[0]))
    groups = {
        "workers": [psutil.Process(w.pid) for w in centre.workers if w.poll() is None],
        "postgresql": [master, *master.children()],
        "broker": [psutil.Process(int((centre.broker.path / "pid").read_text()))],
        "sensors": [psutil.Process()],
    }
    return {name: sum(sum(p.cpu_times()[:2]) for p in group) for name, group in groups.items()}


def measure(centre: Centre, postgres: str, load: Load, rate: int, options) -> dict:
    def stored() -> int:
        return centre.read(lambda link: link.scalar(select(func.count()).select_from(timelines)))

    load.period = len(PHASES) * options.sensors / rate
    time.sleep(2 * _IDLE + load.period)  # until every sensor has begun
    first, offered, used, began = stored(), load.sent, spent(centre, postgres), time.time()
    load.begun.clear()
    load.proven.clear()
    seen: dict[str, float] = {}
    hosts = select(standings.c.key, standings.c.name).where(standings.c.level == "host")
    key, kills = 0, [options.seconds / 3, options.seconds * 2 / 3] * options.kill

    def look() -> None:
        nonlocal key
        with centre.database.transaction() as connection:
            rows = connection.execute(hosts.where(standings.c.key > key)).all()
        for row in rows:
            seen.setdefault(row.name, time.time())
            key = max(key, row.key)

    while (elapsed := time.time() - began) < options.seconds:
        if kills and elapsed > kills[0]:
            if kills.pop(0) < options.seconds / 2:
                centre.workers[0].kill()
                centre.start()
            else:
                centre.kill_broker()
        look()
        time.sleep(0.05)
    in_time, elapsed, events = stored() - first, time.time() - began, load.sent - offered
    spending = {name: total - used[name] for name, total in spent(centre, postgres).items()}
    load.period = None
    deadline = time.time() + (120 if options.kill else 8)
    while time.time() < deadline and (load.busy or load.begun.keys() - seen.keys()):
        look()
        time.sleep(0.05)
    until(lambda: stored() >= load.sent, "every event")
    drained = time.time() - began - elapsed
    time.sleep(2)
    counts = {"events sent, and stored": [load.sent, stored()]}
    if options.kill:
        return counts | {"seconds to drain": round(drained, 1)}
    to_risk = [seen.get(target, np.inf) - found for target, found in load.begun.items()]
    told = [(load.told.get(address, [0, 0]), found) for address, found in load.proven.items()]
    to_all = [at - found if n >= options.sensors else np.inf for (n, at), found in told]
    return {
        "offered a second": round(events / elapsed),
        "stored a second": round(in_time / elapsed),
        "seconds to drain": round(drained, 1),
        **counts,
        "bytes an event": round(load.bytes / load.sent),
        "seconds to risk: median, 99%, most": _quantiles(to_risk),
        "seconds until every sensor knows an attacker": _quantiles(to_all),
        "processor microseconds an event": {
            n: round(1e6 * t / in_time) for n, t in spending.items()
        },
    }


def _quantiles(values: list[float]) -> list[float]:
    return np.quantile(values or [np.nan], [0.5, 0.99, 1], method="higher").round(2).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sensors", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--rates", default="2500,5000", help="events a second")
    parser.add_argument("--kill", action="store_true", help="a worker, and then the broker")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with (
        tempfile.TemporaryDirectory() as folder,
        running_postgres() as postgres,
        closing(
            Centre(Path(folder, "c"), f"postgresql://vedette@/postgres?host={postgres}")
        ) as centre,
    ):
        with centre.database.transaction(write=True) as connection:
            names = (f"site{n // SITE_SIZE}/sensor{n}" for n in range(options.sensors))
            enrolments = [
                centre.home.admit(connection, origin_named(name), MemberRole.SENSOR, time.time_ns())
                for name in names
            ]
        for _ in range(options.workers):
            centre.start()
        load, stopping = Load(enrolments), threading.Event()
        thread = threading.Thread(target=uvloop.run, args=[load.run(stopping)], daemon=True)
        thread.start()
        try:
            until(lambda: load.connected >= options.sensors, "every sensor")
            gc.freeze()
            print(f"{options.sensors} sensors, {options.workers} workers, {os.cpu_count()} cores")
            for rate in map(int, options.rates.split(",")):
                print(json.dumps(measure(centre, postgres, load, rate, options)), flush=True)
        finally:
            stopping.set()
            thread.join(30)


if __name__ == "__main__":
    main()
