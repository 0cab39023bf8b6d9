"""Programs on timers: polls, keep-alives, scripted logins, and retries."""

import numpy as np

from vedette.records.packets import Table
from vedette.simulate import datagrams, logins, tcp
from vedette.simulate.benign.services import rounds
from vedette.simulate.dice import WEB_PORTS, Array, Dice, Values
from vedette.simulate.wire import Calls, Talk, each, greeting, together


def _intervals(dice: Dice, period: float, count: int) -> Array:
    """A timer, which activity may interrupt or reset."""
    interrupted = dice.chances(dice.pick((0, 0, 0.1, 0.4)), count)
    exact = dice.around(period, dice.pick((1e-4, 1e-3, 0.01)), count)
    return np.where(interrupted, dice.rng.random(count) * period, exact)


def keep_alive(dice: Dice) -> Table:
    """Small heartbeats in a connection that lasts for hours."""
    port = dice.port((443, 443, 5223, 5228, 1883, 8883, 5222, 22, 993, 4500, 5060, 80), 0.3)
    calls = Calls.of(dice, np.zeros(1), dice.host, dice.someone(), port)
    count = dice.count(10, 500)
    size, pause = dice.log(2, 130), _intervals(dice, dice.log(1, 600), count)
    news = dice.chances(dice.pick((0, 0.05, 0.3)), count) * dice.logs(50, 3000, count)
    request = dice.around(size, dice.pick((0, 0, 0.1)), count) + np.roll(news, 3)
    reply = dice.pick((0, size, dice.log(2, 130))) + news
    rows = each(calls, count)
    talk = (
        Talk(rows, request, reply, pause)
        if dice.chance(0.7)
        else Talk(rows, request, reply, 0, pause)
    )
    talk = greeting(dice, calls, port) + talk
    if dice.chance(0.35):
        return datagrams.exchange(dice, calls, talk)
    return tcp.converse(dice, calls, talk, tcp.STAYS_OPEN)


def polling(dice: Dice) -> Table:
    """Hours of polls, each with something that sets it apart from a beacon, however little."""
    style = dice.pick(
        ("changing", "large", "shared", "long-poll", "telemetry", "fast", "rare-port")
    )
    period = dice.log(0.15, 1.5) if style == "fast" else dice.log(2, 900)
    clients = dice.neighbours(dice.count(4, 30)) if style == "shared" else np.array([dice.host])
    polls = dice.count(15, max(400 // len(clients), 20))
    count = polls * len(clients)
    port = dice.pick((161, 502, 9100, 631, 5060, 1900, 88, 389)) if style == "rare-port" else 0
    port = port or dice.port(WEB_PORTS, 0.2)
    request = dice.around(dice.log(80, 1200), dice.pick((0, 0.01, 0.1)), count)
    reply = dice.around(dice.log(100, 1500), dice.pick((0, 0.01)), count)
    if style == "changing":
        reply = dice.around(dice.log(300, 5000), dice.between(0.2, 1.2), count)
    elif style == "large":
        reply = dice.around(dice.log(2500, 30_000), dice.pick((0, 0.01, 0.1)), count)
    elif style == "telemetry":
        request = dice.around(dice.log(300, 8000), dice.between(0.15, 1), count)
    pause = _intervals(dice, period, count)
    work = pause if style == "long-poll" else dice.around(dice.log(0.001, 0.2), 0.3, count)
    first = dice.rng.random(len(clients)) * period
    if dice.chance(0.5):
        calls = Calls.of(dice, first, clients, dice.stranger(), port)
        talk = Talk(each(calls, polls), request, reply, pause * (style != "long-poll"), work)
    else:
        start = (first[:, None] + np.cumsum(pause.reshape(-1, polls), axis=1) - pause[0]).ravel()
        calls = Calls.of(dice, start, np.repeat(clients, polls), dice.stranger(), port)
        talk = Talk(each(calls), request, reply, 0, work)
    if style == "rare-port" and dice.chance(0.5):
        return datagrams.exchange(dice, calls, talk)
    return tcp.converse(dice, calls, greeting(dice, calls, port) + talk)


def idle_connections(dice: Dice) -> Table:
    """A server holds many quiet connections that each made a proper request."""
    count = dice.count(20, 600)
    crowd = dice.strangers(dice.pick((count, count, dice.count(1, 20))))
    port = dice.port((443, 443, 80, 1883, 5222, 993, 5432, 3306, 6379))
    start = dice.arrivals(count, dice.log(0.5, 1000))
    calls = Calls.of(dice, start, dice.among(crowd, count), dice.host, port)
    talk = greeting(dice, calls, port)
    talk += Talk(each(calls), dice.around(400, 0.3, count), dice.around(300, 0.4, count))
    rows, size = each(calls, dice.count(1, 4000 // count)), dice.log(2, 80)
    pause = _intervals(dice, dice.log(5, 90), len(rows))
    talk += Talk(rows, size, size if dice.chance(0.65) else dice.logs(2, 900, len(rows)), pause)
    return tcp.converse(dice, calls, talk, tcp.STAYS_OPEN)


def scripted_logins(dice: Dice) -> Table:
    """Deployments, backups and mail checks: logins that succeed at once, and then do work."""
    login = dice.pick(logins.LOGINS)
    hosts = dice.neighbours(dice.pick((1, 1, dice.count(2, 100))))
    start, host = rounds(dice, hosts, dice.log(1 + len(hosts) / 10, 600), 250)
    on_timer = dice.chance(0.5)
    if not on_timer:
        start = dice.arrivals(len(host), dice.log(0.005, 30 if login is logins.DATABASE else 3))
    calls = Calls.of(dice, start, dice.host, host, dice.port(login.ports, 0.1))
    talk = logins.log_in(dice, calls, login, 1, dice.log(0.001, 0.15))
    same_job = on_timer and dice.chance(0.6)
    commands = dice.count(3, 15) if same_job else dice.logs(2, 25, len(calls)).astype(int)
    rows, spread = each(calls, commands), 0.03 if same_job else dice.between(0.5, 1.5)
    talk += Talk(
        rows,
        dice.around(dice.log(8, 500), spread, len(rows)),
        dice.around(dice.log(30, 3000), spread, len(rows)).clip(0, 100_000),
        dice.around(dice.log(0.001, 0.5), spread, len(rows)),
    )
    return tcp.converse(dice, calls, talk)


def login_loop(dice: Dice) -> Table:
    """A shell loop logs in, runs one command or fetches one file, and leaves, over and over.

    Each round is as alike as a guess is. It has more turns, and the server keeps it waiting once
    at most.
    """
    login = dice.pick((logins.SSH, logins.SSH, logins.SSH, logins.FTP, logins.DATABASE))
    count, job = dice.count(10, 300), dice.log(0.002, 3 if login is logins.SSH else 0.2)
    turn = job + 14 * dice.round_trip + dice.log(0.03, 5)
    start = np.cumsum(dice.around(turn, dice.pick((0.01, 0.1, 0.3)), count))
    hosts: Values = dice.host if dice.chance(0.7) else dice.neighbours(count)
    calls = Calls.of(dice, start, dice.stranger(), hosts, dice.port(login.ports, 0.05))
    talk, rows = logins.log_in(dice, calls, login, 1, dice.log(0.001, 0.1)), each(calls)
    scale = 0.12 if login is logins.FTP else 1
    for _ in range(dice.whole(3, 6)):  # a signature and a channel, or a directory and a mode
        talk += Talk(rows, dice.log(60, 600) * scale, dice.log(100, 600) * scale, 0, 0.003)
    output = dice.around(dice.log(40, 3000) * scale, dice.pick((0, 0.1, 0.8)), count)
    talk += Talk(rows, dice.log(50, 300) * scale, output, 0, dice.around(job, 0.3, count))
    return tcp.converse(dice, calls, talk + Talk(rows, 96 * scale, dice.pick((0, 14))))


def fetching_files(dice: Dice) -> Table:
    """Crawlers, mail clients and terminal scripts: much the same short session every time.

    The server lets them in at once. Whatever time passes is the script's own.
    """
    login = dice.pick((logins.FTP, logins.FTP, logins.TELNET, logins.MAIL, logins.SSH))
    count, typed = dice.count(10, 150), dice.chance(0.4)
    commands, pause = dice.count(2, 12), dice.log(0.2, 2) * typed
    period = commands * pause + dice.log(1 if typed else 10, 900)
    start = np.cumsum(dice.around(period, dice.pick((0.001, 0.05, 0.2, 1)), count))
    calls = Calls.of(dice, start, dice.someone(), dice.host, dice.port(login.ports, 0.05))
    rows, spread = each(calls, commands), dice.pick((0, 0.05, 0.3))
    request, reply = (np.tile(dice.logs(4, most, commands), count) for most in (40, 150))
    work = Talk(rows, dice.around(request, spread, len(rows)), reply, pause, dice.log(1e-4, 0.02))
    return tcp.converse(
        dice, calls, logins.log_in(dice, calls, login, 1, dice.log(1e-3, 0.1)) + work
    )


def long_session(dice: Dice) -> Table:
    """One login, and then commands for a long while: typed, scripted, or a mailbox being read."""
    login = dice.pick((logins.FTP, logins.FTP, logins.TELNET, logins.MAIL, logins.SSH))
    start = dice.arrivals(dice.pick((1, 1, 1, dice.count(2, 10))), dice.log(0.05, 100))
    calls = Calls.of(dice, start, dice.someone(), dice.host, dice.port(login.ports, 0.05))
    rows = each(calls, dice.count(30, 600) // len(calls) + 3)
    count, spread = len(rows), dice.pick((0.02, 0.3, 0.6))
    slow_command = dice.chances(dice.pick((0, 0, 0.03, 0.15)), count) * dice.logs(0.3, 20, count)
    work = Talk(
        rows,
        dice.around(dice.log(1, 60), spread, count),
        dice.around(dice.log(8, 600), 2 * spread, count),
        dice.around(dice.log(0.05, 20), dice.pick((0.01, 0.3, 1.2)), count),
        dice.around(dice.log(1e-4, 0.1), 0.5, count) + slow_command,
    )
    talk = logins.log_in(dice, calls, login, 1, dice.log(1e-3, 0.5)) + work
    return tcp.converse(dice, calls, talk)


def data_channels(dice: Dice) -> Table:
    """FTP and RPC open a new port for each transfer, and every one answers."""
    count = dice.count(10, 500)
    ports = dice.ephemeral(count)
    start = dice.arrivals(count, dice.log(0.05, 100))
    calls = Calls.of(dice, start, dice.host, dice.someone(), ports, dice.pick((None, None, 20)))
    size = dice.around(dice.log(60, 8000), dice.between(0.1, 1.3), count)
    talk = Talk(each(calls), size, 0) if dice.chance(0.4) else Talk(each(calls), 0, size)
    transfers = tcp.converse(dice, calls, talk)
    if dice.chance(0.4):
        return transfers
    control = Calls.of(dice, np.zeros(1), dice.host, calls.server[0], 21)
    orders = Talk(each(control, count), dice.logs(6, 40, count), 60, np.diff(start, prepend=0))
    return together(transfers, tcp.converse(dice, control, orders))


def mail_server(dice: Dice) -> Table:
    count = dice.count(20, 400)
    peers = dice.among(dice.strangers(count), count, 2)
    ends: tuple[Values, Values] = (dice.host, peers) if dice.chance(0.5) else (peers, dice.host)
    calls = Calls.of(dice, dice.arrivals(count, dice.log(0.02, 30)), *ends, 25)
    dead = dice.chances(dice.between(0, 0.25), count)
    talk = logins.log_in(dice, calls[~dead], logins.MAIL, 1, dice.log(0.005, 0.5))
    talk += Talk(each(calls[~dead]), dice.logs(600, 60_000, (~dead).sum()), 40, 0, 0.1)
    return together(tcp.converse(dice, calls[~dead], talk), tcp.fail(dice, calls[dead], False))


def dead_server(dice: Dice) -> Table:
    """Clients keep trying servers that are down, or that a firewall hides."""
    count = dice.count(8, 600)
    clients = dice.neighbours(dice.pick((1, 1, 1, dice.count(2, 60))))
    servers = dice.strangers(dice.pick((1, 1, 2, dice.count(3, 45))))
    rate = min(dice.log(0.01, 4) * len(clients), 12)
    port = dice.port((80, 443, 443, 22, 445, 3306, 5432, 53, 123, 389), 0.3)
    ends = dice.among(clients, count), dice.among(servers, count)
    calls = Calls.of(dice, dice.arrivals(count, rate), *ends, port)
    refused = dice.chance(0.5)
    if port in (53, 123) or dice.chance(0.1):
        sizes = dice.around(45, dice.pick((0, 0.2)), count)
        errors = datagrams.unreachable(dice, calls[np.full(count, refused)])
        return together(datagrams.send(calls, sizes), errors)
    return tcp.fail(dice, calls, refused)
