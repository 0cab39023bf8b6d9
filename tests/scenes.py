"""Plain attacks with known parties, and ways to scan packets without a file."""

from functools import cache
from ipaddress import ip_address

import numpy as np

from vedette.config.detection import DetectionSettings
from vedette.detect.model import load_model
from vedette.records import packets as p
from vedette.records.recordings import Recording
from vedette.sensor.pipeline import Pipeline
from vedette.simulate import datagrams, logins, tcp
from vedette.simulate.dice import Dice
from vedette.simulate.scenarios import EPOCH, labelled
from vedette.simulate.wire import Calls, Talk, each, together

SERVER, SCANNER, GUESSER = "192.0.2.10", "198.51.100.7", "203.0.113.9"
OPEN_PORTS = (22, 80, 443)
SMALL = DetectionSettings(max_connections=50_000, max_windows=100_000)

model = cache(load_model)


def number(address):
    return int(ip_address(address))


def _dice():
    dice = Dice((7, 7))
    dice.round_trip, dice.segment, dice.bandwidth = 0.02, 1448, 1e7
    return dice


def _recorded(packets, truth, after):
    return Recording.merged([labelled(packets, truth)]).shifted(EPOCH + int(after * p.SECOND))


def port_scan(ports=500, rate=100, after=0.0):
    dice = _dice()
    port = dice.rng.permutation(ports) + 1
    calls = Calls.of(dice, np.arange(ports) / rate, number(SCANNER), number(SERVER), port, 40_000)
    answer = np.where(np.isin(port, OPEN_PORTS), tcp.ACCEPTS, tcp.RESETS)
    return _recorded(tcp.probe(dice, calls, p.SYN, answer, 1, header=24), "port-scan", after)


def guessing(count=60, *, lucky=False, after=0.0):
    """Four threads try three SSH passwords a connection. If `lucky`, the last one gets in."""
    dice = _dice()
    start = np.arange(count) // 4 * 7.0 + np.arange(count) % 4 * 0.03
    calls = Calls.of(dice, start, number(GUESSER), number(SERVER), 22)
    talk = logins.log_in(dice, calls, logins.SSH, 3, 2.0)
    if lucky:
        talk += Talk(np.full(40, count - 1), 60, 4000, 2.0)
    return _recorded(tcp.converse(dice, calls, talk, tcp.CLIENT_CLOSES), "guessing", after)


def syn_flood(count=5000, rate=1000, source=None, after=0.0, *, any_port=False):
    """From forged addresses, or all in the name of one `source`."""
    dice = _dice()
    sources = number(source) if source else dice.strangers(count)
    ports = dice.rng.integers(1024, 65536, count)
    port = dice.rng.integers(1, 65536, count) if any_port else 80
    calls = Calls.of(dice, np.arange(count) / rate, sources, number(SERVER), port, ports)
    return _recorded(tcp.probe(dice, calls, p.SYN, tcp.SILENT), "syn-flood", after)


def carpet(hosts=60, count=6000):
    """Sixty reflectors' replies, spread over a subnet whose hosts refuse each one."""
    dice = _dice()
    sources, targets = dice.among(dice.strangers(60), count), np.arange(count) % hosts
    ports = dice.rng.integers(1024, 65536, count)
    calls = Calls.of(dice, np.arange(count) / 2e4, sources, number(SERVER) + targets, ports, 123)
    packets = together(datagrams.send(calls, 440), datagrams.unreachable(dice, calls))
    return _recorded(packets, "ntp", 0)


def visits(source, count=40, rate=2):
    dice = _dice()
    calls = Calls.of(dice, np.arange(count) / rate, number(source), number(SERVER), 80)
    talk = Talk(each(calls), dice.logs(200, 900, count), dice.logs(300, 20_000, count))
    return _recorded(tcp.converse(dice, calls, talk), "benign", 0)


def events_in(packets, batch=None, settings=SMALL, *, updates=False, judge=None):
    pipeline = Pipeline(judge or model(), settings, updates=updates)
    batch = batch or max(len(packets), 1)
    findings = [pipeline.feed(packets[at : at + batch]) for at in range(0, len(packets), batch)]
    return [event for found in (*findings, pipeline.finish()) for event in found.events]


def incidents_in(*recordings, **options):
    packets = Recording.merged(recordings).packets
    return [event.incident for event in events_in(packets, **options)]
