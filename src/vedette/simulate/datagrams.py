"""UDP, ICMP and ARP on the wire."""

import numpy as np

from vedette.records import packets as p
from vedette.records.packets import Table
from vedette.simulate.dice import Array, Dice, Values
from vedette.simulate.wire import Calls, Talk, emit, round_trips, schedule, spread, together

ECHO = 8
_FRAGMENT = 1472


def exchange(
    dice: Dice, calls: Calls, talk: Talk, *, fragments: bool = False, protocol: int = p.UDP
) -> Table:
    """A talk in datagrams. Long messages are several datagrams, or one in fragments."""
    segment = _FRAGMENT if fragments else dice.pick((1200, 1350, _FRAGMENT))
    flight = schedule(dice, calls, talk, calls.start, segment)
    later = (flight.position > 0) & fragments
    marks = (later | (~flight.is_last & fragments)) * p.FRAGMENT | later * p.LATER_FRAGMENT
    columns = {"payload": flight.size, "marks": marks, "header": ~later * 8 * (protocol == p.UDP)}
    return emit(calls[flight.call], protocol, flight.time, flight.from_client, **columns)


def send(calls: Calls, size: Values, **columns: Values) -> Table:
    """One datagram for each row; rows with the same ends make a stream."""
    return emit(calls, p.UDP, calls.start, True, payload=size, **columns)


def _answer_time(dice: Dice, calls: Calls) -> Array:
    return calls.start + round_trips(dice, calls) * dice.vantage + 3e-5


def unreachable(dice: Dice, calls: Calls) -> Table:
    """The servers' ICMP errors for datagrams to closed ports."""
    quoted = {"seq": calls.client_port << 16 | calls.server_port, "ack": p.UDP, "marks": p.QUOTES}
    columns = {"src_port": 3, "dst_port": 3, "payload": 28, **quoted}
    return emit(calls, p.ICMP, _answer_time(dice, calls), False, **columns)


def ping(dice: Dice, calls: Calls, size: Values, answered: Values, kind: int = ECHO) -> Table:
    """ICMP of one type, with the client port as its identifier, and the replies to echoes."""
    size, heard = spread(size, len(calls)), spread(answered, len(calls)).astype(bool)
    identifier = calls.client_port * (kind in (0, ECHO))
    out: dict[str, Values] = {"src_port": kind, "dst_port": 0, "seq": identifier, "payload": size}
    requests = emit(calls, p.ICMP, calls.start, True, **out)
    calls = calls[heard & (kind == ECHO)]
    back: dict[str, Values] = {"src_port": 0, "dst_port": 0, "seq": calls.client_port}
    back["payload"] = size[heard & (kind == ECHO)]
    return together(requests, emit(calls, p.ICMP, _answer_time(dice, calls), False, **back))


def who_has(calls: Calls, answered: Values) -> Table:
    """ARP requests and their replies."""
    blank = {"dst_port": 0, "ttl": 0}
    requests = emit(calls, p.ARP, calls.start, True, src_port=1, marks=p.GROUP, **blank)
    calls = calls[spread(answered, len(calls)).astype(bool)]
    return together(requests, emit(calls, p.ARP, calls.start + 3e-4, False, src_port=2, **blank))


def in_fragments(packets: Table, pieces: int, *, headless: bool) -> Table:
    """Each packet as that many full fragments; `headless` ones never had a first piece."""
    packets = np.repeat(packets, pieces)
    later = (np.arange(len(packets)) % pieces > 0) | headless
    packets["marks"] |= (p.FRAGMENT | later * p.LATER_FRAGMENT).astype(np.uint8)
    packets["length"] -= packets["header"] * later
    packets["header"][later] = packets["seq"][later] = 0
    if headless:
        packets["src_port"] = packets["dst_port"] = 0
    return packets
