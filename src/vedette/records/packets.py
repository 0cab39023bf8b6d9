"""Decoded packet headers: one fixed-size row a packet, moved in arrays.

An address is two 64-bit halves in numeric order, with IPv4 mapped into `::ffff:0:0/96`. Times are
nanoseconds since the epoch. For a tunnelled packet every field but `length` is the innermost one's.
"""

from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vedette.records.times import SECOND as SECOND

PACKET = np.dtype(
    [
        ("time", "i8"),
        ("src_hi", "u8"),
        ("src_lo", "u8"),
        ("dst_hi", "u8"),
        ("dst_lo", "u8"),
        ("length", "u4"),  # the whole frame on the wire, whatever was captured of it
        ("payload", "u4"),  # bytes after the transport header, without link padding
        # ICMP keeps an echo's identifier in `seq`. With QUOTES, `seq` is the quoted packet's
        # source port << 16 | destination port, and `ack` is its protocol.
        ("seq", "u4"),
        ("ack", "u4"),
        ("src_port", "u2"),  # ICMP: the type. ARP: the operation
        ("dst_port", "u2"),  # ICMP: the code
        ("window", "u2"),  # TCP, unscaled
        ("protocol", "u1"),
        ("flags", "u1"),  # TCP
        ("ttl", "u1"),
        ("header", "u1"),  # the transport header's length
        ("marks", "u1"),
    ],
    align=True,
)

Table: TypeAlias = NDArray[Any]
"""An array of fixed-size rows."""
Row: TypeAlias = Any
"""One row of a table, as a kernel sees it: fields are attributes, and writes go to the table."""

IPV4_MAPPED = 0xFFFF << 32

ICMP, TCP, UDP, ICMPV6, SCTP = 1, 6, 17, 58, 132
ARP = 255  # reserved by IANA, so free to stand for ARP, with the sender and target as addresses
WITH_PORTS = (TCP, UDP, SCTP)
COMMON = (*WITH_PORTS, ICMP, ICMPV6, ARP)  # all others are rare, and are judged as one

FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))

FRAGMENT = 1  # any piece of a fragmented datagram
LATER_FRAGMENT = 2  # no transport header: ports are the first piece's if it was seen, else 0
TUNNELLED = 4  # inside an IP tunnel, where anyone can forge both directions
GROUP = 8  # sent to a link-layer broadcast or multicast address
QUOTES = 16  # an ICMP error that quotes a packet sent from its receiver to its sender
MIRRORED = 32  # inside ERSPAN; always with TUNNELLED

_PROTOCOL_NAMES = {
    ICMP: "ICMP",
    TCP: "TCP",
    UDP: "UDP",
    ICMPV6: "IPv6-ICMP",
    SCTP: "SCTP",
    ARP: "ARP",
}


def protocol_name(protocol: int) -> str:
    return _PROTOCOL_NAMES.get(protocol, str(protocol))


def address_text(hi: int, lo: int) -> str:
    address = IPv6Address(int(hi) << 64 | int(lo))
    return str(address.ipv4_mapped or address)


def address_halves(text: str) -> tuple[int, int]:
    address = ip_address(text)
    number = int(address) | (IPV4_MAPPED if isinstance(address, IPv4Address) else 0)
    return divmod(number, 1 << 64)
