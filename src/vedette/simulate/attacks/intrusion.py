"""Password guessing, and an infected host calling home."""

import numpy as np

from vedette.records.packets import Table
from vedette.simulate import datagrams, logins, tcp
from vedette.simulate.dice import WEB_PORTS, Array, Dice, Values
from vedette.simulate.wire import Calls, Talk, each, greeting, together


def _guess(dice: Dice, attackers: Values, targets: Values, count: int) -> Table:
    login = dice.pick(logins.LOGINS)
    attempts = dice.pick((1, dice.whole(1, login.most_attempts), login.most_attempts))
    slow_verdict = login in (logins.SSH, logins.FTP, logins.TELNET, logins.MAIL)
    delay = dice.log(0.7, 4) if slow_verdict and dice.chance(0.7) else dice.log(0.003, 0.7)
    workers = dice.pick((1, 1, 4, 4, 16, 16, dice.count(2, 64)))
    turn = attempts * delay + 8 * dice.round_trip + dice.defining(0.02, 3)
    if workers == 1 and dice.chance(0.4):
        turn += dice.defining(3, 900)
    waves = np.cumsum(dice.around(turn, dice.pick((0.03, 0.15, 0.6)), count))
    start = np.sort(waves[np.arange(count) // workers] + dice.rng.random(count) * turn * 0.1)
    calls = Calls.of(dice, start, attackers, targets, dice.port(login.ports))
    turned_away = dice.chances(dice.pick((0, 0, 0, 0.1, 0.35)), count)
    served, unserved = calls[~turned_away], calls[turned_away]
    talk = logins.log_in(dice, served, login, attempts, delay)
    if dice.chance(0.25):
        lucky = np.full(dice.count(10, 60), len(served) - 1)
        talk += Talk(lucky, 60, dice.logs(50, 9000, len(lucky)), dice.logs(0.2, 9, len(lucky)))
    hung_up = Talk(each(unserved), dice.pick((0, 22, 47)), dice.pick((0, 22)))
    linger = dice.around(dice.pick((0, 0, 0, dice.log(0.05, 30))), dice.pick((0, 1)), len(served))
    return together(
        tcp.converse(dice, served, talk, linger=linger),
        tcp.converse(dice, unserved, hung_up, tcp.SERVER_RESETS),
    )


def _without_hanging_up(dice: Dice) -> Table:
    """Some servers allow any number of attempts, so a few connections carry them all."""
    login = dice.pick((logins.FTP, logins.FTP, logins.TELNET, logins.MAIL))
    start = dice.arrivals(dice.pick((1, 1, 4, dice.count(2, 16))), dice.log(1, 500))
    calls = Calls.of(dice, start, dice.someone(), dice.host, dice.pick(login.ports))
    attempts = int(dice.defining(40, 300) / len(calls)) + 5
    return tcp.converse(dice, calls, logins.log_in(dice, calls, login, attempts, dice.log(0.7, 4)))


def guessing(dice: Dice) -> Table:
    if dice.chance(0.06):
        return _without_hanging_up(dice)
    count = int(dice.defining(16, 1200) if dice.chance(0.3) else dice.defining(16, 300))
    botnet = count > 100 and dice.chance(0.15)
    attackers = dice.among(dice.strangers(count // 3), count) if botnet else dice.someone()
    return _guess(dice, attackers, dice.host, count)


def spraying(dice: Dice) -> Table:
    hosts = (dice.neighbours if dice.chance(0.7) else dice.strangers)(int(dice.defining(20, 200)))
    targets = np.tile(hosts, dice.pick((1, 2, 2, 3)))
    return _guess(dice, dice.stranger() if dice.chance(0.6) else dice.host, targets, len(targets))


def _check_ins(dice: Dice) -> tuple[Array, Array, Array]:
    """Each check-in's sleep, request and reply. Now and then one brings a task or its result."""
    sleep = dice.defining(1.5, 1200)
    count = max(dice.count(25, 200), int(400 / sleep))
    jitter = dice.pick((0.002, 0.1, 0.2, 0.25, 0.35, 0.5))
    sleeps = sleep * dice.rng.uniform(1 - jitter, 1 + jitter, count) + dice.logs(0.005, 0.1, count)
    tasked = dice.chances(dice.pick((0, 0.03, 0.1, 0.2)), count)
    request = dice.around(dice.log(110, 1500), dice.pick((0, 0, 0.005, 0.04)), count)
    reply = dice.around(dice.log(80, 900), dice.pick((0, 0, 0.005, 0.04)), count)
    request += np.roll(tasked, 1) * dice.logs(50, 20_000, count)
    return sleeps, request, reply + tasked * dice.logs(50, 20_000, count)


def beacon_new_connections(dice: Dice) -> Table:
    sleeps, request, reply = _check_ins(dice)
    port = dice.port((*WEB_PORTS, 4444, 8888), 0.2)
    calls = Calls.of(dice, np.cumsum(sleeps), dice.host, dice.someone(), port)
    check_in = Talk(each(calls), request, reply, 0, dice.log(0.001, 0.3))
    return tcp.converse(dice, calls, greeting(dice, calls, port) + check_in)


def beacon_one_connection(dice: Dice) -> Table:
    sleeps, request, reply = _check_ins(dice)
    port = dice.port((*WEB_PORTS, 4444, 8888), 0.2)
    calls = Calls.of(dice, np.zeros(1), dice.host, dice.someone(), port)
    check_ins = Talk(each(calls, len(sleeps)), request, reply, sleeps, dice.log(0.001, 0.3))
    talk = greeting(dice, calls, port) + check_ins
    if port == 443 and dice.chance(0.3):
        return datagrams.exchange(dice, calls, talk)
    return tcp.converse(dice, calls, talk, tcp.STAYS_OPEN)
