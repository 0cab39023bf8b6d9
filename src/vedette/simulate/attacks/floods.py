"""Network floods and reflection."""

from collections.abc import Callable

import numpy as np

from vedette.records import packets as p
from vedette.records.packets import Table
from vedette.records.taxonomy import REFLECTOR_PORTS
from vedette.simulate import datagrams, tcp
from vedette.simulate.dice import WEB_PORTS, Array, Dice, Values
from vedette.simulate.wire import FROM_CLIENT, Calls, Talk, each, emit, together

_OTHER_REFLECTORS = (111, 137, 389, 500, 520, 1434, 3283, 3702, 4500, 5353, 5683, 10001, 27015)
_IN_VIEW = (*REFLECTOR_PORTS.values(), *_OTHER_REFLECTORS)
_REPLY_SIZES = {
    "dns": (400, 4000),
    "ntp": (200, 482),
    "ssdp": (230, 420),
    "snmp": (100, 3000),
    "memcached": (1000, 1400),
    "chargen": (300, 4000),
    "tftp": (20, 516),
    "other": (40, 3000),
}


def _times(dice: Dice, slowest: float = 25) -> Array:
    rate = dice.defining(slowest, 250_000)
    return dice.arrivals(int(np.clip(rate * dice.log(1, 120), 400, dice.log(1500, 20_000))), rate)


def _targets(dice: Dice, count: int) -> Values:
    carpet = count > 3000 and dice.chance(0.15)
    return dice.among(dice.neighbours(dice.count(30, 250)), count) if carpet else dice.host


def _aim(dice: Dice, ports: tuple[int, ...], one_flow_rate: float) -> tuple[Calls, bool]:
    """Packets from forged sources, a botnet or one host. Also says if the sources are real."""
    style = dice.pick(("forged", "forged", "botnet", "host", "host"))
    fixed_port = dice.chance(0.55 if style == "host" else 0.35)  # a script keeps one socket
    time = _times(dice, one_flow_rate if fixed_port and style != "forged" else 25)
    count = len(time)
    sources: Values = dice.strangers(count)
    if style == "botnet":
        crowd = dice.strangers if dice.chance(0.7) else dice.neighbours
        sources = dice.among(crowd(dice.count(2, 1000)), count)
    elif style == "host":
        sources = dice.someone()
    elif dice.chance(0.2):
        sources = dice.stranger() + dice.rng.integers(0, dice.count(200, 60_000), count)
    source_port: Values = dice.pick((dice.ephemeral(count), dice.rng.integers(1, 65536, count)))
    if fixed_port:
        thread = dice.rng.integers(0, dice.pick((1, 1, 10)), count)
        source_port = 1024 + (sources * dice.pick((0, 1)) + dice.whole(0, 60_000) + thread) % 60_000
    port: Values = dice.port(ports, 0.3)
    if dice.chance(0.2) and (style != "host" or 53 in ports):
        port = dice.rng.integers(1, 65536, count)
    return Calls.of(
        dice, time, sources, _targets(dice, count), port, source_port
    ), style != "forged"


def _forge(dice: Dice, packets: Table) -> Table:
    """Forged packets come from one place, so they share a TTL, unless the tool draws one."""
    sent = packets["marks"] & FROM_CLIENT > 0
    if dice.chance(0.75):
        packets["ttl"][sent] = dice.pick((64, 250, dice.rng.integers(32, 255, sent.sum())))
    return packets


def _responding(dice: Dice, count: int) -> Array:
    """Which packets the victim gets round to answering."""
    share = dice.pick((0, 1, 1, dice.between(0.05, 0.9)))
    return dice.chances(share, count) | (np.arange(count) < dice.pick((0, 0, 128, 512)))


def syn_flood(dice: Dice) -> Table:
    calls, real = _aim(dice, (*WEB_PORTS, 22, 21, 25, 445, 3389, 25565), 25)
    if real and dice.chance(0.2):
        return tcp.fail(dice, calls, dice.chance(0.7), dice.pick((0, 1, 2)))
    answer = _responding(dice, len(calls)) * dice.pick((tcp.ACCEPTS, tcp.ACCEPTS, tcp.RESETS))
    tool: dict[str, Values] = {
        "header": dice.pick((20, 20, 20, 24, 32, 40)),
        "payload": dice.pick((0, 0, 0, 0, 120, dice.count(1, 1200))),
    }
    if dice.chance(0.25):
        tool["seq"] = 0
    flags = p.SYN | dice.pick((0, 0, 0, p.ECE | p.CWR, p.URG))
    resets = dice.chances(dice.pick((1, 1, 0) if real else (0, 0, 0.1, 1)), len(calls))
    return _forge(dice, tcp.probe(dice, calls, flags, answer, resets, **tool))


def ack_flood(dice: Dice) -> Table:
    """Out-of-state segments of every sort count as ACK floods."""
    calls, _ = _aim(dice, (*WEB_PORTS, 22, 25565), 1000)
    odd = (p.RST, p.FIN, p.FIN | p.ACK, p.RST | p.ACK, p.FIN | p.PSH | p.URG, 0, p.SYN | p.ACK)
    flags = dice.pick(odd) if dice.chance(0.4) else dice.pick((p.ACK, p.ACK | p.PSH))
    answer = _responding(dice, len(calls)) * tcp.RESETS * (not flags & p.RST)
    size = dice.pick((0, 0, dice.count(1, 1400)))
    return _forge(dice, tcp.probe(dice, calls, flags, answer, payload=size))


def _junk(dice: Dice, count: int) -> Values:
    size = dice.pick((0, 1024, 1024, 512, 1400, 1472, dice.count(1, 64), dice.count(1, 1472)))
    return dice.rng.integers(size // 4, size + 2, count) if dice.chance(0.25) else size


def udp_flood(dice: Dice) -> Table:
    calls, _ = _aim(dice, (0, 80, 80, 80, 53, 53, 443, 123, 8080, 5060, 27015), 300)
    if (calls.server_port == 53).all() and dice.chance(0.3):  # one question, which gets its answer
        calls = calls[np.arange(min(len(calls), 5000))]
        calls.start[:] = dice.arrivals(len(calls), dice.defining(300, 50_000))
        question = dice.whole(25, 70)
        answers = _responding(dice, len(calls)) * question * dice.between(1, 2.2)
        return datagrams.exchange(dice, calls, Talk(each(calls), question, answers))
    if dice.chance(0.08):
        return _forge(dice, _of_rare(dice, calls, _junk(dice, len(calls))))
    limited = np.diff(calls.start // dice.pick((1, 0.001)), prepend=-1) > 0
    refused = dice.pick((limited, limited, _responding(dice, len(calls)), limited & False))
    flood = datagrams.send(calls, _junk(dice, len(calls)))
    return _forge(dice, together(flood, datagrams.unreachable(dice, calls[refused])))


def _of_rare(dice: Dice, calls: Calls, size: Values) -> Table:
    """Datagrams of any protocol at all, to get past filters on UDP."""
    calls.client_port[:] = calls.server_port[:] = 0
    one = len(np.unique(calls.client)) > 20 and dice.chance(0.4)  # or it is just like a tunnel
    numbers = 50 if one else dice.rng.integers(143, 253, len(calls))
    return emit(calls, 0, calls.start, True, protocol=numbers, payload=size)


def icmp_flood(dice: Dice) -> Table:
    calls, _ = _aim(dice, (0,), 80)
    kind = dice.pick((8, 8, 8, 8, 8, 0, 3, 11))
    size = dice.pick((56, 0, _junk(dice, len(calls))))
    flood = datagrams.ping(dice, calls, size, _responding(dice, len(calls)), kind)
    flood["marks"] |= p.GROUP * (kind == 8 and dice.chance(0.05))  # to a broadcast address: smurf
    return _forge(dice, flood)


def fragment_flood(dice: Dice) -> Table:
    calls, _ = _aim(dice, (80, 53, 443), 500)
    pieces = dice.count(2, 44)
    calls = calls[np.arange(max(len(calls) // pieces, 150))]
    size = dice.pick((1472, 1472, 8 * dice.count(1, 180)))
    if dice.chance(0.35):
        whole = datagrams.ping(dice, calls, size, False)
    else:
        whole = datagrams.send(calls, size) if dice.chance(0.85) else _of_rare(dice, calls, size)
    return _forge(dice, datagrams.in_fragments(whole, pieces, headless=dice.chance(0.3)))


def _with_requests(dice: Dice, replies: Calls, size: float) -> Table:
    """Reflection seen beside the reflectors or the attacker, so with the forged requests."""
    calls = replies.turned()
    if dice.chance(0.6):
        calls.server[:] = calls.server[0]
    sizes = dice.around(size, dice.pick((0, 0, 0.02)), len(calls))
    served = dice.chances(dice.pick((1, 1, 0.6)), len(calls))
    talk = Talk(each(calls), dice.log(8, min(size / 6, 110)), sizes * served, 0, 3e-4)
    return datagrams.exchange(dice, calls, talk, fragments=True)


def reflection(service: str) -> Callable[[Dice], Table]:
    def scenario(dice: Dice) -> Table:
        size = dice.log(*_REPLY_SIZES[service])
        pieces = int(size // 1472) + 1
        burst = dice.count(1, 60) if service in ("ntp", "memcached", "ssdp", "tftp") else 1
        time = _times(dice, 20)
        count = len(time)
        requests = max(count // burst, 40)
        reflectors = dice.strangers(
            dice.count(1, 20) if dice.chance(0.25) else dice.count(20, 9000)
        )
        source = dice.among(reflectors, requests, dice.pick((0, 1, 3)))
        source_port = REFLECTOR_PORTS.get(service) or dice.port(_OTHER_REFLECTORS, 0.3)
        port: Values = dice.port((80, 443, 4444), 0.5)
        if dice.chance(0.5):
            port = dice.rng.integers(1, 65536, requests)
        calls = Calls.of(
            dice, np.zeros(requests), source, _targets(dice, requests), port, source_port
        )
        calls = calls[np.arange(count) * requests // count]
        calls.start[:] = time
        if dice.chance(0.2) and source_port in _IN_VIEW and size > 280:
            return _with_requests(dice, calls[np.arange(min(count, 6000) // pieces)], size)
        if service == "other" and dice.chance(0.3):
            calls.client_port[:] = dice.pick((80, 443, dice.rng.choice((80, 443, 22, 25), count)))
            answer = _responding(dice, count) * tcp.RESETS
            return tcp.probe(dice, calls, p.SYN | p.ACK, answer, header=dice.pick((24, 40)))
        sizes = dice.around(size / pieces, dice.pick((0, 0.05, 0.4, 0.8)), count).clip(8, 1472)
        if service == "other" and dice.chance(0.3):  # several kinds of reflector at once
            kinds = np.array([dice.pick(_OTHER_REFLECTORS) for _ in range(dice.whole(2, 4))])
            calls.client_port[:] = kinds[calls.client % len(kinds)]
            sizes = (sizes * dice.logs(0.2, 3, len(kinds))[calls.client % len(kinds)]).clip(8, 1472)
        if pieces == 1:
            refused = dice.chances(dice.pick((0, 0, 0.02, 1)), count)
            flood = datagrams.send(calls, sizes)
            return together(flood, datagrams.unreachable(dice, calls[refused]))
        whole = datagrams.send(calls[np.arange(0, count, pieces)], 1472)
        return datagrams.in_fragments(whole, pieces, headless=False)

    return scenario
