"""Unusual traffic for `speed.py`: one frame, repeated with other addresses and ports."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests import wire
from vedette.records.packets import ACK, SYN

SPAN_MICROSECONDS = 600 * 10**6
CHUNK = 1 << 20


def scatter(numbers):
    """Give each number a fixed, random-looking partner of 32 bits."""
    return (numbers * 0x9E3779B1 ^ numbers >> 7) * 0x2545F491 >> 16 & 0xFFFFFFFF


def connections(n):
    """Connections of 20 packets, 5,000 of them under way at a time."""
    number = n // 100_000 * 5000 + scatter(n) % 5000
    return scatter(number), 0x0A000000 + number % 200, 1024 + number % 60_000


@dataclass(frozen=True)
class Shape:
    packets: int
    ends: Callable  # from packet numbers to sources, targets and source ports
    flags: int = ACK
    ipv6: bool = False
    tunnel: str | None = None

    def write(self, path: Path) -> None:
        addresses = (wire.CLIENT6, wire.SERVER6) if self.ipv6 else ()
        segment = wire.tcp(flags=self.flags, payload=bytes(6 * (self.flags == ACK)))
        packet = wire.ip(6, segment, *addresses)
        frame = wire.ethernet(wire.tunnels(packet)[self.tunnel] if self.tunnel else packet)
        header, record = np.split(np.frombuffer(wire.pcap([(0, frame)]), np.uint8), [24])
        port = len(record) - len(segment)
        fields = np.dtype(
            {
                "names": ["seconds", "microseconds", "source", "target", "port"],
                "formats": ["<u4", "<u4", ">u4", ">u4", ">u2"],
                "offsets": [0, 4, port - (20 if self.ipv6 else 8), port - 4, port],
                "itemsize": len(record),
            }
        )
        with path.open("wb") as file:
            file.write(header)
            for start in range(0, self.packets, CHUNK):
                n = np.arange(start, min(start + CHUNK, self.packets))
                records = np.tile(record, len(n))
                rows = records.view(fields)
                time = wire.START // 1000 + n * SPAN_MICROSECONDS // self.packets
                rows["seconds"], rows["microseconds"] = divmod(time, 10**6)
                rows["source"], rows["target"], rows["port"] = self.ends(n)
                file.write(records)


def _colliding(n):
    """As `connections`, with ends whose sum and exclusive-or never change."""
    source, _, _ = connections(n)
    return source, source ^ 0xFFFFFFFF, 80


SHAPES = {
    "64-byte": Shape(10_000_000, connections),
    "ipv6": Shape(10_000_000, connections, ipv6=True),
    "vxlan": Shape(10_000_000, connections, tunnel="vxlan"),
    "colliding": Shape(10_000_000, _colliding),
    "huge-flows": Shape(10_000_000, lambda n: (0x0A000001 + n % 4, 0x0A000101, 40_000)),
    "sweep": Shape(
        5_000_000, lambda n: (0xC0000201, 0x0A000000 + n % 10**6, 40_000 + n // 10**6), SYN
    ),
    # Every packet has a source and a target of its own, which fills every table.
    "scattered": Shape(
        5_000_000, lambda n: (scatter(n), scatter(n + 10**9), 1024 + n % 60_000), SYN
    ),
    "flood-x1": Shape(2_500_000, lambda n: (scatter(n), 0xC0000201, 1024 + n % 60_000), SYN),
    "flood-x10": Shape(25_000_000, lambda n: (scatter(n), 0xC0000201, 1024 + n % 60_000), SYN),
}
