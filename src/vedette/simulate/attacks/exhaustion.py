"""Attacks on a service through real connections: request floods, and slow attacks."""

import numpy as np

from vedette.records.packets import Table
from vedette.simulate import datagrams, tcp
from vedette.simulate.dice import WEB_PORTS, Array, Dice, Values
from vedette.simulate.wire import Calls, Talk, each, greeting, running_total, together


def _calls(dice: Dice, start: Array, most_bots: int) -> tuple[Calls, int]:
    bots: Values = dice.someone()
    if dice.chance(0.3):
        bots = dice.among(dice.strangers(dice.count(2, max(most_bots, 3))), len(start))
    port = dice.port(WEB_PORTS, 0.1)
    return Calls.of(dice, start, bots, dice.host, port), port


def _overwhelm(dice: Dice, calls: Calls, talk: Talk, close: Values, linger: Values) -> Table:
    """The talk, with further attempts that the struggling server drops or refuses."""
    strain = dice.pick((0, 0, 0.1, 0.5, 0.9))
    dropped = calls[dice.chances(strain, len(calls))]
    dropped.client_port[:] = dice.ephemeral(len(dropped))
    failures = tcp.fail(dice, dropped, dice.chance(0.2))
    return together(tcp.converse(dice, calls, talk, close, linger, late=strain * 0.7), failures)


def request_flood(dice: Dice) -> Table:
    rate = dice.defining(8, 8000)
    if dice.chance(0.1):
        return _junk_flood(dice, max(rate, 200))
    if dice.chance(0.06):  # connections alone, with nothing said in them
        calls, _ = _calls(dice, dice.arrivals(dice.count(400, 3000), max(rate, 40)), 30)
        return _overwhelm(dice, calls, Talk(each(calls, 0), 0, 0), dice.whole(0, 3), 0)
    if dice.chance(0.15):
        return _collapse(dice, max(rate, 20))
    reply = dice.pick((0, dice.log(150, 1500), dice.log(150, 1500), dice.log(1500, 30_000)))
    requests = int(np.clip(rate * dice.log(5, 120), 300, 1e7 / (reply + 3000)))
    reuse = 1 if dice.chance(0.6) else dice.count(2, min(200, requests // 20))
    count = requests // reuse
    workers = min(dice.count(8, 500), count)
    waves = np.arange(count) // workers * (workers * reuse / rate) + dice.rng.random(count) * 0.1
    in_waves = reuse > 1 or dice.chance(0.3)
    calls, port = _calls(dice, waves if in_waves else dice.arrivals(count, rate), count // 10)
    rows = each(calls, reuse)
    served = dice.chances(dice.pick((1, 1, 1, 0.6, 0.3)), len(rows))
    talk = greeting(dice, calls, port) + Talk(
        rows,
        dice.around(dice.log(18, 900), dice.pick((0, 0.01, 0.1, 0.3)), len(rows)),
        dice.around(reply, dice.pick((0, 0, 0.01, 0.05)), len(rows)) * served,
        dice.around(min(workers / rate, 1.0) * (reuse > 1), 0.5, len(rows)),
        dice.around(dice.log(0.0003, 1.0), dice.between(0.2, 1.2), len(rows)),
    )
    # A client whose request is never served gives up in the end.
    ignored = np.bincount(rows, served, count) == 0
    linger = dice.pick((0, 0, 0, 5, dice.log(0.01, 5))) + ignored * dice.logs(1, 30, count)
    return _overwhelm(dice, calls, talk, dice.pick((*tcp.ANY_CLOSE, tcp.SERVER_RESETS)), linger)


def _collapse(dice: Dice, rate: float) -> Table:
    """Hundreds of threads swamp a small server, and each waits long for its one reply."""
    threads = dice.count(150, 1000)
    calls, port = _calls(dice, dice.arrivals(threads * dice.whole(1, 2), rate), 3)
    count = len(calls)
    asked = np.flatnonzero(dice.chances(dice.between(0.5, 1), count))
    request = dice.around(dice.log(200, 700), dice.between(0.05, 0.25), len(asked))
    reply = dice.log(300, 12_000) * dice.chances(dice.between(0.05, 0.7), len(asked))
    talk = greeting(dice, calls, port) + Talk(
        asked, request, reply, 0, dice.logs(0.5, 50, len(asked))
    )
    close = dice.chances(dice.between(0, 0.6), count) * tcp.SERVER_CLOSES
    return tcp.converse(
        dice, calls, talk, close, dice.logs(1, 40, count), late=dice.between(0.6, 1)
    )


def _junk_flood(dice: Dice, rate: float) -> Table:
    """Threads write one short string as fast as they can, until the server hangs up."""
    threads, messages = dice.count(10, 200), dice.count(8, 400)
    count = max(min(threads * dice.count(1, 30), 12_000 // messages), 15)
    start = np.arange(count) // threads * (threads * messages / rate) + dice.rng.random(count) * 0.1
    calls, _ = _calls(dice, start, 3)
    rows = each(calls, messages)
    pauses = dice.around(min(threads / rate, 0.1), 0.5, len(rows))
    talk = Talk(rows, dice.log(10, 1000), 0, pauses) + Talk(each(calls), 0, dice.pick((0, 480)))
    return _overwhelm(dice, calls, talk, tcp.SERVER_RESETS, 0)


def upload_flood(dice: Dice) -> Table:
    size, rate = dice.log(5000, 150_000), dice.defining(8, 1000)
    count = int(np.clip(rate * dice.log(5, 60), 120, 2e7 / size))
    calls, port = _calls(dice, dice.arrivals(count, rate), count // 10)
    sizes = dice.around(size, dice.pick((0, 0.02, 0.3)), count)
    upload = Talk(each(calls), sizes, dice.pick((0, dice.log(100, 900))), 0, dice.log(0.001, 1))
    talk = greeting(dice, calls, port) + upload
    return _overwhelm(dice, calls, talk, dice.pick(tcp.ANY_CLOSE), 0)


def _held(dice: Dice, interval: float) -> tuple[Calls, int, Array, float]:
    """Connections that are replaced as the server times them out, with each one's trickles."""
    held = int(dice.defining(45, 1200))
    span = max(dice.log(30, 240), 3 * interval)
    lifetime = span if dice.chance(0.55) else max(dice.log(10, 60), 1.5 * interval)
    rounds = max(min(int(span / lifetime), 2500 // held), 1)
    first = dice.arrivals(held, dice.log(8, 3000))
    start = (first + lifetime * np.arange(rounds)[:, None] * 1.05).ravel()
    calls, port = _calls(dice, start, held // 15)
    trickles = np.full(len(calls), np.clip(lifetime // interval, 1, max(8000 // len(calls), 3)))
    timed_out = dice.pick((tcp.SERVER_CLOSES, tcp.SERVER_RESETS))
    return calls, port, trickles, timed_out if rounds > 1 else dice.pick((0, tcp.CLIENT_CLOSES))


def _trickle(dice: Dice, opening: float, piece: float) -> Table:
    interval = dice.defining(0.8, 25) if dice.chance(0.93) else dice.log(25, 110)
    calls, port, trickles, close = _held(dice, interval)
    talk = greeting(dice, calls, port)
    parts = dice.pick((1, 1, 2, 3))
    sizes = dice.around(opening / parts, dice.pick((0, 0.02, 0.1)), len(calls) * parts)
    talk += Talk(each(calls, parts), sizes, 0, 1e-4)
    rows = each(calls, trickles)
    pauses = dice.around(interval, dice.pick((0.001, 0.02, 0.4)), len(rows))
    # The server's patience runs out with an error page, which some tools do not even notice.
    last = running_total(rows * 0 + 1, rows) == trickles[rows] - dice.pick((0, 0, 1))
    complains = close != tcp.STAYS_OPEN and dice.chance(0.6)
    complaint = last * dice.log(150, 1500) * complains
    pieces = dice.around(piece, dice.pick((0, 0.05, 0.5)), len(rows))
    talk += Talk(rows, pieces, complaint, pauses, last * complains * dice.between(0, interval / 2))
    return _overwhelm(dice, calls, talk, close, 0)


def slow_headers(dice: Dice) -> Table:
    return _trickle(dice, dice.log(20, 320), dice.log(7, 60))


def slow_body(dice: Dice) -> Table:
    """Whole headers come first, so the opening is longer, and the body comes byte by byte."""
    return _trickle(dice, dice.log(330, 700), dice.pick((1, dice.log(1, 40))))


def slow_read(dice: Dice) -> Table:
    interval = dice.defining(0.8, 20)
    calls, port, sips, close = _held(dice, interval)
    window = dice.count(10, 1200)
    # Once every worker is tied up, further requests wait in the server's queue.
    served = np.arange(len(calls)) < max(dice.pick((1, 1, 0.5, 0.25)) * len(calls), 40)
    request = Talk(each(calls), dice.log(60, 2500), window * served, 0, 0.002)
    talk, rows = greeting(dice, calls, port) + request, each(calls, sips * served)
    if dice.chance(0.15):  # nothing is asked for: the window is shut from the start
        talk = talk[talk.call < 0]
    talk += Talk(rows, 0, dice.pick((1, window)), 0, dice.around(interval, 0.3, len(rows)))
    return tcp.converse(dice, calls, talk, close, 0, dice.between(0.7, 1), window)


def pulsing(dice: Dice) -> Table:
    """Short bursts at the pace of TCP's retransmission timer."""
    period, width = dice.defining(0.9, 5), dice.log(0.03, 0.25)
    pulse = int(dice.defining(100, 1200))
    pulses = int(np.clip(25_000 // pulse, 14, dice.count(14, 60)))
    time = (np.arange(pulses)[:, None] * period + np.linspace(0, width, pulse)).ravel()
    sources = dice.among(dice.strangers(dice.pick((1, 1, 2, 4))), len(time))
    port = dice.port((80, 53, 443, 5001), 0.4)
    calls = Calls.of(dice, time, sources, dice.host, port, dice.whole(1024, 65535))
    return datagrams.send(calls, dice.pick((50, 1000, 1472, dice.count(50, 1472))))
