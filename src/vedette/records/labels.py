"""A label says that the traffic between some hosts, for a time, was an attack."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.records.addresses import Network
from vedette.records.packets import Table, address_halves
from vedette.records.recordings import TRUTHS

LABEL_COLUMNS = ("attackers", "targets", "start", "end", "family")
_SCRAMBLE = np.uint64(0x9E37_79B9_7F4A_7C15)


@dataclass(frozen=True, slots=True)
class Label:
    truth: str  # one of TRUTHS
    attackers: tuple[Network, ...] = ()  # none stands for anyone but the targets
    targets: tuple[Network, ...] = ()  # none stands for anyone
    start: int | None = None
    end: int | None = None  # inclusive


def truth_of(
    packets: Table, labels: Sequence[Label], span: tuple[str, str] = ("time", "time")
) -> NDArray[np.int8]:
    """As in `Recording.truth`. Where labels overlap, the last one wins.

    For connections in place of packets, `span` names the columns of their first and last times.
    """
    truth = np.zeros(len(packets), np.int8)
    for label in labels:
        during = np.ones(len(packets), np.bool_)
        if label.start is not None:
            during &= packets[span[1]] >= label.start
        if label.end is not None:
            during &= packets[span[0]] <= label.end
        if not during.any():
            continue
        for sign, attacker, target in ((-1, "dst", "src"), (1, "src", "dst")):
            fits = within(packets, attacker, label.attackers) & within(
                packets, target, label.targets
            )
            if label.targets and not label.attackers:
                fits &= ~within(packets, attacker, label.targets)
            truth[during & fits] = sign * TRUTHS.index(label.truth)
    return truth


def within(rows: Table, end: str, networks: Iterable[Network]) -> NDArray[np.bool_]:
    """Whether the "src" or "dst" of each row is in any of the networks; true if there are none."""
    by_size = defaultdict(list)
    for network in networks:
        by_size[network.num_addresses].append(address_halves(str(network.network_address)))
    found = np.full(len(rows), not by_size)
    for size, bases in by_size.items():
        mask_hi, mask_lo = map(np.uint64, divmod((1 << 128) - size, 1 << 64))
        addresses = address_key(rows[f"{end}_hi"] & mask_hi, rows[f"{end}_lo"] & mask_lo)
        found |= np.isin(addresses, address_key(*np.array(bases, np.uint64).T))
    return found


def address_key(hi: Table, lo: Table) -> Table:
    """Two words as one, for matching labels, where nobody gains by a collision."""
    mixed = hi * _SCRAMBLE
    return (mixed ^ mixed >> np.uint64(29)) * _SCRAMBLE + lo
