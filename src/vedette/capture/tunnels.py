"""Tunnel headers. Steps give the kind and offset of what is inside, as in `links`."""

from vedette.capture.frames import Bytes, be16, be32, u8
from vedette.capture.links import ANY_IP, ETHERNET, IPV4, IPV6, MPLS
from vedette.capture.tally import NOT_IP
from vedette.kernels import inlined, step
from vedette.records.packets import MIRRORED, TUNNELLED, UDP, Row

MAX_TUNNELS = 8

_IP_IN_IP, _IPV6_IN_IP, _GRE, _MPLS_IN_IP = 4, 41, 47, 137
_GTP_U, _VXLAN, _VXLAN_GPE, _GENEVE, _LINUX_VXLAN = 2152, 4789, 4790, 6081, 8472
_ERSPAN, _ERSPAN_III = 0x88BE, 0x22EB
_MAX_GTP_EXTENSIONS = 8


@inlined
def may_be_tunnel(packet: Row) -> bool:
    protocol, port = packet.protocol + 0, packet.dst_port + 0
    if protocol == UDP:
        return port in (_GTP_U, _VXLAN, _VXLAN_GPE, _GENEVE, _LINUX_VXLAN)
    return protocol in (_IP_IN_IP, _IPV6_IN_IP, _GRE, _MPLS_IN_IP)


@step
def open_tunnel(data: Bytes, at: int, end: int, packet: Row) -> tuple[int, int, int]:
    """Pass the tunnel header at `at`. Also gives the marks that the inner packet earns."""
    if at + 20 > end:  # less than any inner packet, and more than is read here unchecked
        return NOT_IP, at, 0
    if packet.protocol == _GRE:
        return _open_gre(data, at, end)
    kind = NOT_IP
    if packet.protocol != UDP:
        protocol = packet.protocol
        kind = IPV4 if protocol == _IP_IN_IP else IPV6 if protocol == _IPV6_IN_IP else MPLS
    elif packet.dst_port == _GTP_U:
        kind, at = _open_gtp(data, at, end)
    elif packet.dst_port == _GENEVE:
        if u8(data, at) >> 6 == 0:
            kind, at = be16(data, at + 2), at + 8 + (u8(data, at) & 0x3F) * 4
    elif u8(data, at) & 0x08:  # VXLAN, with a valid network identifier
        bare = packet.dst_port == _VXLAN_GPE and 1 <= u8(data, at + 3) <= 2
        kind, at = ANY_IP if bare else ETHERNET, at + 8
    return kind, at, TUNNELLED


@step
def _open_gre(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    flags, kind = be16(data, at), be16(data, at + 2)
    if flags & 0x4006:  # source routes, or a version above PPTP's
        return NOT_IP, at, 0
    sequenced = flags >> 12 & 1
    acknowledged = flags >> 7 & flags & 1
    at += 4 * (1 + (flags >> 15) + (flags >> 13 & 1) + sequenced + acknowledged)
    if kind == _ERSPAN:  # type I has no sequence number, and no header of its own
        return ETHERNET, at + 8 * sequenced, TUNNELLED | MIRRORED
    if kind == _ERSPAN_III and at + 12 <= end:
        details = be32(data, at + 8)
        kind = ANY_IP if details >> 10 & 31 == 2 else ETHERNET
        return kind, at + 12 + 8 * (details & 1), TUNNELLED | MIRRORED
    return kind, at, TUNNELLED


@step
def _open_gtp(data: Bytes, at: int, end: int) -> tuple[int, int]:
    flags = u8(data, at)
    if flags & 0xF0 != 0x30 or u8(data, at + 1) != 0xFF:  # version 1, carrying user data
        return NOT_IP, at
    at += 12 if flags & 7 else 8
    for _ in range(_MAX_GTP_EXTENSIONS + 1):
        if at >= end:
            break
        if flags & 4 == 0 or u8(data, at - 1) == 0:  # a header's last byte announces the next
            return ANY_IP, at
        at += u8(data, at) * 4
    return NOT_IP, at
