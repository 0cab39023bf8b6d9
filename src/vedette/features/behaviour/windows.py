"""How connections join windows and credit them, and when a window is worth judging."""

import math

import numpy as np

from vedette.features.behaviour import index, rings, stand_ins
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.tables import CLIENT, SERVER, Tables
from vedette.kernels import clear, inlined, mix, prefetch, step
from vedette.records.packets import SECOND, TCP, Row

MIN_CONNECTIONS = 6  # in a conversation
MIN_BURSTS = 8
MIN_FAN = 8
_MIN_QUICK_PACKETS = 50
_MIN_STEADY_PACKETS = 100
_PACKET_SURGE = 200
_LONGEST_WAIT = 20 * SECOND
_STANDOUT_BYTES, _STANDOUT_TIME = 8192, 30 * SECOND
_SCRAMBLE = np.uint64(0x9E37_79B9_7F4A_7C15)


@step
def join(tables: Tables, row: int, weight: float, packet: Row, side: int) -> None:
    """Add a new connection, which stands for `weight` like it, to its window of every kind."""
    meter, connection = tables.meter[0], tables.connections[row]
    connection.first_length = packet.length
    plain = side == CLIENT and packet.payload <= _STANDOUT_BYTES
    stand_ins.survey(tables, connection, plain)
    number = _obtain(tables, row, t.CONVERSATION, plain)
    connection.conversation = max(number, 0)
    lineage = (tables.windows[number] if number >= 0 else tables.unkept[0]).lineage
    if _is_empty(tables, number):
        connection.state |= t.NOVEL
        lineage[t.CONVERSATION] = number
        for kind in range(1, t.KINDS):
            lineage[kind] = _obtain(tables, row, kind, number < 0)
        for kind in range(t.KINDS):
            if lineage[kind] >= 0:
                part = lineage[t.PAIR if kind == t.TARGET else t.TARGET]
                tables.windows[lineage[kind]].fan += kind < t.TARGET or _is_empty(tables, part)
    for kind in range(t.KINDS):
        if lineage[kind] < 0:
            continue
        window = tables.windows[lineage[kind]]
        count_connection(window, meter.now)
        # Admit about SAMPLE connections in each span; by count, so that reruns agree.
        long_span = kind == t.CONVERSATION or kind == t.SERVICE
        recent = window.slow_connections / 2 if long_span else window.quick_connections
        chance = np.uint32(mix(np.uint64(window.connections) * _SCRAMBLE, _SCRAMBLE)) / 2.0**32
        if chance * recent < t.SAMPLE * weight:
            rings.append(tables, window, t.SAMPLED, row)


@inlined
def _is_empty(tables: Tables, number: int) -> bool:
    return bool(number < 0 or tables.windows[number].connections == 0)


@inlined
def _obtain(tables: Tables, row: int, kind: int, plain: bool) -> int:
    """The joining connection's window of one kind: a new one if there is none, or it has lapsed.

    A `plain` connection stands in for a window that never was, and gets -1.
    """
    meter, connection = tables.meter[0], tables.connections[row]
    if connection.unfiled >> kind & 1:
        return -1
    key, digest = index.key_of(kind, connection), tables.digests[kind]
    slot = index.find_hashed(tables, key, digest)
    number = index.row_in(tables.window_index, slot)
    if number < 0 and plain:
        stand_ins.file(tables, row, slot, digest)
        connection.stands_in |= 1 << kind
        return -1
    if number >= index.STAND_IN:
        relieve(tables, number - index.STAND_IN, kind)
        number = index.row_in(tables.window_index, slot)
    if number >= 0 and 0 <= meter.now - tables.windows[number].last <= t.MEMORY:
        return number
    return _open(tables, key, slot, digest, meter.now)


@inlined
def _open(tables: Tables, key: index.Key, slot: int, digest: np.uint64, now: int) -> int:
    meter = tables.meter[0]
    number = int(meter.windows)
    meter.windows += 1
    meter.filed += tables.window_index[slot] == 0
    index.fill(tables.window_index, slot, digest, number)
    clear(tables.windows, number)
    prefetch(tables.windows, number + 2 * t.KINDS)
    window = tables.windows[number]
    window.src_hi, window.src_lo, window.dst_hi, window.dst_lo = key[0], key[1], key[2], key[3]
    window.port, window.protocol, window.kind = key[4], key[5], key[6]
    window.first = window.last = now
    window.second = now // SECOND
    return number


@step
def relieve(tables: Tables, row: int, wanted: int) -> None:
    """Give a row to a window that a connection stands in for, just as if it had always had one.

    A conversation needs its whole lineage, so to ask for that kind is to ask for all.
    """
    connection, whole = tables.connections[row], wanted == t.CONVERSATION
    if whole:
        stand_ins.prefetch_slots(tables, connection, connection.dst_port)
    else:
        stand_ins.file_the_rest(tables, row)
    for kind in range(wanted, t.KINDS if whole else wanted + 1):
        key = index.key_of(kind, connection)
        slot, digest = index.find_window(tables, key)
        number = index.row_in(tables.window_index, slot)
        if number >= index.STAND_IN or number < 0:  # the second, if unfiled or forgotten
            owner = number - index.STAND_IN if number >= 0 else row
            alone = tables.connections[owner]
            alone.stands_in &= ~(1 << kind)
            number = _open(tables, key, slot, digest, alone.start)
            window = tables.windows[number]
            count_connection(window, alone.start)
            window.fan = 1
            rings.append(tables, window, t.SAMPLED, owner)
            if not alone.state & t.TOUCHED:
                count_packets(window, 1, np.float32(alone.first_length), alone.start)
                window.bursts = alone.bursts
        if kind == t.CONVERSATION:
            connection.conversation = number
        if whole:
            tables.windows[connection.conversation].lineage[kind] = number
    if whole:
        connection.stands_in = connection.unfiled = 0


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
    conversation = tables.windows[connection.conversation]  # any row, for a stand-in
    answered = connection.state & (t.ANSWERED | t.ANSWER_CREDITED) == t.ANSWERED
    first_answer = answered and conversation.answers == 0
    grew = not connection.state & t.STANDS_OUT and (
        connection.payload[CLIENT] + connection.payload[SERVER] > _STANDOUT_BYTES
        or connection.last - connection.start > _STANDOUT_TIME
    )
    for kind in range(t.KINDS):
        number = _window_of(tables, connection, kind)
        if number < 0:
            continue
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
def _window_of(tables: Tables, connection: Row, kind: int) -> int:
    """The row of one of a connection's windows, or -1 if it has none."""
    if not connection.stands_in:
        return int(np.int64(tables.windows[connection.conversation].lineage[kind]))
    if connection.stands_in >> kind & 1:
        return -1
    return index.window_row(tables, index.key_of(kind, connection))


@inlined
def _has_evidence(window: Row) -> bool:
    kind, busy = window.kind, window.quick_packets >= _MIN_QUICK_PACKETS
    # A stream is worth a look at half the rate once it has lasted, unless it is answered TCP.
    steady = (
        window.quick_packets * 2 >= _MIN_QUICK_PACKETS
        and window.slow_packets >= _MIN_STEADY_PACKETS
        and (window.protocol != TCP or window.answers * 2 < window.connections)
    )
    busy |= steady
    if kind == t.CONVERSATION:
        return bool(window.connections >= MIN_CONNECTIONS or window.bursts >= MIN_BURSTS or busy)
    if kind == t.SERVICE:
        return bool(window.fan >= 2 and window.connections >= 24)
    if kind == t.SOURCE:
        return bool(window.fan >= 3 * MIN_FAN and window.answers * 4 < window.connections * 3)
    if kind == t.TARGET:
        many = window.connections >= 24 and (window.quick_connections >= 8 or busy)
        return bool(many or (steady and window.connections >= 2))
    if kind == t.SUBNET:
        many = window.fresh_connections >= 32 and busy
        return bool(window.fan >= MIN_FAN and (many or steady))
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
