"""Port scans, sweeps, and bots looking for more hosts."""

from dataclasses import replace
from typing import Literal

import numpy as np

from vedette.records import packets as p
from vedette.records.packets import Table
from vedette.simulate import datagrams, tcp
from vedette.simulate.dice import Array, Dice
from vedette.simulate.wire import FROM_CLIENT, Calls, Talk, each, emit, together

_ORDERS: tuple[Literal["ij", "xy"], ...] = ("ij", "xy")
_POPULAR = np.array([21, 22, 23, 25, 53, 80, 110, 111, 135, 139, 143, 443, 445, 3306, 3389, 8080])
_SWEPT = (22, 80, 80, 443, 443, 445, 1433, 3306, 3389, 5900, 8080, 21, 25, 53, 161, 123, 502, 6379)
_FAMILIAR_PROTOCOLS = (4, 6, 17, 41, 43, 44, 47, 51, 58, 60, 132, 135, 137, 139, 140)
_WORM = (23, 23, 23, 2323, 445, 445, 5555, 7547, 37215, 52869, 22, 80, 8080, 135)


def _probe(dice: Dice, calls: Calls, method: str, is_open: Array, closed: Array) -> Table:
    packets = _attempt(dice, calls, method, is_open, closed)
    if method not in ("connect", "arp") and dice.chance(0.3):  # Nmap draws each probe's TTL
        sent = packets["marks"] & FROM_CLIENT > 0
        packets["ttl"][sent] = dice.rng.integers(37, 60, sent.sum())
    return packets


def _attempt(dice: Dice, calls: Calls, method: str, is_open: Array, closed: Array) -> Table:
    """Probe by one method. What is neither open nor closed is silent, and may be tried again."""
    count = len(calls)
    if method == "connect":
        accepted = calls[is_open]
        banner = Talk(each(accepted, dice.chance(0.4)), dice.pick((0, 18)), dice.log(20, 400))
        failures = tcp.fail(dice, calls[~is_open], closed[~is_open], dice.pick((0, 0, 1, 2)))
        close = dice.pick((tcp.CLIENT_RESETS, tcp.CLIENT_CLOSES))
        return together(tcp.converse(dice, accepted, banner, close), failures)

    rows = np.arange(count)
    retries = dice.pick((0, 0, 0, 1, 1, 1, 2, 5))
    attempt = np.repeat(np.arange(retries + 1), [count, *[(~is_open & ~closed).sum()] * retries])
    rows = np.concatenate([rows, *[rows[~is_open & ~closed]] * retries])
    calls, is_open, closed = calls[rows], is_open[rows], closed[rows]
    if dice.chance(0.65):
        fixed = np.full(len(calls), dice.pick((53, 80, *[dice.whole(1024, 65000)] * 14)))
        calls = replace(calls, client_port=fixed + attempt % dice.pick((1, 2, 9)))
    calls = replace(calls, start=calls.start + attempt * dice.log(0.1, 6))
    if method == "arp":
        return datagrams.who_has(calls, is_open | closed)
    if method == "ping":
        return datagrams.ping(dice, calls, dice.pick((0, 8, 32, 56)), is_open | closed)
    if method == "udp":
        sizes = dice.pick((0, 0, dice.count(1, 120))) + dice.chances(0.05, len(calls)) * 40
        answered = calls[is_open]
        replies = Talk(each(answered), 40, dice.log(30, 400))
        limited = closed & dice.chances(dice.pick((1, 1, 0.3, 0.02)), len(calls))
        return together(
            datagrams.send(calls[~is_open], sizes[~is_open]),
            datagrams.exchange(dice, answered, replies),
            datagrams.unreachable(dice, calls[limited]),
        )
    if method == "syn":
        answer = np.select([is_open, closed], [tcp.ACCEPTS, tcp.RESETS], tcp.SILENT)
        header = dice.pick((20, 24, 24, 40, 32))
        return tcp.probe(dice, calls, p.SYN, answer, dice.chance(0.8), header=header)
    flags = dice.pick((p.ACK, p.ACK, p.FIN, 0, p.FIN | p.PSH | p.URG, p.FIN | p.ACK))
    return tcp.probe(dice, calls, flags, (closed | (is_open & (flags == p.ACK))) * tcp.RESETS)


def _pace(dice: Dice, count: int) -> Array:
    return dice.arrivals(count, max(dice.defining(0.02, 50_000), count / 200_000))


def port_scan(dice: Dice) -> Table:
    count = int(dice.defining(22, 4000))
    ports = dice.pick(
        (
            np.arange(count) + dice.pick((1, 1, 20, dice.count(1, 50_000))),
            dice.rng.choice(65535, count, replace=False) + 1,
            np.union1d(_POPULAR, dice.logs(1, 60_000, count).astype(int)),
        )
    )
    ports = dice.rng.permutation(ports) if dice.chance(0.6) else ports
    hosts = np.array([dice.host]) if dice.chance(0.75) else dice.neighbours(dice.count(2, 30))
    ports = ports[: max(6000 // len(hosts), 25)]
    port, host = (grid.ravel() for grid in np.meshgrid(ports, hosts, indexing=dice.pick(_ORDERS)))
    is_open = np.isin(port, _POPULAR[dice.chances(dice.between(0, 0.6), len(_POPULAR))])
    closed = ~is_open & dice.chances(dice.pick((1, 1, 1, 0, 0, 0.02, 0.5)), len(port))
    calls = Calls.of(dice, _pace(dice, len(port)), dice.someone(), host, port)
    method = dice.pick(("syn", "syn", "syn", "connect", "connect", "udp", "udp", "odd", "odd"))
    if dice.chance(0.03):
        numbers = dice.rng.permutation(np.setdiff1d(np.arange(2, 253), _FAMILIAR_PROTOCOLS))
        calls = Calls.of(dice, _pace(dice, len(numbers)), calls.client[0], dice.host, 0, 0)
        return emit(calls, 0, calls.start, True, protocol=numbers)
    if method != "connect" and dice.chance(0.08):  # each probe is repeated from decoy addresses
        decoys = dice.strangers(dice.count(2, 12))
        rows = np.repeat(np.arange(min(len(calls), 6000 // len(decoys))), len(decoys))
        calls, is_open, closed = calls[rows], is_open[rows], closed[rows]
        calls.client[:] = np.resize(decoys, len(rows))
    return _probe(dice, calls, method, is_open, closed)


def host_sweep(dice: Dice) -> Table:
    count = int(dice.defining(30, 4000))
    base = dice.lan if dice.chance(0.6) else dice.stranger() & ~0xFF
    offsets = np.arange(count) + 1
    if dice.chance(0.3):
        offsets = np.sort(dice.rng.choice(count * dice.count(2, 60), count, replace=False))
    hosts = base + (dice.rng.permutation(offsets) if dice.chance(0.5) else offsets)
    method = dice.pick(("syn", "syn", "connect", "connect", "ping", "ping", "udp", "odd", "arp"))
    if method in ("syn", "ping", "udp") and dice.chance(0.12):
        hosts = dice.strangers(max(count, 200))
    ports = [dice.port(_SWEPT, 0.3) for _ in range(dice.pick((1, 1, 1, 2, 4)))]
    ports[0] = dice.whole(10_000, 65_535) if dice.chance(0.15) else ports[0]
    host = np.repeat(hosts, len(ports))
    alive = np.repeat(dice.chances(dice.pick((0, 0.02, 0.05, 0.2, 0.5)), len(hosts)), len(ports))
    is_open = alive & dice.chances(dice.between(0, 0.6), len(host))
    scanner = dice.host if dice.chance(0.5) else dice.stranger()
    start = _pace(dice, len(host))
    if method == "arp":  # any slower, and it is what every router does
        start = dice.arrivals(len(host), dice.defining(12, 5000))
    calls = Calls.of(dice, start, scanner, host, np.tile(ports, len(hosts)))
    others = host != scanner
    return _probe(dice, calls[others], method, is_open[others], (alive & ~is_open)[others])


def spreading(dice: Dice) -> Table:
    count = int(dice.defining(80, 4000))
    ports = np.array([dice.pick(_WORM) for _ in range(dice.pick((1, 1, 2, 4)))])
    ports[0] = dice.pick(_WORM[:10])
    start = dice.arrivals(count, dice.defining(0.3, 2000))
    calls = Calls.of(dice, start, dice.host, dice.strangers(count), dice.among(ports, count, 1))
    is_open = dice.chances(dice.log(0.001, 0.05), count)
    closed = ~is_open & dice.chances(dice.log(0.001, 0.15), count)
    return _probe(dice, calls, dice.pick(("syn", "connect")), is_open, closed)
