"""Attempts on the site's hosts that came to nothing: too few for an alert, but they add up.

The detection thread only copies out the first packets of handshakes and pings, up to a cap.
"""

from collections import deque
from collections.abc import Callable

import numpy as np
import polars as pl

from vedette.fleet.reports import MOST_PROBES, Probe
from vedette.records import packets as p

_MOST_PACKETS = 100_000  # of each kind, between two summaries
_MOST_FOR_A_TARGET = 20  # forged sources would otherwise fill every summary
_PATIENCE = 4 * p.SECOND  # for an answer, with a repeated SYN
_ENDS = ["src_hi", "src_lo", "dst_hi", "dst_lo"]
_PING = -1  # in place of a port


class Probes:
    def __init__(self) -> None:
        self._attempts: deque[p.Table] = deque()
        self._answers: deque[p.Table] = deque()
        self._held = [0, 0]
        self._waiting = self._answered = _frame([], answers=False)
        self._latest = 0

    def tap(self, packets: p.Table) -> None:
        self._latest = int(packets["time"][-1])
        if min(self._held) > _MOST_PACKETS:
            return
        protocol, flags = packets["protocol"], packets["flags"]
        chosen = (flags & p.SYN).astype(bool) | (protocol == p.ICMP) | (protocol == p.ICMPV6)
        if not len(rows := np.flatnonzero(chosen)):
            return
        protocol, flags, kind = protocol[rows], flags[rows], packets["src_port"][rows]
        tcp, six = protocol == p.TCP, protocol == p.ICMPV6
        attempt = np.where(tcp, flags & p.ACK == 0, kind == np.where(six, 128, 8))
        answer = np.where(tcp, ~attempt, kind == np.where(six, 129, 0))
        for place, (queue, mask) in enumerate(((self._attempts, attempt), (self._answers, answer))):
            if self._held[place] <= _MOST_PACKETS and len(some := packets.take(rows[mask])):
                queue.append(some)
                self._held[place] += len(some)

    def summary(self, ours: Callable[[str], bool], idle: int = 0) -> tuple[Probe, ...]:
        """What has gone unanswered since the last one. `idle` is time known to have passed."""
        held, self._held = self._held, [0, 0]
        attempts, answers = (
            _frame([queue.popleft() for _ in range(len(queue))], answers=queue is self._answers)
            for queue in (self._attempts, self._answers)
        )
        key = [*_ENDS, "port"]
        known, self._answered = pl.concat([self._answered, answers]), answers
        vain = pl.concat([self._waiting, attempts]).join(known, key, how="anti").unique(key)
        if held[1] > _MOST_PACKETS:  # answers were missed, so nothing can be called unanswered
            vain = vain.clear()
        ripe = pl.col("time") <= self._latest + idle - _PATIENCE
        self._waiting = vain.filter(~ripe).head(_MOST_PACKETS)
        shuffled = vain.filter(ripe).sample(fraction=1, shuffle=True)
        probes = []
        for row in shuffled.group_by(_ENDS[2:]).head(_MOST_FOR_A_TARGET).head(20_000).to_dicts():
            if ours(target := p.address_text(row["dst_hi"], row["dst_lo"])):
                source = p.address_text(row["src_hi"], row["src_lo"])
                probes.append(Probe(source, target, None if row["port"] == _PING else row["port"]))
            if len(probes) == MOST_PROBES:
                break
        return tuple(probes)


def _frame(batches: list[p.Table], *, answers: bool) -> pl.DataFrame:
    """An answer is turned round, so that it equals its attempt."""
    rows = np.concatenate(batches) if batches else np.empty(0, p.PACKET)
    names = [*_ENDS[2:], *_ENDS[:2]] if answers else _ENDS
    port = rows["src_port" if answers else "dst_port"].astype(np.int32)
    return pl.DataFrame(
        {
            **{end: rows[name].copy() for end, name in zip(_ENDS, names, strict=True)},
            "port": np.where(rows["protocol"] == p.TCP, port, _PING),
            "time": rows["time"].copy(),
        }
    )
