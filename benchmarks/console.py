"""How long the console takes to answer over a very full knowledge base.

    python -m benchmarks.console FOLDER [--incidents 1000000] [--config FILE]

The folder is filled on the first run and used again on later ones. A configuration can name a
PostgreSQL database. Each view is fetched over HTTP from `vedette console`; then incidents are
stored while Chromium watches, and the time until each shows is measured.
"""

import argparse
import random
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from ipaddress import IPv4Address
from pathlib import Path

import httpx2
from playwright.sync_api import sync_playwright
from sqlalchemy import func, select

from vedette.config import load_settings
from vedette.knowledge import history, schema
from vedette.knowledge.bulk import add_rows
from vedette.knowledge.database import Database
from vedette.knowledge.incidents import incident_codec, record_events
from vedette.knowledge.schema import Origin
from vedette.knowledge.search import incidents_by_key
from vedette.knowledge.state import StateFolder
from vedette.knowledge.verdicts import give_verdict
from vedette.records.health import Resources, Status
from vedette.records.incidents import Attacker, FlowSample, Incident, IncidentEvent, Phase, Standing
from vedette.records.taxonomy import SUBTYPES
from vedette.records.times import DAY, SECOND
from vedette.risk import RiskModel

HOSTS = [IPv4Address("10.0.0.0") + 256 * (n // 100) + n % 100 + 1 for n in range(10_000)]
SENSORS = [Origin("campus", f"sensor-{n}") for n in range(10)]
KINDS = list(SUBTYPES.values())
COPIED = ("id", "family", "subtype", "start", "end", "packets", "severity", "confidence")
OPEN = 2000
AT_ONCE = 20_000

VIEWS = """
/ /?span=24h /?span=7d /incidents/1000 /risk /risk?level=subnet&name=10.0.7.0/24
/blocks /blocks?show=all /silences /models /sensors /audit
/incidents /incidents?order=ascending /incidents?sort=severity /incidents?sort=packets
/incidents?state=open /incidents?family=scan&sort=packets /incidents?verdict=false
/incidents?verdict=none /incidents?q=10.0.7.7 /incidents?q=10.0.7.0/24 /incidents?q=10.0.0.0/20
/incidents?q=10.0.0.0/8 /incidents?q=10.0.0.1&order=ascending /incidents?q=flood
/incidents?q=ntp+10.0.0.0/16 /incidents?q=beef /incidents?q=nothing /incidents?site=nowhere
/incidents?family=scan&q=flood /incidents?family=scan&q=flood&sort=packets
/incidents?family=unknown&severity=1&sensor=sensor-3
/incidents?q=10.0.0.0/17+10.0.64.0/18+100.64.0.0/14 /incidents?q=10.0.0.0/19+10.0.32.0/19
"""


def made_up(dice, start):
    """A tenth of the incidents fall on one host, and the rest evenly on all."""
    kind = dice.choice(KINDS)
    source = IPv4Address("100.64.0.0") + dice.getrandbits(22)
    target = HOSTS[0] if dice.random() < 0.1 else dice.choice(HOSTS)
    a, b, packets = str(source), str(target), int(50 * dice.paretovariate(0.5)) % 10**12
    flow = FlowSample(start, start + SECOND, a, 40_000, b, 443, "TCP", 5, 4, 900, 90)
    incident = Incident(
        id=f"{dice.getrandbits(48):012x}",
        family=kind.family,
        subtype=kind.name,
        start=start,
        end=start + 60 * SECOND,
        detected=start + SECOND,
        attackers=(Attacker(a, Standing.PROVEN, (b,)),),
        attacker_count=1,
        targets=(b,),
        target_count=1,
        protocol="TCP",
        port=443,
        connections=900,
        packets=packets,
        bytes=80 * packets,
        peak_packet_rate=512.0,
        peak_bit_rate=3e5,
        severity=kind.severity - (dice.random() < 0.01),
        confidence=0.9,
        technique=kind.technique,
        evidence=f"{a} made 900 connections to {b} in 60 s.",
        display_filter=f"ip.addr == {a} && ip.addr == {b}",
        samples=(flow,) * 3,
    )
    return incident, source, target


def fill(database, settings, count):
    """Rows are written directly, which is several times faster than through events."""
    dice, now = random.Random(0), time.time_ns()
    for first in range(0, count, AT_ONCE):
        rows, hosts, blocks = [], [], []
        for n in range(first, min(first + AT_ONCE, count)):
            one, source, target = made_up(dice, now - 365 * DAY * (count - n) // count)
            origin = dice.choice(SENSORS)
            row = origin.row(one.end, **{name: getattr(one, name) for name in COPIED})
            ends = {"source": str(source), "target": str(target)}
            body = incident_codec().dump_json(one).decode()
            rows.append(row | ends | {"key": n + 1, "updated": one.end, "body": body})
            rows[-1]["open"] = n >= count - OPEN
            for role, address in (("attacker", source), ("target", target)):
                text = f"{0xFFFF << 32 | int(address):032x}"
                hosts.append({"incident": n + 1, "role": role, "address": text})
            if n % 10 == 0:
                block = origin.row(one.end, id=one.id, incident=one.id, measure="block", note="")
                times = {"start": one.start, "expires": one.start + 7 * DAY, "offence": 1}
                drops = {"enforced": True, "dropped_packets": 900, "dropped_bytes": 9000}
                blocks.append(block | ends | times | drops)
        with database.transaction(write=True) as connection:
            add_rows(connection, schema.incidents, rows)
            add_rows(connection, schema.incident_hosts, hosts)
            add_rows(connection, schema.blocks, blocks)
        print(f"\r{first + len(rows):,} incidents", end="", file=sys.stderr)

    touched = [replace(made_up(dice, now)[0], subtype="ntp", targets=(str(h),)) for h in HOSTS]
    with database.transaction(write=True) as connection:
        if not database.embedded:
            connection.exec_driver_sql(f"SELECT setval('incidents_key_seq', {count})")
        history.record_risk(connection, SENSORS[0], RiskModel(settings).at(touched, now), now)
        for stored in incidents_by_key(connection, range(1, count, count // 500)):
            give_verdict(connection, stored, stored.key % 3 > 0, None, "", "benchmark", now)
        for first in range(-7 * DAY, DAY // 4, DAY // 4):
            times = range(now + first, now + first + DAY // 4, 10 * SECOND)
            used = Resources(0, 10, None, None, 50_000, 10**7, 0, 0.1, 1, 1, {})
            stretches = [(origin, replace(used, time=t)) for t in times for origin in SENSORS]
            history.record_all_resources(connection, stretches, now)
    if not database.embedded:  # as autovacuum would have done by now
        with database.engine.connect().execution_options(
            isolation_level="AUTOCOMMIT"
        ) as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    print(file=sys.stderr)


def beat(database):
    now = time.time_ns()
    latest = {origin: Status(origin.sensor, 0, now, True, site=origin.site) for origin in SENSORS}
    with database.transaction(write=True) as connection:
        history.record_statuses(connection, latest, now)


def time_views(database, address, token):
    print(f"{'ms: first':>9} {'median':>7} {'worst':>6}  view")
    headers = {"Authorization": f"Bearer {token}"}
    with httpx2.Client(base_url=address, headers=headers, trust_env=False, timeout=60) as client:
        client.get("/api/v1/session")
        for view in sorted(VIEWS.split(), key=lambda view: "span" in view):
            beat(database)
            times = [
                1000 * client.get(view).raise_for_status().elapsed.total_seconds() for _ in range(7)
            ]
            print(f"{times[0]:9.0f} {statistics.median(times):7.0f} {max(times):6.0f}  {view}")


def time_arrivals(database, link):
    dice = random.Random()
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(link)
        page.wait_for_selector("#pulse")
        for view in ("", "incidents"):
            page.goto(link.partition("#")[0] + view)
            delays = []
            for _ in range(15):
                time.sleep(dice.random())
                one, source, _ = made_up(dice, now := time.time_ns())
                event = IncidentEvent(Phase.START, now, replace(one, severity=1))
                with database.transaction(write=True) as connection:
                    record_events(connection, SENSORS[0], [event], {}, now)
                page.wait_for_function(
                    "t => document.body.textContent.includes(t)", arg=str(source)
                )
                delays.append((time.time_ns() - now) / SECOND)
            middle, worst = statistics.median(delays), max(delays)
            print(f"A new incident shows on /{view} in {middle:.2f} s, at worst {worst:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--incidents", type=int, default=1_000_000)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--no-browser", action="store_true")
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    settings = load_settings(given.config)
    database = Database.of(StateFolder(given.folder), settings.knowledge, create=True)
    with database.transaction() as connection:
        empty = not connection.scalar(select(func.max(schema.incidents.c.key)))
    if empty:
        fill(database, settings, given.incidents)
    command = [sys.executable, "-m", "vedette", "console", "--state", given.folder, "--port", "0"]
    command += ["--config", given.config] if given.config else []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as console:
        try:
            link = console.stdout.readline().strip()
            time_views(database, *link.split("#token="))
            if not given.no_browser:
                time_arrivals(database, link)
        finally:
            console.terminate()


if __name__ == "__main__":
    main()
