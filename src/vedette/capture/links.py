"""Link layers, and the tags and labels between them and IP.

A step takes the offset `at` of a header and the `end` of the captured bytes. It gives the kind of
the next header, as an EtherType, and its offset. A negative kind is the reason why there is none.
"""

from vedette.capture.frames import NO_LINK, Bytes, be16, be32, le16, le32, u8
from vedette.capture.tally import CUT_SHORT, ENCRYPTED, NO_PACKET, NOT_IP, TOO_DEEP, UNKNOWN_LINK
from vedette.kernels import step

IPV4, IPV6, ARP_FRAME, ETHERNET, PPP = 0x0800, 0x86DD, 0x0806, 0x6558, 0x880B
MPLS, MPLS_MULTICAST, PPPOE = 0x8847, 0x8848, 0x8864
VLAN, QINQ, OLD_QINQ, VN_TAG, FABRIC_PATH = 0x8100, 0x88A8, 0x9100, 0x8926, 0x8903
LLC = 1500  # any EtherType up to this is an 802.3 length
ANY_IP = 0x10000  # the header's own version field decides

LINK_NULL, LINK_ETHERNET, LINK_PPP, LINK_PPP_HDLC, LINK_PPPOE, LINK_CISCO = 0, 1, 9, 50, 51, 104
LINK_WIFI, LINK_LOOP, LINK_COOKED, LINK_PRISM, LINK_RADIOTAP = 105, 108, 113, 119, 127
LINK_PPI, LINK_PPP_DIRECTED, LINK_NFLOG, LINK_COOKED2 = 192, 204, 239, 276
LINKS_RAW = (12, 14, 101, 228, 229)

MAX_TAGS = 16
_MAX_NFLOG_ATTRIBUTES = 32
_NFLOG_PAYLOAD = 9
_SNAP = 0xAAAA0300
_PPP_IPV4, _PPP_IPV6, _PPP_MPLS = 0x21, 0x57, 0x281


@step
def open_link(data: Bytes, link: int, at: int, end: int) -> tuple[int, int, bool]:
    """Pass a link header other than Ethernet's. Also says if it was sent to a group address."""
    if link == NO_LINK:
        return NO_PACKET, at, False
    if link in LINKS_RAW:
        return ANY_IP, at, False
    if at + 8 > end:
        return CUT_SHORT, at, False
    if link == LINK_COOKED:
        if at + 16 > end:
            return CUT_SHORT, at, False
        return be16(data, at + 14), at + 16, 1 <= be16(data, at) <= 2
    if link == LINK_COOKED2:
        if at + 20 > end:
            return CUT_SHORT, at, False
        return be16(data, at), at + 20, 1 <= u8(data, at + 10) <= 2
    if link in (LINK_NULL, LINK_LOOP) and be16(data, at) not in (0x0F00, 0x8F00, 0xFF03):
        family = u8(data, at) | u8(data, at + 3)  # in the byte order of whoever captured it
        return ANY_IP if family in (2, 10, 23, 24, 28, 30) else NOT_IP, at + 4, False
    if link in (LINK_PPP, LINK_PPP_HDLC, LINK_CISCO, LINK_NULL, LINK_LOOP):
        if u8(data, at) & 0x7F == 0x0F:  # Cisco's framing, which turns up under all of these
            return be16(data, at + 2), at + 4, False
        return PPP, at, False
    if link == LINK_PPP_DIRECTED:
        return PPP, at + 1, False
    if link == LINK_PPPOE:
        return PPPOE, at, False
    if link == LINK_NFLOG:
        return _open_nflog(data, at, end)
    if link == LINK_PPI:
        link = le32(data, at + 4)
        at += le16(data, at + 2)
        if link == LINK_ETHERNET:
            return ETHERNET, at, False
    elif link == LINK_RADIOTAP:
        link, at = LINK_WIFI, at + le16(data, at + 2)
    elif link == LINK_PRISM:
        link, at = LINK_WIFI, at + min(le32(data, at + 4), be32(data, at + 4))
    if link == LINK_WIFI:
        return _open_wifi(data, at, end)
    return UNKNOWN_LINK, at, False


@step
def _open_nflog(data: Bytes, at: int, end: int) -> tuple[int, int, bool]:
    kind = ARP_FRAME if u8(data, at) == 3 else ANY_IP
    at += 4
    for _ in range(_MAX_NFLOG_ATTRIBUTES):
        if at + 4 > end:
            break
        size, attribute = le16(data, at), le16(data, at + 2)
        if attribute & 0x3F == 0:  # attribute numbers are small, so the host was big-endian
            size, attribute = be16(data, at), be16(data, at + 2)
        if attribute == _NFLOG_PAYLOAD:
            return kind, at + 4, False
        at += (size + 3) & ~3
    return NOT_IP, at, False


@step
def _open_wifi(data: Bytes, at: int, end: int) -> tuple[int, int, bool]:
    if at + 2 > end:
        return CUT_SHORT, at, False
    control, flags = u8(data, at), u8(data, at + 1)
    if control & 0x4F != 0x08:  # not a data frame, or one of the empty kinds
        return NOT_IP, at, False
    if flags & 0x40:
        return ENCRYPTED, at, False
    size = 30 if flags & 3 == 3 else 24
    if at + size + 8 > end:
        return CUT_SHORT, at, False
    group = u8(data, at + (16 if flags & 1 else 4)) & 1 == 1
    aggregated = False
    if control & 0x80:  # quality of service
        aggregated = u8(data, at + size) & 0x80 != 0
        size += 6 if flags & 0x80 else 2
    if aggregated:
        size += 14
    elif at + size + 4 <= end and be32(data, at + size) != _SNAP:
        size = (size + 3) & ~3  # some drivers pad the header
    return LLC, at + size, group


@step
def find_network(data: Bytes, kind: int, at: int, end: int) -> tuple[int, int, bool]:
    """Pass Ethernet, tags and labels, up to IP or ARP. Also says if it was sent to a group."""
    group = False
    for _ in range(MAX_TAGS + 2):
        if kind < 0 or kind in (IPV4, IPV6, ARP_FRAME):
            return kind, at, group
        if at + 8 > end:
            return CUT_SHORT, at, group
        if kind == ETHERNET:
            if at + 14 > end:
                return CUT_SHORT, at, group
            group = u8(data, at) & 1 == 1
            kind, at = be16(data, at + 12), at + 14
        elif kind in (VLAN, QINQ, OLD_QINQ):
            kind, at = be16(data, at + 2), at + 4
        else:
            kind, at = _pass_label(data, kind, at)
    return TOO_DEEP, at, group


@step
def _pass_label(data: Bytes, kind: int, at: int) -> tuple[int, int]:
    """Pass one of the rarer headers, of which eight bytes are known to be there."""
    if kind == ANY_IP:
        version = u8(data, at) >> 4
        return IPV4 if version == 4 else IPV6 if version == 6 else NOT_IP, at
    if kind in (MPLS, MPLS_MULTICAST):
        if u8(data, at + 2) & 1 == 0:
            return MPLS, at + 4
        if u8(data, at + 4) >> 4 in (4, 6):
            return ANY_IP, at + 4
        return ETHERNET, at + (8 if be16(data, at + 4) == 0 else 4)  # a pseudowire
    if kind == PPPOE:
        return PPP, at + 6
    if kind == PPP:
        if be16(data, at) == 0xFF03:
            at += 2
        size = 1 if u8(data, at) & 1 else 2
        carried = be16(data, at) >> (16 - 8 * size)
        if carried in (_PPP_IPV4, _PPP_IPV6):
            return ANY_IP, at + size
        return MPLS if carried == _PPP_MPLS else NOT_IP, at + size
    if kind == VN_TAG:
        return be16(data, at + 4), at + 6
    if kind == FABRIC_PATH:
        return ETHERNET, at + 2
    if kind <= LLC and be32(data, at) == _SNAP and be16(data, at + 6) > LLC:
        return be16(data, at + 6), at + 8
    return NOT_IP, at
