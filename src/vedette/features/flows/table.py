"""The flow table: which flow a packet belongs to, and when a flow is over.

A flow times out a fixed time after its first packet, so flows end in the order in which they began.
They are numbered from 1 and kept in a ring, chained by hash. A flow that is over stays in the ring
until its place is needed, to pass its direction on to its successor.
"""

import secrets
from typing import NamedTuple

import numpy as np

from vedette.config.flows import FlowSettings
from vedette.features.flows.statistics import MICROSECONDS, STATISTICS, add_packet
from vedette.kernels import aligned_zeros, clear, inlined, kernel, mix, prefetch
from vedette.records.packets import ACK, ARP, FIN, ICMP, ICMPV6, RST, SYN, TCP, UDP, Row, Table

FLOW = np.dtype(
    [
        *((half, "u8") for half in ("src_hi", "src_lo", "dst_hi", "dst_lo")),
        ("time", "i8"),  # the first packet's, in microseconds; the last's once it is written
        ("older", "u4"),  # how many flows ago the previous one in its bucket began, or 0
        ("slot", "u4"),  # of its statistics; 0 while it has one packet, described below
        ("payload", "u4"),
        ("src_port", "u2"),  # ICMP: the type
        ("dst_port", "u2"),  # ICMP: the type that answers it, or else the code
        ("window", "u2"),
        ("protocol", "u1"),
        ("flags", "u1"),
        ("header", "u1"),
        ("code", "u1"),  # ICMP
        ("state", "u1"),
    ],
    align=True,
)
FORWARD_FIN, BACKWARD_FIN, RESET, BEGAN_BACKWARD, SUCCEEDED, CLOSED_EARLY = 1, 2, 4, 8, 16, 32

_SETTINGS = ("timeout", "activity_timeout", "max_flows")
_COUNTERS = ("newest", "closed", "slots_used", "slots_free", "packets", "earliest", "latest")
_STATE = np.dtype([*((name, "i8") for name in (*_SETTINGS, *_COUNTERS)), ("key", "u8", 4)])

STRIDE = 1 << 16  # the most packets for one call, and the most closed flows left unwritten by it
_SWEEP_PACKETS = 1024
_LATENESS = 5 * MICROSECONDS
_LOOK_AHEAD = 8
_COMING = 4 * _LOOK_AHEAD

ICMP_PARTNERS = np.full((2, 256), -1, np.int16)
"""For ICMP and ICMPv6, the type that each type asks for or answers, as Community ID pairs them."""
for _version, _pairs in enumerate(
    (
        ((8, 0), (13, 14), (15, 16), (10, 9), (17, 18)),
        ((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)),
    )
):
    for _pair in _pairs:
        ICMP_PARTNERS[_version, _pair] = _pair[::-1]


class FlowTable(NamedTuple):
    flows: Table  # the ring
    buckets: Table  # the number of each bucket's newest flow
    statistics: Table
    free_slots: Table
    state: Table  # one row
    coming: Table  # the buckets of the next few packets, in a ring


def new_table(settings: FlowSettings) -> FlowTable:
    """Reserve a table. Its memory becomes resident only as it is used."""
    held = settings.max_flows + 2 * STRIDE
    places = 1 << held.bit_length()
    state = np.zeros(1, _STATE)
    state["timeout"] = round(settings.timeout * MICROSECONDS)
    state["activity_timeout"] = round(settings.activity_timeout * MICROSECONDS)
    state["max_flows"] = settings.max_flows
    state["key"] = np.frombuffer(secrets.token_bytes(32), np.uint64)
    statistics = aligned_zeros(held + 1, STATISTICS)
    buckets, free_slots = np.zeros(places, np.int64), np.empty(held, np.uint32)
    flows, coming = aligned_zeros(places, FLOW), np.zeros(_COMING, np.int64)
    return FlowTable(flows, buckets, statistics, free_slots, state, coming)


@inlined
def flow_numbered(table: FlowTable, number: int) -> Row:
    return table.flows[number & (len(table.flows) - 1)]


@inlined
def icmp_partner(packet: Row) -> int:
    """Give the paired ICMP type, -1 for a one-way type, or -2 for another protocol."""
    if packet.protocol != ICMP and packet.protocol != ICMPV6:
        return -2
    return int(ICMP_PARTNERS[int(packet.protocol == ICMPV6), packet.src_port & 255])


@kernel
def meter_packets(table: FlowTable, packets: Table) -> None:
    """Add up to `STRIDE` packets."""
    state, coming = table.state[0], table.coming
    for index in range(-3 * _LOOK_AHEAD, len(packets)):
        # Three loads lead to a flow's statistics, and each is started well before it is needed.
        farthest = index + 3 * _LOOK_AHEAD
        if farthest < len(packets):
            prefetch(packets, farthest + _COMING)
            coming[farthest % _COMING] = bucket = _bucket(table, packets[farthest])
            prefetch(table.buckets, bucket)
        _prefetch_flow(table, table.buckets[coming[(index + 2 * _LOOK_AHEAD) % _COMING]])
        newest = table.buckets[coming[(index + _LOOK_AHEAD) % _COMING]]
        flow = flow_numbered(table, newest)
        if flow.slot:
            prefetch_statistics(table, flow)
        _prefetch_flow(table, newest - flow.older)

        if index >= 0 and packets[index].protocol != ARP:
            time = packets[index].time // 1000
            _meter(table, packets[index], time, coming[index % _COMING])
            _keep_time(table, state, time)


@inlined
def _prefetch_flow(table: FlowTable, number: int) -> None:
    prefetch(table.flows, number & (len(table.flows) - 1))


@inlined
def prefetch_statistics(table: FlowTable, flow: Row) -> None:
    prefetch(table.statistics, flow.slot)


@inlined
def _key_port(packet: Row) -> int:
    partner = icmp_partner(packet)
    return partner if partner >= 0 else int(np.int64(packet.dst_port))


@inlined
def _bucket(table: FlowTable, packet: Row) -> int:
    """Hash a packet's endpoints, the same in both directions."""
    key = table.state[0].key
    source = mix(mix(packet.src_hi ^ key[0], packet.src_lo ^ key[1]), packet.src_port ^ key[2])
    target = mix(mix(packet.dst_hi ^ key[0], packet.dst_lo ^ key[1]), _key_port(packet) ^ key[2])
    return int(np.int64(mix(source + target, packet.protocol ^ key[3])) & (len(table.buckets) - 1))


@inlined
def _meter(table: FlowTable, packet: Row, time: int, bucket: int) -> None:
    state = table.state[0]
    number, newer, backward = _find(table, packet, bucket)
    opening = packet.flags & (SYN | ACK) == SYN
    inherits = False
    if number:
        flow = flow_numbered(table, number)
        ended = flow.state & RESET or flow.state & 3 == FORWARD_FIN | BACKWARD_FIN
        reused = opening and ended != 0
        if number > state.closed and abs(time - flow.time) <= state.timeout and not reused:
            if flow.slot == 0:
                _allot_statistics(table, flow)
            add_packet(table.statistics[flow.slot], packet, time, backward, state.activity_timeout)
            _note_ending(flow, packet, backward)
            return
        last = table.statistics[flow.slot].last if flow.slot else flow.time
        inherits = packet.protocol == TCP or (
            packet.protocol == UDP and abs(time - last) <= state.timeout
        )
        flow.state |= SUCCEEDED
        _unlink(table, bucket, number, newer)
    backward = not opening if packet.flags & SYN else backward and inherits
    _begin(table, packet, time, bucket, backward)


@inlined
def _find(table: FlowTable, packet: Row, bucket: int) -> tuple[int, int, bool]:
    """Give a packet's flow or 0, the flow before it in the chain, and if it travels backward."""
    forgotten = max(table.state[0].newest - len(table.flows), 0)
    ports = np.int64(packet.src_port), _key_port(packet)
    number, newer = table.buckets[bucket], 0
    while number > forgotten:
        flow = flow_numbered(table, number)
        if flow.protocol == packet.protocol:
            differs = (flow.src_lo ^ packet.src_lo) | (flow.dst_lo ^ packet.dst_lo)
            differs |= (flow.src_hi ^ packet.src_hi) | (flow.dst_hi ^ packet.dst_hi)
            if not differs and flow.src_port == ports[0] and flow.dst_port == ports[1]:
                return number, newer, False
            differs = (flow.src_lo ^ packet.dst_lo) | (flow.dst_lo ^ packet.src_lo)
            differs |= (flow.src_hi ^ packet.dst_hi) | (flow.dst_hi ^ packet.src_hi)
            mirrors = not differs and flow.src_port == ports[1] and flow.dst_port == ports[0]
            if mirrors and icmp_partner(packet) != -1:
                return number, newer, True
        number, newer = number - flow.older if flow.older else 0, number
    return 0, 0, False


@inlined
def _link(table: FlowTable, number: int, older: int) -> None:
    distance = number - older
    flow_numbered(table, number).older = distance if older and distance < len(table.flows) else 0


@inlined
def _unlink(table: FlowTable, bucket: int, number: int, newer: int) -> None:
    distance = flow_numbered(table, number).older
    older = number - distance if distance else 0
    if newer:
        _link(table, newer, older)
    else:
        table.buckets[bucket] = older


@inlined
def _begin(table: FlowTable, packet: Row, time: int, bucket: int, backward: bool) -> None:
    state = table.state[0]
    if state.newest - state.closed == state.max_flows:
        state.closed += 1
        oldest = flow_numbered(table, state.closed)
        if not oldest.state & SUCCEEDED and abs(time - oldest.time) <= state.timeout:
            oldest.state |= CLOSED_EARLY
    state.newest += 1
    flow = flow_numbered(table, state.newest)
    _link(table, state.newest, table.buckets[bucket])
    table.buckets[bucket] = state.newest

    flow.src_hi, flow.src_lo, flow.src_port = packet.src_hi, packet.src_lo, packet.src_port
    flow.dst_hi, flow.dst_lo, flow.dst_port = packet.dst_hi, packet.dst_lo, _key_port(packet)
    if backward:
        flow.src_hi, flow.dst_hi = flow.dst_hi, flow.src_hi
        flow.src_lo, flow.dst_lo = flow.dst_lo, flow.src_lo
        flow.src_port, flow.dst_port = flow.dst_port, flow.src_port
    flow.time, flow.slot, flow.protocol, flow.code = time, 0, packet.protocol, packet.dst_port
    flow.payload, flow.header = packet.payload, packet.header
    flow.flags, flow.window = packet.flags, packet.window
    flow.state = BEGAN_BACKWARD * backward
    _note_ending(flow, packet, backward)


@inlined
def _note_ending(flow: Row, packet: Row, backward: bool) -> None:
    if packet.flags & FIN:
        flow.state |= BACKWARD_FIN if backward else FORWARD_FIN
    if packet.flags & RST:
        flow.state |= RESET


@inlined
def _allot_statistics(table: FlowTable, flow: Row) -> None:
    state = table.state[0]
    if state.slots_free:
        state.slots_free -= 1
        flow.slot = table.free_slots[state.slots_free]
    else:
        state.slots_used += 1
        flow.slot = state.slots_used
    start_statistics(table, flow)


@inlined
def start_statistics(table: FlowTable, flow: Row) -> None:
    """Fill a flow's slot from its first packet. Slot 0 is scratch space for one-packet flows."""
    clear(table.statistics, flow.slot)
    add_packet(table.statistics[flow.slot], flow, flow.time, flow.state & BEGAN_BACKWARD != 0, 0)


@inlined
def lone_likeness(flow: Row) -> int:
    """Pack all that a one-packet flow's measures depend on into a number. Others give -1."""
    if flow.slot or flow.payload >> 24:
        return -1
    sizes = np.int64(flow.payload) << 24 | np.int64(flow.window) << 8 | np.int64(flow.header)
    return int(sizes << 9 | np.int64(flow.flags) << 1 | (flow.state & BEGAN_BACKWARD != 0))


@inlined
def release(table: FlowTable, flow: Row) -> None:
    """Give back the statistics of a flow that has been written."""
    if flow.slot:
        state = table.state[0]
        table.free_slots[state.slots_free] = flow.slot
        state.slots_free += 1
        flow.time, flow.slot = table.statistics[flow.slot].last, 0


@inlined
def _keep_time(table: FlowTable, state: Row, time: int) -> None:
    """Close the flows that a whole stretch of packets has left behind.

    One wild timestamp therefore closes nothing, and a clock that is set back strands nothing.
    """
    fresh = state.packets % _SWEEP_PACKETS == 0
    state.earliest = time if fresh else min(state.earliest, time)
    state.latest = time if fresh else max(state.latest, time)
    state.packets += 1
    if state.packets % _SWEEP_PACKETS == 0:
        reach = state.timeout + _LATENESS
        while state.closed < state.newest:
            began = flow_numbered(table, state.closed + 1).time
            if state.earliest - reach <= began <= state.latest + reach:
                break
            state.closed += 1
