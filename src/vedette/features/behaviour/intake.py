"""The packet loop: keep the clock, find each packet's connection and update it."""

import numpy as np

from vedette.features.behaviour import connections, index, shedding, stand_ins, windows
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.tables import CLIENT, SERVER, Snapshots, Tables
from vedette.features.behaviour.ticks import (
    DONE,
    SET_BACK,
    SWEEP_DUE,
    TABLES_FULL,
    TIME_IN_DOUBT,
    close_ticks,
    has_room,
)
from vedette.kernels import clear, inlined, kernel, prefetch, step
from vedette.records import packets as p
from vedette.records.packets import SECOND, Row, Table

# A packet stamped this far from the clock counts as arriving now, unless a run of packets bears it
# out. Then the link was silent, or the clock was set.
_FAR, _RUN = 5 * SECOND, 32
_LAST_LEAP = 900 * SECOND  # a file's last packet has no run after it, and is believed up to this
_LOOK_AHEAD = 8


@kernel
def hash_packets(keys: Table, packets: Table, digests: Table) -> None:
    for number in range(len(packets)):
        prefetch(packets, number + 4 * _LOOK_AHEAD)
        packet = packets[number]
        source, target = connections.ports_of(packet)
        protocol = int(np.int64(packet.protocol))
        digests[number] = index.connection_digest(keys, packet, protocol, source, target)


@kernel
def take_in(
    tables: Tables, out: Snapshots, packets: Table, digests: Table, until: int, flush: bool
) -> tuple[int, int]:
    """Track packets, then move the clock on to `until` or flush.

    Gives the number of packets taken, and DONE or the reason for stopping short. With neither
    `until` nor `flush`, more packets may follow these.
    """
    meter = tables.meter[0]
    for taken in range(len(packets)):
        time = max(packets[taken].time, 0)
        if meter.now and abs(time - meter.now) > _FAR:
            following = packets[taken + 1 : taken + 1 + _RUN]
            if len(following) < _RUN and not (until or flush):
                return taken, TIME_IN_DOUBT
            if not _is_borne_out(time, meter.now, following, until):
                time = meter.now
        set_back = time < meter.now - _FAR
        if time >= meter.tick or set_back:
            status = close_ticks(tables, out, time, set_back)
            if status != DONE:
                return taken, status
        if set_back or not meter.sweep_at:
            meter.sweep_at = time + t.MEMORY
        if set_back:
            meter.now, meter.tick, meter.left_at = time, (time // SECOND + 1) * SECOND, meter.tick
            return taken, SET_BACK
        meter.now = max(meter.now, time)
        if taken + 2 * _LOOK_AHEAD < len(packets):
            prefetch(packets, taken + 4 * _LOOK_AHEAD)
            index.prefetch_slot(tables.connection_index, digests[taken + 2 * _LOOK_AHEAD])
            _prepare(tables, packets[taken + _LOOK_AHEAD], digests[taken + _LOOK_AHEAD])
        if not _track(tables, packets[taken], digests[taken]):
            return taken, TABLES_FULL
        if meter.now >= meter.sweep_at:
            return taken + 1, SWEEP_DUE
    if until >= meter.tick or flush:
        status = close_ticks(tables, out, until, flush)
        if status != DONE:
            return len(packets), status
    meter.now = max(meter.now, meter.tick - SECOND)
    return len(packets), DONE


@step
def _is_borne_out(time: int, now: int, following: Table, until: int) -> bool:
    """A leap ahead stands unless most of what follows is earlier; one back needs it all to be."""
    if time < now:
        for packet in following:
            if packet.time >= now - _FAR:
                return False
        return len(following) == _RUN or 0 < until < now - _FAR
    if not (len(following) or until):
        return time - now <= _LAST_LEAP
    earlier = 0
    for packet in following:
        earlier += packet.time < time - _FAR
    return 2 * earlier <= len(following)


@inlined
def _prepare(tables: Tables, packet: Row, digest: np.uint64) -> None:
    """Start loading what a coming packet will need: waiting for memory is most of the work."""
    row = index.row_in(tables.connection_index, index.first_match(tables.connection_index, digest))
    if row >= 0:
        prefetch(tables.connections, row)
    elif tables.meter[0].now < tables.meter[0].shedding_until:
        shedding.prefetch_stub(tables, packet)
    else:
        stand_ins.prefetch_slots(tables, packet, connections.ports_of(packet)[1])


@inlined
def _track(tables: Tables, packet: Row, digest: np.uint64) -> bool:
    """Account for one packet, unless the tables are full."""
    meter = tables.meter[0]
    if packet.marks & p.QUOTES and _refuse(tables, packet):
        return True
    source, target = connections.ports_of(packet)
    protocol = int(np.int64(packet.protocol))
    slot, side = index.find_connection(tables, packet, protocol, source, target, digest)
    row = index.row_in(tables.connection_index, slot)
    if row < 0 or connections.is_over(tables.connections[row], packet, side, meter.now):
        if not has_room(tables):
            return False
        meter.opened += 1
        weight = shedding.weigh(tables, packet, target)
        if weight == 0:
            meter.shed_packets += 1
            return True
        if row >= 0:
            tables.connections[row].state |= t.RETIRED
        row, side = meter.connections, connections.first_side(packet)
        meter.connections += 1
        meter.all_connections += 1
        index.fill(tables.connection_index, slot, digest, row)
        clear(tables.connections, row)
        prefetch(tables.connections, row + _LOOK_AHEAD)
        connections.begin(tables.connections[row], packet, side, source, target, meter.now)
        windows.join(tables, row, weight, packet, side)
    elif tables.connections[row].stands_in:
        if not has_room(tables):
            return False
        windows.relieve(tables, row, t.CONVERSATION)

    connection = tables.connections[row]
    before = connection.state
    connections.update(connection, packet, side, meter.now)
    if connection.state != before:
        both = t.CONTINUED | t.ANSWERED
        meter.established += bool(connection.state & ~before & t.CONTINUED)
        meter.two_way += connection.state & both == both and before & both != both
    if not before & t.TOUCHED:
        connection.state |= t.TOUCHED
        tables.touched[meter.touched] = row
        meter.touched += 1
    return True


@step
def _refuse(tables: Tables, packet: Row) -> bool:
    """Count an ICMP error as the answer to the packet that it quotes, if we saw that one."""
    quoted, protocol = int(np.int64(packet.seq)), int(np.int64(packet.ack))
    source, target = quoted & 0xFFFF, quoted >> 16
    digest = index.connection_digest(tables.keys, packet, protocol, source, target)
    slot, side = index.find_connection(tables, packet, protocol, source, target, digest)
    row = index.row_in(tables.connection_index, slot)
    if row < 0:
        return False
    connection = tables.connections[row]
    # More errors than there were packets are a flood of their own.
    if connection.packets[side] >= connection.packets[CLIENT if side == SERVER else SERVER]:
        return False
    connection.packets[side] += 1
    if side == SERVER and not connection.state & t.ANSWERED:
        connection.state |= t.REFUSED
    return True
