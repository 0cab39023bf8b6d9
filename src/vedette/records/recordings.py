"""Traffic with its truth, as training and evaluation use it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vedette.records import packets as p
from vedette.records.packets import Table
from vedette.records.taxonomy import SUBTYPES, Family

TRUTHS = ("benign", *SUBTYPES, *(family for family in Family if family not in SUBTYPES))
"""What a packet can be labelled as: benign, a subtype, or a family with no subtype given."""

_IPV6_PREFIX = 0x2001_0DB8 << 32
_ICMPV6_TYPES = np.arange(256, dtype=np.uint16)
_ICMPV6_TYPES[[0, 3, 8, 11]] = 129, 1, 128, 3


def family_of(truth: str) -> Family:
    return SUBTYPES[truth].family if truth in SUBTYPES else Family(truth)


@dataclass(frozen=True, slots=True)
class Recording:
    packets: Table
    truth: NDArray[np.int8]  # an index into TRUTHS; negated for what the victim sends back

    @classmethod
    def benign(cls, packets: Table) -> Self:
        return cls(packets, np.zeros(len(packets), np.int8))

    @classmethod
    def merged(cls, recordings: Iterable["Recording"]) -> Self:
        parts = list(recordings)
        packets = join_packets(part.packets for part in parts)
        order = np.argsort(packets["time"], kind="stable")
        return cls(packets.take(order), np.concatenate([part.truth for part in parts])[order])

    def where(self, kept: NDArray[np.bool_]) -> Self:
        return replace(self, packets=self.packets.compress(kept), truth=self.truth[kept])

    def shifted(self, nanoseconds: int) -> Self:
        packets = self.packets.copy()
        packets["time"] += nanoseconds
        return replace(self, packets=packets)

    def readdressed(self, mask: int) -> Self:
        """Other addresses in the same subnets: the low 32 bits of each, XOR the mask."""
        packets = self.packets.copy()
        packets["src_lo"] ^= np.uint64(mask)
        packets["dst_lo"] ^= np.uint64(mask)
        return replace(self, packets=packets)

    def as_ipv6(self) -> Self:
        """Each IPv4 /24 becomes a /64 of the documentation prefix. ARP stays as it is."""
        packets = self.packets.copy()
        chosen = (packets["src_hi"] == 0) & (packets["src_lo"] >> 32 == p.IPV4_MAPPED >> 32)
        chosen &= packets["protocol"] != p.ARP
        for end in ("src", "dst"):
            address = packets[f"{end}_lo"][chosen] & np.uint64(0xFFFF_FFFF)
            packets[f"{end}_hi"][chosen] = address >> np.uint64(8) | np.uint64(_IPV6_PREFIX)
            packets[f"{end}_lo"][chosen] = address & np.uint64(0xFF)
        quoting = chosen & (packets["marks"] & p.QUOTES > 0)
        packets["payload"][quoting] += 20
        packets["length"][quoting] += 20
        packets["length"][chosen] += 20
        packets["length"][chosen & (packets["marks"] & p.FRAGMENT > 0)] += 8
        icmp = chosen & (packets["protocol"] == p.ICMP)
        packets["protocol"][icmp] = p.ICMPV6
        packets["src_port"][icmp] = _ICMPV6_TYPES[packets["src_port"][icmp]]
        packets["ack"][icmp & (packets["ack"] == p.ICMP)] = p.ICMPV6
        return replace(self, packets=packets)


def join_packets(batches: Iterable[Table]) -> Table:
    # Joining raw bytes is several times faster than joining field by field.
    raw = [batch.view(np.uint8) for batch in batches]
    return np.concatenate([np.empty(0, np.uint8), *raw]).view(p.PACKET)
