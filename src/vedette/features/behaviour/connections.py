"""What one packet does to its connection."""

import math

import numpy as np

from vedette.features.behaviour import tables as t
from vedette.features.behaviour.tables import CLIENT, SERVER
from vedette.kernels import inlined, step
from vedette.records import packets as p
from vedette.records.packets import SECOND, Row

ECHO, TIMESTAMP, UNREACHABLE, TIME_EXCEEDED = 8, 13, 3, 11  # ICMP types
_TCP_TIMEOUT = 7500 * SECOND  # just over the usual keep-alive time
_OTHER_TIMEOUT = 120 * SECOND
_BURST_SILENCE = SECOND * 2 // 5
_BURSTS_AVERAGED = 32
_PUNCTUAL = 0.03  # intervals within 2% of each other come from a timer
_PLAUSIBLE_SEQUENCE_GAP = 1 << 20


@inlined
def has_ports(protocol: int) -> bool:
    return protocol in p.WITH_PORTS


@inlined
def is_rare(protocol: int) -> bool:
    return protocol not in p.COMMON


@inlined
def ports_of(packet: Row) -> tuple[int, int]:
    """Ports under which requests and replies meet. A rare protocol's number is its port."""
    source, target = int(np.int64(packet.src_port)), int(np.int64(packet.dst_port))
    if packet.protocol == p.ARP:
        return (1, 0) if source == 2 else (0, 1)
    if has_ports(packet.protocol):
        return source, target
    if is_rare(packet.protocol):
        return int(np.int64(packet.protocol)), int(np.int64(packet.protocol))
    if packet.protocol == p.ICMPV6:
        source = ECHO if source == 128 else 0 if source == 129 else source
        source = UNREACHABLE if source == 1 else TIME_EXCEEDED if source == 3 else source
    identifier = int(np.int64(packet.seq)) & 0xFFFF
    if source == 0 or source == TIMESTAMP + 1:
        return (ECHO if source == 0 else TIMESTAMP), identifier
    return (identifier if source == ECHO or source == TIMESTAMP else 0), source


@inlined
def is_opening(packet: Row) -> bool:
    return bool(packet.protocol == p.TCP and packet.flags & (p.SYN | p.ACK) == p.SYN)


@inlined
def is_over(connection: Row, packet: Row, side: int, now: int) -> bool:
    """Whether the packet begins a new connection between the same ends."""
    lasting = packet.protocol == p.TCP and not is_opening(packet)
    timeout = _TCP_TIMEOUT if lasting else _OTHER_TIMEOUT
    if abs(now - connection.last) > timeout:
        return True
    if side == SERVER:
        return bool(is_opening(packet) and connection.state & t.CLOSED)
    return bool(is_opening(packet) and packet.seq != connection.first_seq)


@inlined
def first_side(packet: Row) -> int:
    """The sender is the client, unless it is plainly a server that was caught mid-stream."""
    midstream = packet.protocol == p.TCP and not packet.flags & p.SYN and packet.payload > 0
    low, high = packet.src_port, packet.dst_port
    return SERVER if midstream and (low < 1024 <= high or low < 10_000 < 32_768 <= high) else CLIENT


@inlined
def begin(connection: Row, packet: Row, side: int, source: int, target: int, now: int) -> None:
    """Fill a zeroed row from its first packet."""
    if side == CLIENT:
        connection.src_hi, connection.src_lo = packet.src_hi, packet.src_lo
        connection.dst_hi, connection.dst_lo = packet.dst_hi, packet.dst_lo
        connection.src_port, connection.dst_port = source, target
    else:
        connection.src_hi, connection.src_lo = packet.dst_hi, packet.dst_lo
        connection.dst_hi, connection.dst_lo = packet.src_hi, packet.src_lo
        connection.src_port, connection.dst_port = target, source
    connection.protocol, connection.flags = packet.protocol, packet.flags
    connection.ttl, connection.header = packet.ttl, packet.header
    connection.start = connection.last = now
    connection.state = t.TO_GROUP if packet.marks & p.GROUP else 0


@inlined
def update(connection: Row, packet: Row, side: int, now: int) -> None:
    connection.last = now
    size = int(np.int64(packet.payload))
    if packet.protocol == p.TCP and not packet.marks & p.LATER_FRAGMENT:
        size = _follow_tcp(connection, packet, side)
    elif side == SERVER:
        connection.state |= t.ANSWERED
    connection.packets[side] += 1
    if side == CLIENT:
        connection.new_packets += 1
        connection.new_bytes += np.float32(packet.length)
        connection.fragments += packet.marks & p.FRAGMENT
    if size:
        _count_message(connection, side, size, now)


@inlined
def _follow_tcp(connection: Row, packet: Row, side: int) -> int:
    """Follow the handshake and the close. Gives the bytes of data that are not a repeat."""
    flags, state = packet.flags, connection.state
    end = np.uint32(packet.seq + packet.payload + (1 if flags & p.SYN else 0))
    advance = int(np.int32(end - connection.next_seq[side]))
    first = connection.packets[side] == 0
    if first and side == CLIENT:
        connection.first_seq = packet.seq
    if first or advance > 0:
        connection.next_seq[side] = end

    if side == SERVER:
        # A reset echoes a number that the client chose, and anyone can write inside a tunnel.
        if flags & (p.SYN | p.ACK | p.RST) == p.SYN | p.ACK and not packet.marks & p.TUNNELLED:
            connection.challenge = packet.seq + 1
        if not flags & p.RST:
            state |= t.ANSWERED | (t.ACCEPTED if flags & p.SYN else 0)
        elif first:
            state |= t.REFUSED
    elif flags & p.RST:
        state |= t.CLIENT_RESET
    elif flags & p.SYN:
        connection.retries += not first
    elif flags & p.ACK:
        connection.window = packet.window
        connection.stalls += packet.window == 0
        if not (first or state & t.CONTINUED) and _carries_on(connection, packet, advance):
            state |= t.CONTINUED
        connection.latest_ack = packet.ack
        acknowledged = connection.challenge != 0 and packet.ack == connection.challenge
        if acknowledged and not packet.marks & p.TUNNELLED:
            state |= t.PROVEN
    if flags & (p.FIN | p.RST) and not state & t.CLOSED:
        state |= t.CLOSED | (t.SERVER_CLOSED if side == SERVER else 0)
    connection.state = state

    size = int(np.int64(packet.payload))
    repeated = not first and -_PLAUSIBLE_SEQUENCE_GAP < advance <= 0
    return 0 if repeated or flags & p.RST else size


@inlined
def _carries_on(connection: Row, packet: Row, advance: int) -> bool:
    """Whether a client's ACK follows from its earlier packets, as a real stack's does."""
    # Each try must come closer, or a long flood of random numbers would pass by luck.
    gap = 8 * _PLAUSIBLE_SEQUENCE_GAP // max(connection.packets[CLIENT], 8)
    if advance:  # data, perhaps in a connection that was caught mid-stream
        return bool(0 < advance < gap)
    # A handshake goes on or, with the server's side unseen, a download is acknowledged.
    received = int(np.int32(packet.ack - connection.latest_ack))
    return bool(connection.flags & p.SYN or 0 < received < gap)


@inlined
def _count_message(connection: Row, side: int, size: int, now: int) -> None:
    if connection.messages[side] == 0:
        connection.first_size[side] = min(size, 0xFFFF)
        if side == SERVER and connection.messages[CLIENT] == 0:
            connection.state |= t.GREETED
    if side == CLIENT:
        if connection.bursts == 0 or now - connection.spoke[CLIENT] > _BURST_SILENCE:
            _begin_burst(connection, now)
        connection.turns += not connection.state & t.CLIENT_SPOKE_LAST
        connection.size_changes += connection.messages[CLIENT] and size != connection.latest_size
        connection.latest_size = size
        connection.state |= t.CLIENT_SPOKE_LAST
    elif connection.state & t.CLIENT_SPOKE_LAST:
        wait = np.float32((now - connection.spoke[CLIENT]) / SECOND)
        connection.longest_wait = max(connection.longest_wait, wait)
        connection.state &= ~t.CLIENT_SPOKE_LAST
    connection.messages[side] += 1
    connection.payload[side] += size
    connection.burst_bytes[side] += np.float32(size)
    connection.spoke[side] = now


@step
def _begin_burst(connection: Row, now: int) -> None:
    """Fold the burst that has ended into the averages. The first is set-up, and is left out."""
    c = connection
    interval = math.log2((abs(now - c.burst_start) + 1) / SECOND)  # a clock may be set back
    weight = 1 / min(max(int(np.int64(c.bursts)) - 1, 1), _BURSTS_AVERAGED)
    drift_weight = 1 / min(max(int(np.int64(c.bursts)) - 2, 1), _BURSTS_AVERAGED)
    if c.bursts:
        drift = min(abs(interval - c.prior_interval), 2.0) if c.bursts > 1 else 0.0
        prompted = now - c.spoke[SERVER] < _BURST_SILENCE
        c.interval += (interval - c.interval) * weight
        c.interval_drift += (drift - c.interval_drift) * drift_weight
        c.punctual += ((drift < _PUNCTUAL) - c.punctual) * drift_weight
        c.replied += ((c.burst_bytes[SERVER] > 0) - c.replied) * weight
        c.prompted += (prompted - c.prompted) * weight
        c.prior_interval = interval
        for side in range(2):
            size = math.log2(1 + c.burst_bytes[side])
            drift = min(abs(size - c.prior_size[side]), 2.0) if c.bursts > 1 else 0.0
            c.size[side] += (size - c.size[side]) * weight
            c.size_drift[side] += (drift - c.size_drift[side]) * drift_weight
            c.prior_size[side] = size
    c.burst_bytes[CLIENT] = c.burst_bytes[SERVER] = 0
    c.burst_start = now
    c.bursts += 1
