"""Heavy and chatty traffic: transfers, media, tunnels, peer-to-peer and remote procedure calls."""

from dataclasses import replace

import numpy as np

from vedette.records import packets as p
from vedette.records.packets import Table
from vedette.simulate import datagrams, tcp
from vedette.simulate.dice import Dice, Values
from vedette.simulate.wire import FROM_CLIENT, Calls, Talk, each, emit, greeting, together


def transfer(dice: Dice) -> Table:
    """A download, an upload or a speed test, over one connection or many."""
    port = dice.port((443, 443, 80, 8080, 5201, 22, 445, 873, 2049), 0.2)
    start = dice.arrivals(dice.pick((1, 1, 4, 8, 16, dice.count(2, 64))), dice.log(2, 500))
    calls = Calls.of(dice, start, dice.host, dice.someone(), port)
    rows = each(calls, dice.pick((1, 1, dice.count(2, 30))))
    size = dice.around(dice.log(5e5, 2e7) / len(rows), dice.pick((0.02, 0.3)), len(rows))
    ask = dice.log(30, 600)
    up, down = Talk(rows, size, ask * dice.chance(0.6)), Talk(rows, ask, size)
    talk = greeting(dice, calls, port) + dice.pick((up, up, down, down, down + up))
    if port == 443 and dice.chance(0.5):
        data = datagrams.exchange(dice, calls, talk)
        return together(data, _acknowledged(data[:: dice.count(2, 20)], dice.count(25, 50)))
    return tcp.converse(dice, calls, talk, stall=dice.pick((0, 0, 0, 0.2)))


def _acknowledged(data: Table, size: int) -> Table:
    """A small datagram back for each of these."""
    acks = data.copy()
    for end, other in (("src", "dst"), ("dst", "src")):
        acks[f"{end}_lo"], acks[f"{end}_port"] = data[f"{other}_lo"], data[f"{other}_port"]
    acks["time"] += 200_000
    acks["marks"] ^= FROM_CLIENT
    acks["payload"] = size + np.arange(len(acks)) % 5
    acks["length"] = acks["payload"] + 42
    return acks


def video(dice: Dice) -> Table:
    """A player fetches, or a camera uploads, a chunk every few seconds."""
    count, period = dice.count(10, 120), dice.log(1, 10)
    port, reused = dice.pick((443, 443, 80, 1935)), dice.chance(0.6)
    start = np.cumsum(dice.around(period, 0.1, 1 if reused else count))
    calls = Calls.of(dice, start, dice.host, dice.stranger(), port)
    chunk = dice.around(dice.log(2e4, 1.5e7 / count), dice.between(0.1, 0.6), count)
    ask, pause = dice.around(dice.log(200, 1200), 0.01, count), dice.around(period, 0.1, count)
    sizes = (chunk, ask) if dice.chance(0.25) else (ask, chunk)
    talk = Talk(each(calls, count if reused else 1), *sizes, pause * reused)
    if reused and port == 443 and dice.chance(0.5):
        return datagrams.exchange(dice, calls, talk)
    return tcp.converse(dice, calls, greeting(dice, calls, port) + talk)


def media(dice: Dice) -> Table:
    """Calls, games, broadcasts and tunnels: steady datagrams between fixed ports."""
    peers = dice.strangers(dice.pick((1, 1, 1, 2, dice.count(3, 80))))
    rate = dice.pick((50, dice.log(10, 130), dice.log(100, 2500)))
    count = int(min(rate * len(peers) * dice.log(5, 300), dice.log(1500, 15_000)))
    peer = dice.among(peers, count)
    port = dice.pick((3478, 443, 1194, 51820, 4500, 5004, 27015, *[dice.whole(5000, 65000)] * 7))
    peer_port = dice.pick((port, 10_000 + peer % 50_000, 10_000 + peer % 50_000))
    calls = Calls.of(
        dice, dice.arrivals(count, rate * len(peers)), peer, dice.host, port, peer_port
    )
    if dice.chance(0.4):
        calls = calls.turned()
    size = dice.log(30, 300) if rate < 130 else dice.log(500, 1350)
    steady = port > 5000 and dice.chance(0.4)
    sizes = dice.around(size, 0 if steady else dice.between(0.1, 0.8), count).clip(12, 1440)
    back = dice.chances(dice.pick((0, 0.01, 0.1, 0.5, 0.5)), count)
    if dice.chance(0.1):
        bare = replace(calls, client_port=peer * 0, server_port=peer * 0)
        return emit(bare, 50, calls.start, ~back, payload=sizes)  # IPsec
    group = p.GROUP * (not back.any() and dice.chance(0.3))
    return emit(calls, p.UDP, calls.start, ~back, payload=sizes, marks=group)


def paced_datagrams(dice: Dice) -> Table:
    """One flow of like datagrams: a bandwidth test, television, a boot image or batched exports."""
    style = dice.pick(("test", "test", "television", "blocks", "batches"))
    count, port = dice.count(1000, 15_000), dice.whole(5000, 65_000)
    time = dice.arrivals(count, dice.log(90, 100_000 if style == "test" else 3000))
    size: Values = dice.pick((1316, 1328))
    if style == "test":
        size, port = dice.pick((1448, 1460, 1470, 1200, 512)), dice.pick((5201, 5001, 8080, port))
    elif style == "batches":
        batch = dice.count(30, 600)
        time = np.arange(count) // batch * dice.log(0.6, 60) + np.arange(count) % batch * 1e-4
        size = dice.around(dice.log(60, 1400), dice.between(0.03, 0.5), count).clip(20, 1472)
        port = dice.pick((2055, 4739, 6343, 8125, 514, 137, 1900, port))
    calls = Calls.of(dice, time, dice.someone(), dice.host, port, dice.whole(32_768, 61_000))
    if style == "blocks":
        sizes = dice.pick(((4, 516), (516, 4), (4, 1432)))
        return datagrams.exchange(dice, calls, Talk(each(calls), *sizes))
    to_group = style != "test" and port not in (2055, 4739, 6343) and dice.chance(0.4)
    hello = calls[np.arange(style == "test")]
    return together(
        datagrams.exchange(dice, hello, Talk(each(hello), 4, 4)),
        datagrams.send(replace(calls, start=time + 0.7), size, marks=p.GROUP * to_group),
    )


def peer_to_peer(dice: Dice) -> Table:
    """Many scattered peers, of which a good part are gone."""
    count = dice.count(30, 1200)
    peer = dice.among(dice.strangers(int(count * dice.log(0.4, 4))), count)
    usual = dice.pick((6881, 6346, 51413, 4662, 8333, 30303))
    is_usual = peer % 10 < dice.pick((1, 3, 7, 10))
    port = np.where(is_usual, usual, 1024 + peer % 64_000)
    start = dice.arrivals(count, dice.log(0.2, 150))
    alive = peer * 7919 % 100 < dice.between(8, 80)
    inbound = dice.chance(0.2)
    ends: tuple[Values, Values, Values] = (
        (peer, dice.host, usual) if inbound else (dice.host, peer, port)
    )
    if dice.chance(0.5):
        calls = Calls.of(dice, start, *ends, port if inbound else dice.pick((usual, 40_000)))
        rows = each(calls, dice.logs(1, 4, count).astype(int))
        reply = dice.logs(40, 700, len(rows)) * (alive[rows] | inbound)
        ask = dice.around(dice.log(20, 150), dice.pick((0, 0.3)), len(rows))
        talk = Talk(rows, ask, reply, dice.logs(0.01, 5, len(rows)))
        closed = calls[~alive & dice.chances(0.2 * (not inbound), count)]
        return together(datagrams.exchange(dice, calls, talk), datagrams.unreachable(dice, closed))
    calls, alive = Calls.of(dice, start, *ends), alive | inbound
    rows = each(calls[alive], dice.logs(1, 12, alive.sum()).astype(int))
    sizes = dice.logs(17, 600, len(rows)), dice.logs(5, 6000, len(rows))
    talk = Talk(rows, *sizes, dice.logs(0.01, 8, len(rows)))
    failures = tcp.fail(dice, calls[~alive], dice.chances(0.25, (~alive).sum()))
    return together(tcp.converse(dice, calls[alive], talk), failures)


def rendezvous(dice: Dice) -> Table:
    """A client measures a list of servers, or tries a peer's candidate ports."""
    if dice.chance(0.5):
        count = dice.count(8, 400)
        hosts, port = dice.strangers(count), dice.pick((443, 53, 3478, 27015, 123, 8801, 1194))
        if count < 40 and dice.chance(0.5):
            hosts = (hosts[0] & ~0x3FF) + hosts % 1024
        calls = Calls.of(dice, dice.arrivals(count, dice.log(2, 2000)), dice.host, hosts, port)
        answered = dice.chances(dice.between(0.6, 1), count)
        if dice.chance(0.3):
            return datagrams.ping(dice, calls, 32, answered)
    else:
        count = dice.count(6, 24)
        ports = dice.whole(10_000, 60_000) + np.arange(count) * dice.count(1, 200)
        start = dice.arrivals(count, dice.log(1, 100))
        calls = Calls.of(dice, start, dice.host, dice.someone(), ports)
        answered = dice.chances(dice.pick((0, 0.3, 0.9)), count)
    rows = each(calls, dice.count(1, 8))
    talk = Talk(rows, dice.log(20, 600), dice.log(30, 400) * answered[rows], dice.log(0.02, 1))
    return datagrams.exchange(dice, calls, talk)


def remote_calls(dice: Dice) -> Table:
    """Databases, file shares, controllers and desktops: endless small exchanges."""
    port = dice.port((3306, 5432, 6379, 445, 2049, 502, 5900, 3389, 22, 389, 9092, 443), 0.35)
    start = dice.arrivals(dice.pick((1, 1, 2, dice.count(3, 60))), dice.log(0.1, 200))
    calls = Calls.of(dice, start, dice.someone(), dice.host, port)
    rows = each(calls, dice.count(100, 5000) // len(calls) + 2)
    count, spread = len(rows), dice.pick((0.3, 0.6, 1) if port == 443 else (0, 0.1, 0.5, 1))
    request = dice.around(dice.log(8, 600), spread, count)
    reply = dice.around(dice.log(10, 2500), spread, count) * dice.chances(dice.log(0.3, 2), count)
    talk = Talk(rows, request, reply, dice.around(dice.log(1e-4, 1), dice.log(0.05, 2), count))
    if port in (2049, 502) and dice.chance(0.5):
        return datagrams.exchange(dice, calls, talk, fragments=True)
    return tcp.converse(dice, calls, talk)
