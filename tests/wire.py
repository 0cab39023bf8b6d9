"""Packets and capture files, built byte by byte."""

import struct
from ipaddress import ip_address

import numpy as np

from vedette.capture import FRAME, Captures, Decoder
from vedette.records.packets import ACK, SECOND
from vedette.records.recordings import join_packets

CLIENT, SERVER = "192.0.2.1", "198.51.100.2"
CLIENT6, SERVER6 = "2001:db8::1", "2001:db8:0:1::2"
ENDS = "203.0.113.1", "203.0.113.2"  # of tunnels
START = 1_700_000_000 * SECOND
SNAP = b"\xaa\xaa\x03\0\0\0\x08\x00"


def tcp(source=40000, target=80, flags=ACK, payload=b"", window=512, header=20):
    fixed = struct.pack(">HHIIBBHI", source, target, 7, 9, header << 2, flags, window, 0)
    return fixed + b"\x01" * (header - 20) + payload


def udp(source=40000, target=53, payload=b""):
    return struct.pack(">4H", source, target, 8 + len(payload), 0) + payload


def icmp(kind, code=0, payload=b""):
    return struct.pack(">BB3H", kind, code, 0, 77, 1) + payload


def ip(protocol, body, source=CLIENT, target=SERVER, *, place=0, identifier=1, size=None):
    """An IPv4 or IPv6 packet, as the addresses are."""
    addresses = ip_address(source).packed + ip_address(target).packed
    if ":" in source:
        size = len(body) if size is None else size
        return struct.pack(">IHBB", 6 << 28, size, protocol, 64) + addresses + body
    size = 20 + len(body) if size is None else size
    fixed = struct.pack(">BB3HBBH", 0x45, 0, size, identifier, place, 64, protocol, 0)
    return fixed + addresses + body


def ethernet(body, kind=None):
    kind = kind or (0x86DD if body[0] >> 4 == 6 else 0x0800)
    return b"\x02\0\0\0\0\x02\x02\0\0\0\0\x01" + struct.pack(">H", kind) + body


def arp():
    ends = (bytes(6) + ip_address(address).packed for address in (CLIENT, SERVER))
    return ethernet(b"\0\x01\x08\0\x06\x04\0\x01" + b"".join(ends), 0x0806)


def links(packet):
    """An IPv4 packet in each link layer and tag, by name: the link type and the frame."""
    wifi = b"\x08\x01" + bytes(22) + SNAP + packet
    ppp = b"\0\x21" + packet
    pppoe = struct.pack(">3H", 0x1100, 1, len(ppp)) + ppp
    label, last_label = b"\0\x01\x00\x40", b"\0\x01\x01\x40"
    nflog = b"\x02\0\0\0\x05\0\x0a\0\0\0\0\0" + struct.pack("<HH", 4 + len(packet), 9)
    return {
        "ethernet": (1, ethernet(packet)),
        "vlan": (1, ethernet(b"\0\x05\x08\0" + packet, 0x8100)),
        "qinq": (1, ethernet(b"\0\x05\x81\0\0\x06\x08\0" + packet, 0x88A8)),
        "mpls": (1, ethernet(label + last_label + packet, 0x8847)),
        "pseudowire": (1, ethernet(last_label + bytes(4) + ethernet(packet), 0x8847)),
        "pppoe": (1, ethernet(pppoe, 0x8864)),
        "snap": (1, ethernet(SNAP + packet, 8 + len(packet))),
        "vn-tag": (1, ethernet(bytes(4) + b"\x08\0" + packet, 0x8926)),
        "fabricpath": (1, ethernet(bytes(2) + ethernet(packet), 0x8903)),
        "null": (0, b"\x02\0\0\0" + packet),
        "loop": (108, b"\0\0\0\x02" + packet),
        "raw": (101, packet),
        "cooked": (113, bytes(14) + b"\x08\0" + packet),
        "cooked2": (276, b"\x08\0" + bytes(18) + packet),
        "nflog": (239, nflog + packet),
        "ppp": (9, b"\xff\x03" + ppp),
        "ppp-directed": (204, b"\x01\xff\x03" + ppp),
        "ppp-ether": (51, pppoe),
        "cisco": (104, b"\x0f\0\x08\0" + packet),
        "wifi": (105, wifi),
        "wifi-qos": (105, b"\x88\x03" + bytes(30) + SNAP + packet),
        "radiotap": (127, b"\0\0\x08\0\0\0\0\0" + wifi),
        "prism": (119, struct.pack("<II", 0x44, 144) + bytes(136) + wifi),
        "ppi": (192, b"\0\0\x08\0\x69\0\0\0" + wifi),
    }


def tunnels(packet):
    """An IPv4 packet in each tunnel, by name: the outer IP packet."""
    frame = ethernet(packet)
    gtp = struct.pack(">BBHI", 0x34, 0xFF, 8 + len(packet), 1) + b"\0\0\0\x85\x01\0\0\0"
    bodies = {
        "ip-in-ip": (4, packet),
        "mpls-in-ip": (137, b"\0\x01\x01\x40" + packet),
        "gre": (47, b"\0\0\x08\0" + packet),
        "gre-options": (47, b"\xb0\0\x65\x58" + bytes(12) + frame),
        "pptp": (47, b"\x30\x81\x88\x0b" + bytes(12) + b"\x21" + packet),
        "erspan-1": (47, b"\0\0\x88\xbe" + frame),
        "erspan-2": (47, b"\x10\0\x88\xbe" + bytes(4) + b"\x10" + bytes(7) + frame),
        "erspan-3": (47, b"\x10\0\x22\xeb" + bytes(4) + b"\x20" + bytes(11) + frame),
        "vxlan": (17, udp(1, 4789, b"\x08" + bytes(7) + frame)),
        "vxlan-gpe": (17, udp(1, 4790, b"\x0c\0\0\x01" + bytes(4) + packet)),
        "geneve": (17, udp(1, 6081, b"\x01\0\x65\x58" + bytes(8) + frame)),
        "gtp-u": (17, udp(2152, 2152, gtp + packet)),
    }
    wrapped = {name: ip(*body, *ENDS) for name, body in bodies.items()}
    return {**wrapped, "ip-in-ipv6": ip(4, packet, CLIENT6, SERVER6)}


def timed(frames, start=START, gap=1_000_000):
    return [(start + number * gap, frame) for number, frame in enumerate(frames)]


def conversation(count, **times):
    """Timed frames, which their source ports number from 0."""
    return timed(
        [ethernet(ip(17, udp(port, 9, bytes(port % 50)))) for port in range(count)], **times
    )


def pcap(records, link=1, *, order="<", tick=1000, snap=1 << 18):
    magic = 0xA1B2C3D4 if tick == 1000 else 0xA1B23C4D
    parts = [struct.pack(f"{order}IHH4I", magic, 2, 4, 0, 0, snap, link)]
    for time, frame in records:
        seconds, rest = divmod(time, SECOND)
        sizes = min(len(frame), snap), len(frame)
        parts += [struct.pack(f"{order}4I", seconds, rest // tick, *sizes), frame[:snap]]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + size + body + size


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link=1, resolution=9, offset=0, order="<"):
    options = struct.pack(f"{order}HHB3xHHq4x", 9, 1, resolution, 14, 8, offset)
    return block(1, struct.pack(f"{order}H2xI", link, 0) + options, order)


def packet_block(ticks, frame, number=0, order="<"):
    fields = number, *divmod(ticks, 1 << 32), len(frame), len(frame)
    return block(6, struct.pack(f"{order}5I", *fields) + frame, order)


def pcapng(records, link=1, *, order="<"):
    blocks = (packet_block(time, frame, order=order) for time, frame in records)
    return section(order) + interface(link, order=order) + b"".join(blocks)


def frame_rows(frames, link=1):
    """Where frames lie once they are joined."""
    rows = np.zeros(len(frames), FRAME)
    rows["length"] = rows["captured"] = sizes = np.array([len(frame) for frame in frames])
    rows["offset"], rows["link"], rows["time"] = sizes.cumsum() - sizes, link, START
    return rows


def decode(*frames, link=1):
    """Give the frames' packets and the tally."""
    decoder = Decoder()
    return decoder.decode(b"".join(frames), frame_rows(frames, link)), decoder.tally


def read(paths, **options):
    """Give the captures' packets and the tally."""
    reader = Captures(paths, **options)
    return join_packets(list(reader)), reader.tally
