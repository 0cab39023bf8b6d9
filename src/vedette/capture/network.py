"""IP, ARP and the transport headers: the steps that fill a packet's row.

`end` is where the captured bytes stop, and bounds every read. `stop` is where the packet stopped
on the wire, and gives every size.
"""

from vedette.capture.frames import Bytes, be16, be32, be64, u8
from vedette.capture.links import IPV4, IPV6
from vedette.capture.tally import CUT_SHORT, MALFORMED, NOT_IP
from vedette.kernels import inlined, step
from vedette.records.packets import (
    ARP,
    FRAGMENT,
    ICMP,
    ICMPV6,
    IPV4_MAPPED,
    LATER_FRAGMENT,
    QUOTES,
    SCTP,
    TCP,
    UDP,
    WITH_PORTS,
    Row,
)

MAX_EXTENSIONS = 16
_HOP_BY_HOP, _ROUTING, _FRAGMENT_HEADER, _AUTHENTICATION, _DESTINATION = 0, 43, 44, 51, 60
_EXTENSIONS = (_HOP_BY_HOP, _ROUTING, _FRAGMENT_HEADER, _AUTHENTICATION, _DESTINATION)
_UDP_LITE = 136
_UNASSIGNED = 254  # stands for IP protocol 255, whose number means ARP in a row


@inlined
def network_size(data: Bytes, kind: int, at: int, end: int, stop: int) -> int:
    """Check an IP or ARP header and give its packet's size, or a negative reason."""
    if kind < 0:
        return kind
    if kind == IPV4:
        if at + 20 > end:
            return CUT_SHORT
        first, size = u8(data, at), be16(data, at + 2)
        if size == 0:  # segmentation offload leaves the length to the network card
            size = stop - at
        return size if 0x45 <= first <= 0x4F and size >= (first & 15) * 4 else MALFORMED
    if kind == IPV6:
        if at + 40 > end:
            return CUT_SHORT
        size = 40 + be16(data, at + 4)
        if size == 40 and u8(data, at + 6) in (TCP, UDP, _HOP_BY_HOP):  # offload, or a jumbogram
            size = stop - at
        return size if u8(data, at) >> 4 == 6 else MALFORMED
    if at + 28 > end:
        return CUT_SHORT
    return 28 if be32(data, at + 2) == 0x08000604 else NOT_IP  # IPv4 over Ethernet addresses


@inlined
def read_ipv4(data: Bytes, at: int, packet: Row) -> tuple[int, int, int]:
    """Give the next header's offset, the fragment marks and the datagram's identifier."""
    packet.src_hi = packet.dst_hi = 0
    packet.src_lo = IPV4_MAPPED | be32(data, at + 12)
    packet.dst_lo = IPV4_MAPPED | be32(data, at + 16)
    packet.ttl = u8(data, at + 8)
    protocol = u8(data, at + 9)
    packet.protocol = min(protocol, _UNASSIGNED)
    place = be16(data, at + 6)
    piece = FRAGMENT | LATER_FRAGMENT if place & 0x1FFF else FRAGMENT if place & 0x2000 else 0
    return at + (u8(data, at) & 15) * 4, piece, protocol << 32 | be16(data, at + 4)


@inlined
def read_ipv6(data: Bytes, at: int, end: int, packet: Row) -> tuple[int, int, int]:
    """As `read_ipv4`, passing the extension headers."""
    packet.src_hi, packet.src_lo = be64(data, at + 8), be64(data, at + 16)
    packet.dst_hi, packet.dst_lo = be64(data, at + 24), be64(data, at + 32)
    packet.ttl = u8(data, at + 7)
    protocol = u8(data, at + 6)
    at += 40
    piece = identifier = 0
    for _ in range(MAX_EXTENSIONS):
        if protocol not in _EXTENSIONS or at + 8 > end or piece & LATER_FRAGMENT:
            break
        size = (u8(data, at + 1) + 1) * 8
        if protocol == _AUTHENTICATION:
            size = (u8(data, at + 1) + 2) * 4
        elif protocol == _FRAGMENT_HEADER:
            size, place, identifier = 8, be16(data, at + 2), be32(data, at + 4)
            piece = FRAGMENT | LATER_FRAGMENT if place & 0xFFF8 else FRAGMENT if place & 1 else 0
        protocol = u8(data, at)
        at += size
    packet.protocol = min(protocol, _UNASSIGNED)
    return at, piece, identifier


@inlined
def read_arp(data: Bytes, at: int, packet: Row) -> None:
    packet.src_hi = packet.dst_hi = 0
    packet.src_lo = IPV4_MAPPED | be32(data, at + 14)
    packet.dst_lo = IPV4_MAPPED | be32(data, at + 24)
    packet.src_port = be16(data, at + 6)
    packet.protocol = ARP
    packet.ttl = packet.payload = 0


@inlined
def clear_transport(packet: Row) -> None:
    packet.seq = packet.ack = 0
    packet.src_port = packet.dst_port = packet.window = packet.flags = packet.header = 0


@inlined
def read_transport(data: Bytes, at: int, end: int, stop: int, packet: Row) -> None:
    """Fill in as much of the transport header as was captured."""
    protocol, size, header = packet.protocol, max(stop - at, 0), 0
    if protocol == TCP:
        header = 20
        if at + 14 <= end:
            packet.seq, packet.ack = be32(data, at + 4), be32(data, at + 8)
            header = max(u8(data, at + 12) >> 4, 5) * 4
            packet.flags = u8(data, at + 13)
        if at + 16 <= end:
            packet.window = be16(data, at + 14)
    elif protocol == UDP:
        header = 8
        if at + 6 <= end and be16(data, at + 4) >= 8:
            size = min(size, be16(data, at + 4))
    elif protocol == SCTP:
        header = 12
    elif protocol == _UDP_LITE:
        header = 8
    if header and at + 4 <= end:
        packet.src_port, packet.dst_port = be16(data, at), be16(data, at + 2)
    if protocol == ICMP or protocol == ICMPV6:  # noqa: SIM109
        header = 8
        _read_icmp(data, at, end, packet)
    packet.header = min(header, size)
    packet.payload = max(size - header, 0)


@inlined
def quote_size(packet: Row) -> int:
    """Give the bytes after an ICMP error's header that name the packet which it quotes."""
    if not packet.marks & QUOTES:
        return 0
    return (20 if packet.protocol == ICMP else 40) + (4 if packet.seq else 0)


@step
def _read_icmp(data: Bytes, at: int, end: int, packet: Row) -> None:
    if at + 2 > end:
        return
    kind = u8(data, at)
    packet.src_port, packet.dst_port = kind, u8(data, at + 1)
    if packet.protocol == ICMP:
        echo, error = kind in (0, 8), kind in (3, 4, 11, 12)
    else:
        echo, error = kind in (128, 129), 1 <= kind <= 4
    if echo and at + 6 <= end:
        packet.seq = be16(data, at + 4)
    if error:
        _read_quote(data, at + 8, end, packet)


@step
def _read_quote(data: Bytes, at: int, end: int, packet: Row) -> None:
    if packet.protocol == ICMP:
        if at + 20 > end or not 0x45 <= u8(data, at) <= 0x4F:
            return
        differs = (be32(data, at + 12) | IPV4_MAPPED) ^ packet.dst_lo
        differs |= (be32(data, at + 16) | IPV4_MAPPED) ^ packet.src_lo
        protocol, later = u8(data, at + 9), be16(data, at + 6) & 0x1FFF
        at += (u8(data, at) & 15) * 4
    else:
        if at + 40 > end or u8(data, at) >> 4 != 6:
            return
        differs = (be64(data, at + 8) ^ packet.dst_hi) | (be64(data, at + 16) ^ packet.dst_lo)
        differs |= (be64(data, at + 24) ^ packet.src_hi) | (be64(data, at + 32) ^ packet.src_lo)
        protocol, later = u8(data, at + 6), 0
        at += 40
    if differs:
        return
    packet.marks |= QUOTES
    packet.ack = protocol
    if at + 4 <= end and not later and protocol in WITH_PORTS:
        packet.seq = be32(data, at)
