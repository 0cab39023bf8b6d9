"""Infrastructure: names, time, logs, monitoring and the chatter of a local network."""

from dataclasses import replace

import numpy as np

from vedette.records import packets as p
from vedette.records.packets import Table
from vedette.simulate import datagrams, tcp
from vedette.simulate.benign.web import look_up
from vedette.simulate.dice import Array, Dice
from vedette.simulate.wire import Calls, Talk, each, together


def rounds(dice: Dice, hosts: Array, period: float, most: int) -> tuple[Array, Array]:
    """Times and hosts for visiting each of them once a period."""
    count = max(min(dice.count(4, 400), most // len(hosts)), 3)
    offsets = np.sort(dice.rng.random(len(hosts))) * period * dice.pick((1, 1, 0.02))
    start = (np.arange(count)[:, None] * period + offsets).ravel()
    return start + dice.rng.random(len(start)) * dice.log(1e-4, 0.02), np.tile(hosts, count)


def dns_server(dice: Dice) -> Table:
    count = dice.count(200, 10_000)
    crowd = (dice.strangers if dice.chance(0.6) else dice.neighbours)(dice.count(3, count / 2))
    clients = dice.among(crowd, count, dice.between(0.5, 4))
    start = dice.arrivals(count, dice.log(2, 30_000))
    return look_up(dice, Calls.of(dice, start, clients, dice.host, 53), dice.between(0.85, 1))


def resolver(dice: Dice) -> Table:
    """A host's questions to its resolvers, or a resolver's to the world."""
    count = dice.count(20, 3000)
    servers = dice.strangers(dice.pick((1, 2, dice.count(10, 1000))))
    start = dice.arrivals(count, dice.log(0.02, 100 if len(servers) < 3 else 2000))
    port = dice.whole(1024, 65535) if dice.chance(0.15) else None
    calls = Calls.of(dice, start, dice.host, dice.among(servers, count, 2), 53, port)
    return look_up(dice, calls, dice.between(0.7, 1))


def ntp_server(dice: Dice) -> Table:
    count = dice.count(200, 8000)
    clients = dice.among(dice.strangers(count), count, dice.between(0, 2))
    ports = np.where(dice.chances(dice.between(0, 0.7), count), 123, dice.ephemeral(count))
    calls = Calls.of(
        dice, dice.arrivals(count, dice.log(2, 30_000)), clients, dice.host, 123, ports
    )
    return datagrams.exchange(dice, calls, Talk(each(calls), 48, 48 * dice.chances(0.97, count)))


def collector(dice: Dice) -> Table:
    """Logs, flow records and metrics: datagrams that nobody answers."""
    count = dice.count(100, 10_000)
    senders = dice.among(dice.neighbours(dice.count(1, 200)), count, 2)
    port = dice.pick((514, 514, 2055, 6343, 8125, 162, 4739, 25826, 12201))
    start = dice.arrivals(count, dice.log(0.05, 3000))
    calls = Calls.of(dice, start, senders, dice.host, port, 32768 + senders * 97 % 20_000)
    return datagrams.send(calls, dice.around(dice.log(60, 1200), 0.4, count).clip(20, 1472))


def monitoring(dice: Dice) -> Table:
    """One host checks on others, nearly all of which are up."""
    hosts = (dice.neighbours if dice.chance(0.7) else dice.strangers)(dice.count(1, 200))
    start, host = rounds(dice, hosts, dice.log(1 + len(hosts) / 30, 300), 2500)
    up = host * 31 % 100 >= dice.pick((0, 0, 5, 15))
    method = dice.pick(("ping", "snmp", "connect", "half-open", "http", "banner", "ntp"))
    ports = np.array([dice.port((80, 443, 22, 25, 3306, 5432, 6379, 8080, 9100, 3389))])
    if method in ("connect", "half-open") and dice.chance(0.3):
        ports = dice.logs(20, 10_000, dice.count(2, 12)).astype(int)
    calls = Calls.of(dice, start, dice.host, host, dice.among(ports, len(host)))
    if method == "ping":
        return datagrams.ping(dice, replace(calls, client_port=host % 9000), 56, up)
    if method in ("snmp", "ntp"):
        calls.server_port[:] = 161 if method == "snmp" else 123
        rows = each(calls, dice.count(1, 1 + 3000 // len(calls)) if method == "snmp" else 1)
        reply = dice.around(90, 0.5, len(rows)) if method == "snmp" else 48
        return datagrams.exchange(dice, calls, Talk(rows, 48, reply * up[rows], 0.001))
    if method == "half-open":
        return tcp.probe(dice, calls, p.SYN, up * tcp.ACCEPTS, True, header=dice.pick((24, 40)))
    rows = each(calls[up], method != "connect")
    talk = Talk(rows, dice.log(18, 160) * (method == "http"), dice.log(20, 3000), 0, 0.003)
    return together(tcp.converse(dice, calls[up], talk), tcp.fail(dice, calls[~up], False))


def health_checks(dice: Dice) -> Table:
    """A few balancers each ask one server for the same small page."""
    start, checker = rounds(dice, dice.neighbours(dice.count(1, 12)), dice.log(0.5, 30), 1500)
    calls = Calls.of(dice, start, checker, dice.host, dice.port((80, 8080, 8000, 443)))
    talk = Talk(each(calls, dice.chance(0.8)), dice.log(18, 140), dice.log(17, 900), 0, 0.002)
    return tcp.converse(dice, calls, talk)


def _every_hop(dice: Dice, target: int) -> Table:
    """As mtr does: each router on the way is asked once a second."""
    hops, cycles = dice.whole(5, 20), dice.count(10, 300)
    start = np.arange(hops * cycles) / hops
    probes = Calls.of(dice, start, dice.host, target, 0, dice.whole(1, 65535))
    arrived = np.arange(len(start)) % hops == hops - 1
    routers = np.tile(dice.strangers(hops), cycles)
    errors = Calls.of(dice, start + 0.01, routers, dice.host, 0)[~arrived]
    expired = datagrams.ping(dice, errors, dice.pick((28, 64)), False, 11)
    return together(datagrams.ping(dice, probes, 36, arrived & dice.chance(0.7)), expired)


def diagnostics(dice: Dice) -> Table:
    """Someone runs ping, traceroute or mtr."""
    target = dice.someone()
    if dice.chance(0.2):
        return _every_hop(dice, target)
    if dice.chance(0.5):
        count = dice.count(10, 2000)
        start = np.arange(count) * dice.pick((1, 1, 0.2, 0.1))
        calls = Calls.of(dice, start, dice.host, target, 0, dice.whole(1, 65535))
        return datagrams.ping(dice, calls, dice.pick((32, 56, 1400)), dice.chance(0.8))
    count = 3 * dice.whole(5, 30)
    start = dice.arrivals(count, dice.log(0.3, 300))
    port = dice.whole(32768, 60_000) if dice.chance(0.5) else None
    calls = Calls.of(dice, start, dice.host, target, 33434 + np.arange(count), port)
    calls.client_port[:] = calls.client_port.clip(32768)
    routers = Calls.of(dice, start + 0.01, np.repeat(dice.strangers(count // 3), 3), dice.host, 0)
    expired = datagrams.ping(dice, routers, 28, False, 11)
    return together(datagrams.send(calls, dice.pick((12, 24, 32))), expired)


def lan_chatter(dice: Dice) -> Table:
    hosts, span = dice.neighbours(dice.count(2, 120)), dice.log(20, 7200)
    count = dice.count(30, 1200)

    def times() -> Array:
        return dice.arrivals(count, count / span)

    asked = dice.among(hosts, count, 1)
    present = asked % 10 >= dice.pick((0, 1, 3))
    arp = datagrams.who_has(Calls.of(dice, times(), dice.host, asked, 0), present)
    port = dice.pick((5353, 1900, 137, 5355, 17500, 3702))
    group, source_port = dice.pick((0xEFFF_FFFA, dice.lan + 255)), dice.pick((port, None))
    calls = Calls.of(dice, times(), dice.among(hosts, count, 3), group, port, source_port)
    sizes = dice.around(dice.log(40, 400), dice.pick((0, 0.3)), count).clip(0, 1400)
    found = np.repeat(hosts[:25], dice.count(1, 12))
    start = dice.rng.random(len(found)) * dice.log(0.05, 3)
    answers = Calls.of(dice, start, found, dice.host, dice.whole(32768, 60_000), port)
    replies = datagrams.send(answers, dice.around(320, 0.1, len(found)))
    return together(arp, datagrams.send(calls, sizes, marks=p.GROUP), replies)


def gateway_arp(dice: Dice) -> Table:
    """On a switch, every host hears a router's questions, and none of the answers."""
    hosts = dice.neighbours(dice.count(15, 500))
    count = len(hosts) * dice.count(2, 8)
    start = dice.arrivals(count, len(hosts) / dice.log(60, 1500))
    calls = Calls.of(dice, start, dice.host, dice.among(hosts, count, dice.between(0, 2)), 0)
    return datagrams.who_has(calls, dice.chances(dice.pick((0, 0, 0.9)), count))


def lookups(dice: Dice) -> Table:
    """Small questions with large answers, at speed: table walks, signed names and caches."""
    count, port = dice.count(200, 4000), dice.pick((161, 161, 53, 53, 11211, 389, 111, 27015))
    servers = dice.among(dice.neighbours(dice.count(1, 60)), count)
    source_port = dice.pick((None, dice.whole(32_768, 61_000)))
    start = dice.arrivals(count, dice.log(5, 5000))
    calls = Calls.of(dice, start, dice.host, servers, port, source_port)
    request = dice.around(dice.log(35, 120), dice.between(0.04, 0.3), count)
    reply = dice.around(dice.log(150, 1400), dice.between(0.15, 0.8), count)
    if dice.chance(0.3):  # a program that caches nothing
        calls.start[:] = dice.arrivals(count, dice.log(3, 100))
        request, reply = np.full(count, dice.whole(28, 70)), np.full(count, dice.whole(80, 260))
    return datagrams.exchange(dice, calls, Talk(each(calls), request, reply), fragments=True)


def background_noise(dice: Dice) -> Table:
    """What any public address receives: a stray probe from each of many sources."""
    count = dice.count(30, 1500)
    ports = np.where(dice.chances(0.5, count), dice.pick((22, 23, 445)), dice.logs(20, 6e4, count))
    start = dice.arrivals(count, dice.log(0.01, 1.5))
    calls = Calls.of(dice, start, dice.strangers(count), dice.host, ports)
    return tcp.probe(dice, calls, p.SYN, dice.pick((tcp.SILENT, tcp.RESETS)))
