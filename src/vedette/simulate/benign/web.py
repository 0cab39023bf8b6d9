"""Browsers, the gateways that they hide behind, and busy servers."""

import numpy as np

from vedette.records.packets import Table
from vedette.simulate import datagrams, tcp
from vedette.simulate.dice import WEB_PORTS, Array, Dice, Values
from vedette.simulate.wire import Calls, Talk, each, greeting, together


def fetch(dice: Dice, calls: Calls, port: int, most_requests: int = 12) -> Table:
    """Connections that fetch assorted things, then idle, as browsers' do."""
    requests = dice.logs(0.7, most_requests + 1, len(calls)).astype(int)
    rows = each(calls, requests)
    count = len(rows)
    typical = min(dice.log(300, 12_000), 6e6 / (count + 1) + 200)
    thinking = dice.chances(dice.between(0, 0.2), count) * dice.logs(0.5, 30, count)
    talk = greeting(dice, calls, port) + Talk(
        rows,
        dice.around(dice.log(150, 1200), dice.between(0.05, 0.7), count),
        dice.around(typical, dice.between(0.7, 1.6), count).clip(0, 300_000),
        dice.logs(0.0005, 0.2, count) + thinking,
        dice.around(dice.log(0.001, 0.1), 1, count),
    )
    close = dice.rng.choice(5, len(calls), p=dice.rng.dirichlet((0.5, 1, 1, 0.3, 0.1)))
    linger = dice.around(dice.pick((0.001, 0.001, 5, 15, 60)), dice.pick((0.01, 0.8)), len(calls))
    stall = dice.pick((0, 0, 0, 0.02))
    return tcp.converse(dice, calls, talk, close, linger, stall)


def look_up(dice: Dice, calls: Calls, answered: float = 0.98) -> Table:
    rows = each(calls, dice.pick((1, 1, 2)))
    count = len(rows)
    reply = dice.around(dice.log(70, 400), 0.6, count) * dice.chances(answered, count)
    talk = Talk(rows, dice.around(42, 0.22, count), reply, 0, dice.logs(1e-4, 0.08, count))
    return datagrams.exchange(dice, calls, talk, fragments=True)


def _pages(dice: Dice, pages: int, rate: float) -> tuple[Array, Array]:
    """When connections begin, and to which sites, as pages load."""
    sites = dice.strangers(dice.count(3, 600))
    if dice.chance(0.4):  # a few content networks serve most of them
        sites = dice.among(sites[:8] & ~0xFF, len(sites)) + sites % 200
    hosts = dice.logs(1, dice.count(3, 70), pages).astype(int)
    loaded = np.repeat(dice.arrivals(pages, rate), hosts)
    loaded += dice.rng.exponential(dice.log(0.05, 3), len(loaded))
    parallel = dice.logs(1, dice.pick((3, 7, 7, 40)), len(loaded)).astype(int)
    start = np.repeat(loaded, parallel)
    start += dice.rng.exponential(dice.log(0.001, 1), len(start))
    order = np.argsort(start)[:1200]
    return start[order], np.repeat(dice.among(sites, len(loaded), 2), parallel)[order]


def browsing(dice: Dice, pages: int | None = None, rate: float | None = None) -> Table:
    start, site = _pages(dice, pages or dice.count(1, 25), rate or dice.log(0.003, 0.3))
    port = dice.pick((443, 443, 80))
    calls = Calls.of(dice, start, dice.host, site, port)
    blocked = site % 100 < dice.pick((0, 0, 3, 20))
    quic = ~blocked & (site % 7 < dice.pick((0, 0, 3))) & (port == 443)
    rows = each(calls[quic], 4)
    streams = Talk(rows, dice.logs(60, 1300, len(rows)), dice.logs(50, 20_000, len(rows)), 0.02)
    names = start[dice.chances(dice.between(0.2, 1), len(start))] - 0.03
    return together(
        fetch(dice, calls[~blocked & ~quic], port, 12 if len(calls) > 200 else 40),
        tcp.fail(dice, calls[blocked], dice.chance(0.5)),
        datagrams.exchange(dice, calls[quic], streams),
        look_up(dice, Calls.of(dice, names, dice.host, dice.lan + 1, 53)),
    )


def gallery(dice: Dice) -> Table:
    """One site's hundreds of tiles or thumbnails, with like requests over a few connections."""
    port = dice.pick((443, 80))
    start = dice.arrivals(dice.count(6, 30), dice.log(5, 3000))
    calls = Calls.of(dice, start, dice.host, dice.someone(), port)
    rows = each(calls, dice.around(dice.log(6, 60), dice.pick((0.1, 0.4)), len(calls)) + 1)
    count = len(rows)
    scrolling = dice.chances(dice.between(0.05, 0.5), count) * dice.logs(0.4, 6, count)
    talk = Talk(
        rows,
        dice.around(dice.log(150, 1200), dice.pick((0.01, 0.05, 0.2)), count),
        dice.around(dice.log(1000, 12_000), dice.between(0.6, 1.4), count),
        dice.logs(0.001, 0.1, count) + scrolling,
        dice.around(dice.log(0.002, 0.2), 0.8, count),
    )
    close = dice.pick((tcp.STAYS_OPEN, tcp.CLIENT_CLOSES, tcp.SERVER_CLOSES))
    return tcp.converse(dice, calls, greeting(dice, calls, port) + talk, close, dice.log(0.1, 60))


def nat_gateway(dice: Dice) -> Table:
    return browsing(dice, dice.count(30, 200), dice.log(0.3, 60))


def proxy(dice: Dice) -> Table:
    """Everything goes to one port: a forward proxy, or a balancer's back end."""
    start, _ = _pages(dice, dice.count(3, 150), dice.log(0.02, 10))
    port = dice.pick((3128, 8080, 1080, 80, 443, 8000))
    return fetch(dice, Calls.of(dice, start, dice.someone(), dice.host, port), port)


def _visitors(dice: Dice, start: Array) -> Table:
    parallel = dice.logs(1, dice.pick((2, 7)), len(start)).astype(int)
    crowd = dice.strangers(max(int(len(start) * dice.log(0.1, 5)), 10))
    clients = np.repeat(dice.among(crowd, len(start), dice.between(0, 1)), parallel)
    start = np.repeat(start, parallel) + dice.rng.exponential(0.03, len(clients))
    port = dice.port(WEB_PORTS, 0.1)
    calls = Calls.of(dice, start, clients, dice.host, port)
    lost = dice.chances(dice.pick((0, 0.01, 0.08)), len(calls))
    return together(fetch(dice, calls[~lost], port, 4), tcp.fail(dice, calls[lost], False))


def web_server(dice: Dice) -> Table:
    return _visitors(dice, dice.arrivals(dice.count(30, 1200), dice.log(0.2, 3000)))


def flash_crowd(dice: Dice) -> Table:
    before = dice.arrivals(dice.count(5, 100), dice.log(0.2, 5))
    surge = before[-1] + dice.arrivals(dice.count(200, 1200), dice.log(20, 5000))
    return _visitors(dice, np.concatenate([before, surge]))


def api_server(dice: Dice) -> Table:
    """Many clients, each with a request or two that look much alike."""
    count = dice.count(100, 1500)
    clients = dice.among(dice.strangers(count * dice.whole(1, 5)), count)
    port = dice.port(WEB_PORTS)
    calls = Calls.of(dice, dice.arrivals(count, dice.log(1, 3000)), clients, dice.host, port)
    sizes = [dice.around(dice.log(200, 2000), dice.between(0.1, 0.6), count) for _ in range(2)]
    talk = greeting(dice, calls, port) + Talk(each(calls), sizes[0], sizes[1], 0, 0.01)
    return tcp.converse(dice, calls, talk)


def crawler(dice: Dice) -> Table:
    count = dice.count(20, 500)
    sites: Values = dice.someone() if dice.chance(0.5) else dice.strangers(count)
    port = dice.pick((80, 443))
    calls = Calls.of(dice, dice.arrivals(count, dice.log(0.05, 15)), dice.host, sites, port)
    if dice.chance(0.3):  # a mirror: like requests at speed, each for another file
        calls.start[:] = dice.arrivals(count, dice.log(5, 200))
        request = dice.around(dice.log(70, 400), dice.pick((0, 0.01, 0.05)), count)
        files = dice.around(dice.log(2000, 20_000), dice.between(0.5, 1.3), count)
        talk = Talk(each(calls), request, files, 0, dice.log(0.0005, 0.05))
        return tcp.converse(dice, calls, greeting(dice, calls, port) + talk)
    dead = dice.chances(dice.pick((0, 0.05, 0.2)), count)
    return together(fetch(dice, calls[~dead], port, 2), tcp.fail(dice, calls[dead], False))
