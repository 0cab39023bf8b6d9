"""The account of every packet read: decoded, or skipped for a reason."""

from dataclasses import dataclass, field

import numpy as np

from vedette.records.packets import Row

# Kernels give a reason as a negative number, in place of a result.
NOT_IP, CUT_SHORT, MALFORMED, ENCRYPTED, TOO_DEEP, UNKNOWN_LINK, NO_PACKET = range(-1, -8, -1)
_REASONS = (
    "not IP",
    "cut short before the end of the IP header",
    "malformed IP header",
    "encrypted 802.11",
    "too many tags or labels",
    "unsupported link type",
    "custom or journal block",
)

COUNTS = np.dtype(
    [
        ("skipped", "i8", len(_REASONS)),
        *((name, "i8") for name in ("arp", "first", "last", "unknown_link")),
    ]
)


class CaptureWarning(UserWarning):
    """How Python functions pass on a tally's warnings."""


@dataclass
class Tally:
    """`packets` is the sum of `decoded`, `arp` and all that was `skipped`."""

    packets: int = 0
    decoded: int = 0  # IP packets
    arp: int = 0
    skipped: dict[str, int] = field(default_factory=dict)  # by reason
    first: int | None = None  # the earliest time of an IP or ARP packet, in nanoseconds
    last: int | None = None  # the latest
    unknown_link: int | None = None  # a link type that was met and is not supported
    warnings: list[str] = field(default_factory=list)
    unread_bytes: int = 0  # after damage, or in a last packet that was cut off
    damaged: bool = False  # the results are partial, and the exit status must be 1

    def add(self, counts: Row, kept: int) -> None:
        """Count a batch from its `COUNTS` row and the number of rows that it gave."""
        skipped, arp, first, last, link = counts.item()
        self.packets += kept
        self.decoded += kept - arp
        self.arp += arp
        for reason, count in zip(_REASONS, skipped.tolist(), strict=True):
            if count:
                self.packets += count
                self.skipped[reason] = self.skipped.get(reason, 0) + count
        if link:
            self.unknown_link = link
        if kept:
            self.first = first if self.first is None else min(self.first, first)
            self.last = last if self.last is None else max(self.last, last)

    def describe_skipped(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())

    def describe_undecoded(self) -> str:
        """List the packets that are not among the `decoded`."""
        arp = f"{self.arp:,} ARP" if self.arp else ""
        return ", ".join(filter(None, [arp, self.describe_skipped()]))
