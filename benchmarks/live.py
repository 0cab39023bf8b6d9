"""Measure `vedette watch` on a gateway between network namespaces that have no route out.

    sudo python -m benchmarks.live [reaction] [harmless] [rate] [idle] [limit] [--runs N]

Needs iproute2, nftables, ethtool, tcpdump and softflowd. Every sender uses its own address.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.lab import (
    ATTACKER,
    ATTACKER6,
    CLIENT,
    CLIENT6,
    GATEWAY,
    HOME,
    OTHER_SERVER,
    SERVER,
    SERVER6,
    Lab,
    Watch,
    made_lab,
    obstacle,
    result,
    wait_for,
)

FLOODS = {
    "500 requests/s": ("fetch", {"count": 3000, "rate": 500, "give_up": True}),
    "5,000 SYNs/s": ("syns", {"count": 20_000}),
    "5,000 datagrams/s": ("datagrams", {"count": 20_000}),
}
TRANSFERS = (
    {"megabytes": 2000},
    {"megabytes": 800, "streams": 8},
    {"megabytes": 800, "streams": 8, "download": False},
)
# Source, target, checks a second, and whether a page is asked for.
HEALTH_CHECKS = (
    (CLIENT, SERVER, 2, True),
    (CLIENT, OTHER_SERVER, 1, False),
    (CLIENT6, SERVER6, 0.2, True),
    (ATTACKER6, SERVER6, 0.1, False),
)
BLASTS = {"500 flows": "blast_datagrams", "a million flows": "blast_syns"}


@contextmanager
def scene() -> Iterator[tuple[Lab, Path]]:
    with tempfile.TemporaryDirectory() as folder, made_lab() as lab:
        yield lab, Path(folder)


def cpu_seconds(process: subprocess.Popen[str]) -> float:
    return sum(psutil.Process(process.pid).cpu_times()[:4])


def spread(values: list[float]) -> str:
    return f"median {statistics.median(values):.2f} s, worst {max(values):.2f} s"


def first_alert(watch: Watch) -> float:
    wait_for(watch.eve.read_text)
    return time.time()


def reaction(runs: int) -> None:
    """Floods begin at even steps through a second, since windows close on whole ones."""
    for name, (kind, arguments) in FLOODS.items():
        alerts, blocks, served, failed = [], [], 0, 0
        for run in range(runs):
            with scene() as (lab, folder):
                watch = lab.watch(folder, "--enforce")
                client = lab.traffic("fetch", source=CLIENT, target=SERVER, count=10, rate=2)
                time.sleep(1 + (run / runs - time.time()) % 1)
                flood = lab.traffic(kind, source=ATTACKER, target=SERVER, **arguments)
                alerted, sent, visits = first_alert(watch), result(flood), result(client)
                alerts.append(alerted - sent["start"])
                if sent.get("failed"):
                    blocks.append(sent["last_served"] - sent["start"])
                served, failed = served + visits["served"], failed + visits["failed"]
        stopped = f"blocked in {len(blocks)} of {runs}" + (f", {spread(blocks)}" if blocks else "")
        print(f"{name}: alert {spread(alerts)}; {stopped}; client: {served} served, {failed} not")


def harmless(_: int, seconds: int = 360) -> None:
    """Health checks go on long enough to be taken for beacons."""

    def report(name: str, watch: Watch) -> None:
        watch.stop()
        (link,) = watch.status().links
        alerts = [alert["alert"]["metadata"]["evidence"][0] for alert in watch.alerts()]
        found = f"{len(alerts)} alerts, {len(watch.ask('blocks', '--all'))} blocks"
        print(f"{name}: {found}; {link.packets:,} packets, {link.dropped:,} lost", *alerts[-1:])

    for offloads in ("off", "on"):
        with scene() as (lab, folder):
            for host, name in (("outside", "eth0"), ("gateway", "wan"), ("server", "eth0")):
                lab.run(host, "ethtool", "-K", name, "tso", offloads, "gso", offloads)
            watch = lab.watch(folder, "--enforce")
            for arguments in TRANSFERS:
                result(lab.traffic("transfer", source=CLIENT, target=SERVER, **arguments))
            report(f"a 2 GB download and a speed test, offloads {offloads}", watch)
    with scene() as (lab, folder):
        watch, checkers = lab.watch(folder, "--enforce"), []
        for source, target, rate, ask in HEALTH_CHECKS:
            pace = {"count": int(seconds * rate), "rate": rate, "seconds": seconds, "ask": ask}
            checkers.append(lab.traffic("fetch", source=source, target=target, **pace))
        for checker in checkers:
            checker.wait(seconds + 60)
        report(f"four health checkers for {seconds} s", watch)


def rate(runs: int, seconds: int = 10) -> None:
    """The frames are for nobody, as on a mirror port, so the gateway's stack costs nothing."""
    for name, kind in BLASTS.items():
        for program in (no_capture, with_vedette, with_softflowd) * min(runs, 2):
            with scene() as (lab, folder):
                lab.ip("outside", f"neighbour replace {GATEWAY} lladdr 02:00:00:00:00:01 dev eth0")
                lab.run("outside", "ethtool", "-K", "eth0", "tx-udp-segmentation", "off")
                with program(lab, folder) as counts:
                    sent = result(
                        lab.traffic(kind, source=ATTACKER, target=SERVER, seconds=seconds)
                    )
                line = (
                    f"{name}, {program.__name__}: {sent['sent'] / sent['seconds']:,.0f} packets/s"
                )
                if counts:
                    missed = counts["lost"]
                    assert counts["handled"] + missed > 0.999 * sent["sent"], "an uncounted loss"
                    line += (
                        f"; lost {missed:,} ({missed / sent['sent']:.2%}); "
                        f"{counts['cpu'] / counts['handled'] * 1e9:,.0f} ns of CPU each; "
                        f"{counts['memory'] / 1e6:,.0f} MB"
                    )
                print(line)


@contextmanager
def no_capture(*_: object) -> Iterator[dict[str, float]]:
    yield {}


@contextmanager
def costed(process: subprocess.Popen[str]) -> Iterator[dict[str, float]]:
    counts, before = {}, cpu_seconds(process)
    yield counts
    time.sleep(2)
    counts["cpu"] = cpu_seconds(process) - before
    counts["memory"] = psutil.Process(process.pid).memory_info().rss


@contextmanager
def with_vedette(lab: Lab, folder: Path) -> Iterator[dict[str, float]]:
    watch = lab.watch(folder)
    with costed(watch.process) as counts:
        yield counts
    watch.stop()
    (link,) = watch.status().links
    counts["handled"], counts["lost"] = link.packets, link.dropped


@contextmanager
def with_softflowd(lab: Lab, folder: Path) -> Iterator[dict[str, float]]:
    """With a buffer as large as Vedette's ring, and room for every flow."""
    control = folder / "control"
    words = ("softflowd", "-d", "-i", "wan", "-B", 64 << 20, "-m", 2_000_000, "-c", control)
    process = lab.start("gateway", *words, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    wait_for(control.exists)
    time.sleep(1)
    with costed(process) as counts:
        yield counts
    told = lab.run("gateway", "softflowctl", "-c", control, "statistics").stdout
    counts["handled"] = int(re.findall(r"Packets processed: (\d+)", told)[0])
    counts["lost"] = int(re.findall(r"Packets dropped by libpcap: (\d+)", told)[0])


def idle(_: int, seconds: int = 20) -> None:
    with scene() as (lab, folder):
        watch = lab.watch(folder, "--enforce")

        def measure(name: str) -> None:
            before = cpu_seconds(watch.process)
            time.sleep(seconds)
            share = (cpu_seconds(watch.process) - before) / seconds
            print(f"{name}: {share:.2%} of a core, {watch.status().memory / 1e6:,.0f} MB")

        time.sleep(2)
        measure("a silent link")
        result(lab.traffic("fetch", source=ATTACKER, target=SERVER, **FLOODS["500 requests/s"][1]))
        time.sleep(3)
        measure("a silent link, with a block in force")
        lab.traffic("fetch", source=CLIENT, target=SERVER, count=2 * seconds, rate=2)
        measure("and 2 requests a second")


def limit(_: int, flood_rate: int = 5000, clients: int = 100) -> None:
    """Each client gets 8 s to connect, in which Linux tries again several times."""
    for allowed in (0, 2500, 1000, 250):
        with scene() as (lab, folder):
            lab.watch(folder, "--enforce", config=f"{HOME}[response]\nrate_limit = {allowed}")
            lab.traffic("syns", source=ATTACKER, target=SERVER, count=25 * flood_rate)
            time.sleep(4)
            began, before = time.monotonic(), received(lab)
            waits = result(lab.traffic("crowd", source=CLIENT, target=SERVER, count=clients))
            passed = (received(lab) - before) / (time.monotonic() - began)
            print(
                f"rate_limit = {allowed}: {passed:,.0f} packets/s reach the server; of {clients} "
                f"clients, {sum(wait < 0.9 for wait in waits)} connect at once, {len(waits)} in 8 s"
            )


def received(lab: Lab) -> int:
    (link,) = json.loads(lab.run("server", "ip", "-j", "-s", "link", "show", "eth0").stdout)
    return int(link["stats64"]["rx"]["packets"])


def main() -> None:
    measures = {measure.__name__: measure for measure in (reaction, harmless, rate, idle, limit)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="|".join(measures), default=list(measures))
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - measures.keys():
        parser.error(f"there is no measure {min(unknown)}")
    if reason := obstacle():
        sys.exit(f"This {reason}.")
    for name in arguments.names:
        measures[name](arguments.runs)


if __name__ == "__main__":
    main()
