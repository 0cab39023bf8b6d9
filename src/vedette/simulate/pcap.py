"""Packets as a pcap file of Ethernet frames, cut off after their headers as `tcpdump -s` does."""

import struct
from pathlib import Path

import numpy as np

from vedette.records import packets as p
from vedette.records.packets import Table
from vedette.simulate.dice import Array, Values

_FILE_HEADER = struct.pack(">IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 256, 1)
_RECORD, _NETWORK, _WIDEST = 16, 16 + 14, 16 + 14 + 48 + 8 + 48
_CHUNK = 1 << 16
_FRAGMENT_HEADER, _FRAGMENT_UNITS = 44, 185  # IPv6's number for it; a full piece in eights of bytes


def write_pcap(packets: Table, path: Path) -> None:
    identity, offset = _number_fragments(packets)
    with path.open("wb") as file:
        file.write(_FILE_HEADER)
        for start in range(0, len(packets), _CHUNK):
            rows = slice(start, start + _CHUNK)
            file.write(_records(packets[rows], identity[rows], offset[rows]))


def _number_fragments(packets: Table) -> tuple[Array, Array]:
    """Each packet's IP identification, and its fragment offset << 1 | whether more follow."""
    identity, offset = np.arange(len(packets)), np.zeros(len(packets), np.int64)
    rows = np.flatnonzero(packets["marks"] & p.FRAGMENT)
    ends = packets[["src_hi", "src_lo", "dst_hi", "dst_lo", "src_port", "dst_port"]][rows]
    order = np.argsort(ends, kind="stable")
    rows, ends = rows[order], ends[order]
    later = packets["marks"][rows] & p.LATER_FRAGMENT > 0
    follows = later & (ends == np.roll(ends, 1))
    place = np.arange(len(rows))
    head = np.maximum.accumulate(place * ~follows)
    identity[rows] = rows[head]
    piece = np.where(later, (place - head - 1) % 43 + 1, 0)
    offset[rows] = piece * _FRAGMENT_UNITS << 1 | (np.roll(follows, -1) | ~later)
    return identity, offset


class _Sheet:
    """A row of bytes for each packet, filled in column by column."""

    def __init__(self, count: int) -> None:
        self.bytes = np.zeros((count, _WIDEST), np.uint8)

    def put(self, chosen: Array, at: Values, *fields: tuple[Values, int]) -> None:
        """Write (value, size) pairs one after another, big-endian, in the chosen rows."""
        rows = np.flatnonzero(chosen)
        place = rows * _WIDEST + np.broadcast_to(at, len(chosen))[rows]
        for value, size in fields:
            values = np.broadcast_to(value, len(chosen))[rows].astype(">u8").view(np.uint8)
            for byte in range(8 - size, 8):
                self.bytes.ravel()[place] = values[byte::8]
                place += 1

    def put_ip(self, chosen: Array, at: Values, packets: Table, ends: str, **rest: Values) -> None:
        """An IPv4 or IPv6 header. `ends` is "src dst", or the reverse inside an ICMP error."""
        v6 = _is_ipv6(packets)
        size, protocol, ttl = rest["size"], (rest["protocol"], 1), (packets["ttl"], 1)
        words = [
            (0x4500, 2),
            (size + 20, 2),
            (rest.get("identity", 0), 2),
            (rest.get("part", 0), 2),
        ]
        low = [packets[f"{end}_lo"] for end in ends.split()]
        self.put(chosen & ~v6, at, *words, ttl, protocol, (0, 2), *((half, 4) for half in low))
        whole = [(packets[f"{end}_{half}"], 8) for end in ends.split() for half in ("hi", "lo")]
        self.put(chosen & v6, at, (6 << 28, 4), (size, 2), protocol, ttl, *whole)


def _is_ipv6(packets: Table) -> Array:
    return packets["src_hi"] > 0


def _records(packets: Table, identity: Array, offset: Array) -> bytes:
    sheet, every = _Sheet(len(packets)), np.ones(len(packets), np.bool_)
    protocol, marks, v6 = packets["protocol"], packets["marks"], _is_ipv6(packets)
    arp, split = protocol == p.ARP, v6 & (marks & p.FRAGMENT > 0)
    sender, receiver = (2 << 40 | packets[f"{end}_lo"] & 0xFFFF_FFFF for end in ("src", "dst"))
    receiver[marks & p.GROUP > 0] = (1 << 48) - 1
    kind = np.select([arp, v6], [0x0806, 0x86DD], 0x0800)
    sheet.put(every, _RECORD, (receiver, 6), (sender, 6), (kind, 2))

    asking = [(sender, 6), (packets["src_lo"], 4), (0, 6), (packets["dst_lo"], 4)]
    sheet.put(arp, _NETWORK, (0x0001_0800_0604, 6), (packets["src_port"], 2), *asking)
    sheet.put_ip(
        ~arp,
        _NETWORK,
        packets,
        "src dst",
        size=packets["payload"] + packets["header"] + 8 * split,
        protocol=np.where(split, _FRAGMENT_HEADER, protocol),
        identity=identity,
        part=(offset & 1) << 13 | offset >> 1,
    )
    total = sheet.bytes[:, _NETWORK : _NETWORK + 20].copy().view(">u2").sum(axis=1)
    sheet.put(~arp & ~v6, _NETWORK + 10, (0xFFFF - total % 0xFFFF, 2))
    part = (offset >> 1 << 3 | offset & 1, 2)
    sheet.put(split, _NETWORK + 40, (protocol, 1), (0, 1), part, (identity, 4))

    at = _NETWORK + np.select([arp, split, v6], [28, 48, 40], 20)
    end = at + _put_transport(sheet, packets, at)
    time = divmod(packets["time"] // 1000, 10**6)
    sheet.put(every, 0, (time[0], 4), (time[1], 4), (end - _RECORD, 4), (packets["length"], 4))
    return bytes(sheet.bytes[np.arange(_WIDEST) < end[:, None]])


def _put_transport(sheet: _Sheet, packets: Table, at: Array) -> Array:
    """Gives the number of bytes written in each row."""
    protocol, header, seq = packets["protocol"], packets["header"], packets["seq"]
    ports = (packets["src_port"], 2), (packets["dst_port"], 2)
    tcp, udp = (protocol == p.TCP) & (header > 0), (protocol == p.UDP) & (header > 0)
    icmp = np.isin(protocol, (p.ICMP, p.ICMPV6)) & (header > 0)
    control = (header << 2, 1), (packets["flags"], 1), (packets["window"], 2)
    sheet.put(tcp, at, *ports, (seq, 4), (packets["ack"], 4), *control)
    sheet.put(udp, at, *ports, (packets["payload"] + 8, 2))
    quoting = icmp & (packets["marks"] & p.QUOTES > 0)
    code = (packets["src_port"], 1), (packets["dst_port"], 1)
    sheet.put(icmp, at, *code, (0, 2), (seq * ~quoting, 2))
    sheet.put_ip(quoting, at + 8, packets, "dst src", size=8, protocol=packets["ack"])
    quoted = np.where(_is_ipv6(packets), 40, 20)
    sheet.put(quoting, at + 8 + quoted, (seq, 4), (8, 2))
    return header + quoting * (quoted + 8)  # type: ignore[no-any-return]
