"""TCP on the wire: whole conversations, attempts that fail, and forged probes."""

from dataclasses import replace

import numpy as np

from vedette.records import packets as p
from vedette.records.packets import Table
from vedette.simulate.dice import Array, Dice, Values
from vedette.simulate.wire import (
    Calls,
    Talk,
    each,
    emit,
    round_trips,
    running_total,
    schedule,
    spread,
    together,
)

STAYS_OPEN, CLIENT_CLOSES, SERVER_CLOSES, CLIENT_RESETS, SERVER_RESETS = range(5)
ANY_CLOSE = (CLIENT_CLOSES, CLIENT_CLOSES, SERVER_CLOSES, SERVER_CLOSES, CLIENT_RESETS)
SILENT, RESETS, ACCEPTS = range(3)

_SYN_HEADERS = (40, 40, 32, 32, 44, 28)  # Linux, Windows, macOS, older stacks
_REPEATED_AFTER = np.array([1, 3, 7]) * p.SECOND


def _sequence_numbers(dice: Dice, count: int) -> Array:
    return dice.rng.integers(0, 1 << 32, count)


def converse(
    dice: Dice,
    calls: Calls,
    talk: Talk,
    close: Values | None = None,
    linger: Values = 0.0,
    stall: float = 0.0,
    window: float | None = None,
    late: float = 0.0,
) -> Table:
    """Handshake, talk, linger and close.

    `stall` is the share of client ACKs with no window, and `late` the share of connections that
    the server accepts only when their SYN is repeated.
    """
    count = len(calls)
    how = spread(dice.pick(ANY_CLOSE) if close is None else close, count)
    talk = _as_spoken(dice, talk, how)
    repeats = dice.chances(late, count) * dice.rng.integers(1, 5, count)
    attempt = each(calls, repeats)
    attempted = calls.start[attempt] + 2 ** running_total(attempt * 0 + 1, attempt) / 2 - 1
    calls = replace(calls, start=calls.start + 2**repeats - 1)
    trip = round_trips(dice, calls)
    there, back = trip * dice.vantage + 2e-5, trip * (1 - dice.vantage) + 2e-5
    first = np.stack([_sequence_numbers(dice, count), _sequence_numbers(dice, count)])
    header, syn_header = dice.pick((20, 32)), dice.pick(_SYN_HEADERS)
    window = window or dice.pick((229, 256, 502, 513, 2058, 8192, 16384, 64240, 65535))

    def send(rows: Array, time: Array, client: Values, flags: Values, sent: Array) -> Table:
        """`sent` has the bytes so far from the client and from the server."""
        numbers = (first[:, rows] + sent) & 0xFFFF_FFFF
        seq, ack = np.where(client, numbers, numbers[::-1])
        size = np.where(np.asarray(flags) & p.SYN, syn_header, header)
        columns = {"flags": flags, "seq": seq, "ack": ack, "header": size, "window": window}
        return emit(calls[rows], p.TCP, time, client, **columns)

    everyone = np.arange(count)
    ready = calls.start + there + back
    opening = (
        send(attempt, attempted, True, p.SYN, np.array([[0], [0]])),
        send(everyone, calls.start, True, p.SYN, np.array([[0], [0]])),
        send(everyone, calls.start + there, False, p.SYN | p.ACK, np.array([[1], [0]])),
        send(everyone, ready, True, p.ACK, np.array([[1], [1]])),
    )

    flight = schedule(dice, calls, talk, ready, dice.segment)
    sizes = np.stack([flight.size * flight.from_client, flight.size * ~flight.from_client])
    sent = 1 + np.stack([running_total(side, flight.call) for side in sizes])
    flags = p.ACK | p.PSH * flight.is_last
    data = send(flight.call, flight.time, flight.from_client, flags, sent - sizes)
    data["payload"] = flight.size
    data["length"] += data["payload"]

    # An answer that follows at once carries the acknowledgement itself, on some stacks.
    next_gap = np.abs(np.roll(flight.time, -1) - flight.time)
    carried = (next_gap < 0.04 + trip[flight.call]) & dice.chance(0.5)
    acked = np.where(flight.is_last, ~carried, flight.position % dice.pick((1, 2, 2, 8)) == 0)
    rows, to_server = flight.call[acked], flight.from_client[acked]
    delay = np.where(to_server, there[rows], back[rows]) * 0.99
    acks = send(rows, flight.time[acked] + delay, ~to_server, p.ACK, sent[:, acked])
    acks["window"][~to_server & dice.chances(stall, len(acks))] = 0

    total = np.ones((2, count), np.int64)
    total[:, flight.call] = sent
    when = flight.end + linger + trip
    client = (how == CLIENT_CLOSES) | (how == CLIENT_RESETS)
    ends, fins = everyone[how != STAYS_OPEN], everyone[(how > STAYS_OPEN) & (how < CLIENT_RESETS)]
    last_word = p.ACK | np.where(how[ends] < CLIENT_RESETS, p.FIN, p.RST)
    after_fin = (total + np.stack([client, ~client]))[:, fins]
    closing = (
        send(ends, when[ends], client[ends], last_word, total[:, ends]),
        send(fins, (when + trip / 2)[fins], ~client[fins], p.FIN | p.ACK, after_fin),
        send(fins, (when + trip + 1e-5)[fins], client[fins], p.ACK, total[:, fins] + 1),
    )
    return together(*opening, data, acks, *closing)


def _as_spoken(dice: Dice, talk: Talk, close: Array) -> Talk:
    """Real programs split their writes, say goodbye, and sometimes break off."""
    if len(close) > 3 and dice.chance(0.3):
        place = running_total(talk.call * 0 + 1, talk.call)
        length = np.bincount(talk.call, minlength=len(close))
        broken = dice.chances(dice.log(0.02, 0.35), len(close))
        talk = talk[place <= (length * np.where(broken, dice.rng.random(len(close)), 1))[talk.call]]
    if dice.chance(0.25):
        talk = talk.in_halves(dice.between(0.05, 0.8))
    if dice.chance(0.2):
        leaving = np.intersect1d(talk.call, np.flatnonzero(close != STAYS_OPEN))
        talk += Talk(leaving, dice.pick((6, 24, 31, 52)), dice.pick((0, 0, 24)), 0.001)
    return talk


def fail(dice: Dice, calls: Calls, refused: Values, retries: int | None = None) -> Table:
    """A real stack's attempts that are refused, or go unanswered and are repeated."""
    refused = spread(refused, len(calls)).astype(bool)
    retries = dice.pick((1, 2, 2, 4, 6)) if retries is None else retries
    seq, header = _sequence_numbers(dice, len(calls)), dice.pick(_SYN_HEADERS)
    answer = np.where(refused, RESETS, SILENT)
    sent = [probe(dice, calls, p.SYN, answer, seq=seq, header=header)]
    again = np.flatnonzero(~refused | dice.chance(0.25))  # Windows also repeats after a refusal
    unit = dice.pick((1, 1, 3))
    for attempt in range(1, retries + 1):
        later = calls[again]
        wait = np.where(refused[again], 0.5 * attempt, unit * (2**attempt - 1))
        later.start[:] += wait
        sent.append(probe(dice, later, p.SYN, answer[again], seq=seq[again], header=header))
    return together(*sent)


def probe(
    dice: Dice, calls: Calls, flags: Values, answer: Values, resets: Values = 0, **columns: Values
) -> Table:
    """Lone packets, and the server's answer to each.

    With `resets`, a SYN-ACK is torn down. Otherwise a server without SYN cookies repeats it.
    """
    count = len(calls)
    seq = spread(columns.pop("seq", _sequence_numbers(dice, count)), count)
    columns.setdefault("window", dice.pick((512, 1024, 8192, 29200, 64240)))
    probes = emit(calls, p.TCP, calls.start, True, flags=flags, seq=seq, **columns)
    answer, trip = spread(answer, count), round_trips(dice, calls)
    heard, accepted = answer != SILENT, answer == ACCEPTS
    following = (seq + 1) & 0xFFFF_FFFF
    answers = emit(
        calls[heard],
        p.TCP,
        (calls.start + trip * dice.vantage + 2e-5)[heard],
        False,
        flags=np.where(accepted, p.SYN, p.RST)[heard] | p.ACK,
        seq=(_sequence_numbers(dice, count) * accepted)[heard],
        ack=following[heard],
    )
    torn = accepted & spread(resets, count).astype(bool)
    when = (calls.start + trip + 5e-5)[torn]
    teardown = emit(calls[torn], p.TCP, when, True, flags=p.RST, seq=following[torn])
    pending = answers[(accepted & ~torn)[heard]][: dice.pick((0, 256, 2000))]
    repeats = np.repeat(pending, len(_REPEATED_AFTER))
    repeats["time"] += np.tile(_REPEATED_AFTER, len(pending))
    return together(probes, answers, teardown, repeats)
