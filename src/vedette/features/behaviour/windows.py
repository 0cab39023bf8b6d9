"""How connections join windows and credit them, and when a window is worth judging."""

import math

import numpy as np

from vedette.features.behaviour import index, rings
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.tables import CLIENT, SERVER, Tables
from vedette.kernels import clear, inlined, mix, prefetch, step
from vedette.records.packets import SECOND, Row

MIN_CONNECTIONS = 6  # in a conversation
MIN_BURSTS = 8
MIN_FAN = 8
_MIN_QUICK_PACKETS = 50
_PACKET_SURGE = 200
_LONGEST_WAIT = 20 * SECOND
_STANDOUT_BYTES, _STANDOUT_TIME = 8192, 30 * SECOND
_SCRAMBLE = np.uint64(0x9E37_79B9_7F4A_7C15)


@inlined
def prefetch_slots(tables: Tables, ends: Row, port: int) -> None:
    for kind in range(t.KINDS):
        key = index.window_key(kind, ends, port, ends.protocol)
        index.prefetch_slot(tables.window_index, index.window_digest(tables.keys, key))


@step
def join(tables: Tables, row: int, weight: float) -> None:
    """Add a new connection, which stands for `weight` like it, to its window of every kind."""
    meter, connection = tables.meter[0], tables.connections[row]
    for kind in range(t.KINDS):
        key = index.window_key(kind, connection, connection.dst_port, connection.protocol)
        digest = index.window_digest(tables.keys, key)
        prefetch(tables.windows, max(index.likely_row(tables.window_index, digest), 0))
    connection.conversation = _obtain(tables, connection, t.CONVERSATION)
    lineage = tables.windows[connection.conversation].lineage
    if tables.windows[connection.conversation].connections == 0:
        connection.state |= t.NOVEL
        for kind in range(t.KINDS):
            lineage[kind] = _obtain(tables, connection, kind)
        for kind in range(t.TARGET):
            tables.windows[lineage[kind]].fan += 1
        tables.windows[lineage[t.TARGET]].fan += tables.windows[lineage[t.PAIR]].connections == 0
        tables.windows[lineage[t.SUBNET]].fan += tables.windows[lineage[t.TARGET]].connections == 0
    for kind in range(t.KINDS):
        window = tables.windows[lineage[kind]]
        count_connection(window, meter.now)
        # Admit about SAMPLE connections in each span; by count, so that reruns agree.
        long_span = kind == t.CONVERSATION or kind == t.SERVICE
        recent = window.slow_connections / 2 if long_span else window.quick_connections
        chance = np.uint32(mix(np.uint64(window.connections) * _SCRAMBLE, _SCRAMBLE)) / 2.0**32
        if chance * recent < t.SAMPLE * weight:
            rings.append(tables, window, t.SAMPLED, row)


@inlined
def _obtain(tables: Tables, connection: Row, kind: int) -> int:
    """The connection's window of one kind: a new one if there is none, or it has lapsed."""
    meter = tables.meter[0]
    key = index.window_key(kind, connection, connection.dst_port, connection.protocol)
    slot, digest = index.find_window(tables, key)
    row = index.row_in(tables.window_index, slot)
    if row >= 0 and 0 <= meter.now - tables.windows[row].last <= t.MEMORY:
        return row
    row = int(meter.windows)
    meter.windows += 1
    index.fill(tables.window_index, slot, digest, row)
    clear(tables.windows, row)
    prefetch(tables.windows, row + 2 * t.KINDS)
    window = tables.windows[row]
    window.src_hi, window.src_lo, window.dst_hi, window.dst_lo = key[0], key[1], key[2], key[3]
    window.port, window.protocol, window.kind = key[4], key[5], key[6]
    window.first = window.last = meter.now
    window.second = meter.now // SECOND
    return row


@inlined
def _decay(window: Row, now: int) -> None:
    second = np.uint32(now // SECOND)
    if second != window.second:
        elapsed = abs(np.float32(np.int64(second) - np.int64(window.second)))
        quick = math.exp(-elapsed / np.float32(t.QUICK))
        slow = math.exp(-elapsed / np.float32(t.SLOW))
        window.quick_connections *= quick
        window.quick_packets *= quick
        window.quick_bytes *= quick
        window.slow_connections *= slow
        window.slow_packets *= slow
        window.second_packets = window.second_bytes = 0
        window.second = second


@inlined
def count_connection(window: Row, now: int) -> None:
    _decay(window, now)
    window.last = now
    window.connections += 1
    window.fresh_connections += 1
    window.quick_connections += 1
    window.slow_connections += 1


@inlined
def count_packets(window: Row, packets: int, size: np.float32, now: int) -> None:
    _decay(window, now)
    window.packets += packets
    window.bytes += size
    window.fresh_packets += packets
    window.quick_packets += packets
    window.slow_packets += packets
    window.quick_bytes += size
    window.second_packets += packets
    window.second_bytes += size


@inlined
def credit(tables: Tables, row: int) -> None:
    """Pass what a connection did in this second on to its windows."""
    connection = tables.connections[row]
    conversation = tables.windows[connection.conversation]
    answered = connection.state & (t.ANSWERED | t.ANSWER_CREDITED) == t.ANSWERED
    first_answer = answered and conversation.answers == 0
    grew = not connection.state & t.STANDS_OUT and (
        connection.payload[CLIENT] + connection.payload[SERVER] > _STANDOUT_BYTES
        or connection.last - connection.start > _STANDOUT_TIME
    )
    for kind in range(t.KINDS):
        number = conversation.lineage[kind]
        window = tables.windows[number]
        count_packets(window, connection.new_packets, connection.new_bytes, connection.last)
        window.last = max(window.last, connection.last)
        window.answers += answered
        window.bursts = max(window.bursts, connection.bursts)
        stands_out = (first_answer and t.PAIR <= kind <= t.SOURCE) or (
            grew and (kind == t.CONVERSATION or kind == t.SWEEP)
        )
        if stands_out:
            rings.append(tables, window, t.STANDOUTS, row)
        schedule(tables, number, stands_out)
    connection.state |= (t.ANSWER_CREDITED if answered else 0) | (t.STANDS_OUT if grew else 0)
    connection.state &= ~t.TOUCHED
    connection.new_packets = 0
    connection.new_bytes = 0


@inlined
def _has_evidence(window: Row) -> bool:
    kind, busy = window.kind, window.quick_packets >= _MIN_QUICK_PACKETS
    if kind == t.CONVERSATION:
        return bool(window.connections >= MIN_CONNECTIONS or window.bursts >= MIN_BURSTS or busy)
    if kind == t.SERVICE:
        return bool(window.fan >= 4 and window.connections >= 24)
    if kind == t.SOURCE:
        return bool(window.fan >= 3 * MIN_FAN and window.answers * 4 < window.connections * 3)
    if kind == t.TARGET:
        return bool(window.connections >= 24 and (window.quick_connections >= 8 or busy))
    if kind == t.SUBNET:
        return bool(window.fan >= MIN_FAN and window.fresh_connections >= 32 and busy)
    return bool(window.fan >= MIN_FAN)


@inlined
def schedule(tables: Tables, number: int, news: bool) -> None:
    """Judge a window at this tick if it has grown by a good part, and later if it just changed."""
    meter, window = tables.meter[0], tables.windows[number]
    if window.due == meter.tick or not _has_evidence(window):
        return
    by_source = t.PAIR <= window.kind <= t.SOURCE
    if by_source and not (news or window.fresh_connections):
        return
    grown = window.fresh_connections * 3 >= min(window.connections, 2 * t.SAMPLE)
    surged = not by_source and window.fresh_packets >= _PACKET_SURGE
    due = meter.tick
    if window.time and not grown and not surged:
        wait = min((window.time - window.first) // 2, _LONGEST_WAIT)
        due = max(due, window.time + (wait // SECOND + 2) * SECOND)
    if window.due == 0 or due < window.due:
        window.due = due
        entry = tables.pending[meter.pending]
        entry.due, entry.window = due, number
        meter.pending += 1
