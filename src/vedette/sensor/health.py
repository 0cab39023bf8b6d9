"""Noticing that the sensor is blind or half blind, so that its silence is not taken for safety."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vedette.config.sensor import SensorSettings
from vedette.records.health import Fault, Link
from vedette.records.judgements import Coverage
from vedette.records.packets import SYN, TCP, Table
from vedette.records.times import SECOND

SPAN = 60 * SECOND  # faults describe this much of the past
_ENOUGH = 20  # connections or segments, before a share of them means anything
_SAMPLE = 512
_COPY_GAP = 2_000_000  # nanoseconds: a retransmission takes longer
_IDENTITY = ("src_lo", "dst_lo", "src_port", "dst_port", "seq", "ack", "payload", "flags")


@dataclass(frozen=True, slots=True)
class Reading:
    """Running totals at one moment."""

    time: int
    links: Sequence[Link]
    coverage: Coverage
    segments: int = 0  # distinct TCP segments in the samples
    copied: int = 0  # those of them that were seen again at once


def count_copies(packets: Table) -> tuple[int, int]:
    """Among the first packets, the distinct TCP segments and how many of those come twice.

    Bare acknowledgements repeat by design, and a flood's one packet counts once however often it
    is sent.
    """
    sample = packets[:_SAMPLE]
    sample = sample[
        (sample["protocol"] == TCP) & ((sample["payload"] > 0) | (sample["flags"] == SYN))
    ]
    if not len(sample):
        return 0, 0
    keys = np.stack([sample[name].astype(np.uint64) for name in _IDENTITY])
    order = np.lexsort(keys)
    keys, times = keys[:, order], sample["time"][order]
    new = np.r_[True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)]
    second = new[:-1] & ~new[1:] & (np.abs(np.diff(times)) < _COPY_GAP)
    return int(new.sum()), int(second.sum())


class Health:
    def __init__(self, settings: SensorSettings, first: Reading) -> None:
        self._silence = settings.silence_seconds * SECOND
        self._readings = deque([first])
        self._heard = {link.name: (link.packets, first.time) for link in first.links}

    def faults(self, now: Reading) -> list[Fault]:
        readings = self._readings
        readings.append(now)
        while len(readings) > 2 and abs(now.time - readings[1].time) >= SPAN:
            readings.popleft()
        then = readings[0]
        pairs = zip(then.links, now.links, strict=True)
        faults = [fault for pair in pairs for fault in self._of_link(*pair, now.time)]
        return faults + list(_of_traffic(then, now))

    @property
    def mirrored(self) -> bool:
        """Whether most of the recent traffic was addressed to other machines."""
        then, now = self._readings[0].links, self._readings[-1].links
        foreign = sum(link.foreign for link in now) - sum(link.foreign for link in then)
        packets = sum(link.packets for link in now) - sum(link.packets for link in then)
        return foreign > packets / 2

    def _of_link(self, then: Link, link: Link, now: int) -> Iterator[Fault]:
        name = link.name
        count, heard = self._heard[name]
        if link.packets != count or heard > now:
            self._heard[name] = count, heard = link.packets, now
        if link.trouble:
            yield Fault("down", name, f"{name} {link.trouble}")
        elif now - heard >= self._silence:
            yield Fault(
                "silent", name, f"{name} has had no packet for {(now - heard) // SECOND:,} s"
            )
        packets = link.packets - then.packets
        if dropped := link.dropped - then.dropped:
            yield Fault("drops", name, f"{name} lost {dropped:,} packets in the last minute")
        if packets >= 1000 and (share := (link.skipped - then.skipped) / packets) > 0.9:
            yield Fault(
                "unreadable", name, f"{share:.0%} of the frames on {name} are not readable IP"
            )


def _of_traffic(then: Reading, now: Reading) -> Iterator[Fault]:
    old, new = then.coverage, now.coverage
    established = new.established_connections - old.established_connections
    one_way = new.one_way_connections - old.one_way_connections
    if established >= _ENOUGH and one_way > 0.8 * established:
        message = f"only one direction was seen of {one_way:,} of {established:,} TCP connections"
        yield Fault("one-way", "", f"{message}: is half of the mirror missing?")
    segments, copied = now.segments - then.segments, now.copied - then.copied
    if segments >= _ENOUGH and copied > 0.3 * segments:
        message = f"{copied / segments:.0%} of TCP segments are seen twice"
        yield Fault("duplicated", "", f"{message}: capture each packet at one point only")
    forgotten = new.shed_connections - old.shed_connections + new.shed_windows - old.shed_windows
    if forgotten:
        message = f"{forgotten:,} connections and windows were forgotten early in the last minute"
        yield Fault("full", "", f"{message}: raise the caps in [detection]")
