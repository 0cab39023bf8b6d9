"""Real attacks inside real benign traffic, so that being alone in a file is no signal."""

from collections.abc import Sequence

import numpy as np

from vedette.records import packets as p
from vedette.records.packets import SECOND, Table
from vedette.records.recordings import Recording

_MARGIN = 60 * SECOND
_MOST_TRIES = 50_000


def mixed_into(
    attack: Recording, benign: Sequence[Recording], packets: int, rng: np.random.Generator
) -> Recording:
    """Lay copies of benign recordings, each under other addresses, over the time of an attack.

    The first two copies are moved onto the victim and the attacker, which then have lives of their
    own. Copies are added until there are `packets` of them.
    """
    hostile = attack.packets[attack.truth > 0]
    first, last = int(hostile["time"].min()) - _MARGIN, int(hostile["time"].max()) + _MARGIN
    hosts = [_busiest(hostile, "dst"), _busiest(hostile, "src")] if len(hostile) else []
    parts = [attack]
    for _ in range(_MOST_TRIES):
        copy = benign[int(rng.integers(len(benign)))]
        pivot = int(rng.choice(copy.packets["time"]))
        shift = int(rng.integers(first, last)) - pivot
        copy = copy.where(np.abs(copy.packets["time"] + shift - (first + last) // 2) < last - first)
        mask = hosts.pop(0) ^ _busiest(copy.packets, "dst") if hosts else int(rng.integers(1 << 32))
        parts.append(copy.shifted(shift).readdressed(mask))
        packets -= len(copy.packets)
        if packets <= 0:
            break
    return Recording.merged(parts)


def _busiest(packets: Table, end: str) -> int:
    hosts, counts = np.unique(packets[f"{end}_lo"] & np.uint64(0xFFFF_FFFF), return_counts=True)
    return int(hosts[counts.argmax()])


def one_way(recording: Recording, rng: np.random.Generator) -> Recording:
    """As a tap on one fibre sees it: only what an attacker sends, or only one side of each flow."""
    if recording.truth.any():
        return recording.where(recording.truth >= 0)
    return directions(recording)[int(rng.random() >= 0.6)]


def directions(recording: Recording) -> tuple[Recording, Recording]:
    """What goes to the lower port of each flow, and what comes back."""
    packets = recording.packets
    to_server = (packets["dst_port"] < packets["src_port"]) | (packets["protocol"] == p.ARP)
    return recording.where(to_server), recording.where(~to_server)
