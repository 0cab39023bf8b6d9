"""Keeping a flood from filling the tables.

Past a rate of new connections to one target, a source seen for the first time leaves only a
fingerprint and a count, and one in `STRIDE` is tracked to describe the rest. A source that comes
back is tracked in full, so a quiet attack beside the flood loses at most its first packet.
"""

import numpy as np

from vedette.features.behaviour import index, windows
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.connections import is_opening
from vedette.features.behaviour.tables import Tables
from vedette.kernels import inlined, prefetch, step
from vedette.records import packets as p
from vedette.records.packets import SECOND, Row

FLOODED = 8192  # connections to a target, decayed over QUICK seconds: about 3,200 a second
STRIDE = 64


@inlined
def weigh(tables: Tables, packet: Row, port: int) -> float:
    """How many connections the one this packet begins should stand for; 0 if it is shed."""
    meter = tables.meter[0]
    if meter.opened < FLOODED // 4 and meter.now >= meter.shedding_until:
        return 1.0
    number = index.window_row(tables, index.window_key(t.TARGET, packet, 0, packet.protocol))
    if number < 0 or tables.windows[number].quick_connections < FLOODED:
        return 0.0 if _answers_a_stub(tables, packet) else 1.0
    meter.shedding_until = meter.now + 2 * SECOND
    if _note_source(tables, packet.src_hi, packet.src_lo, True):
        return 1.0
    target = tables.windows[number]
    if target.connections % STRIDE == 0:
        return float(STRIDE)
    for kind in (t.SERVICE, t.TARGET, t.SUBNET):
        key = index.window_key(kind, packet, port, packet.protocol)
        number = index.row_in(tables.window_index, index.find_window(tables, key)[0])
        if number >= index.STAND_IN:
            windows.relieve(tables, number - index.STAND_IN, kind)
            number = tables.meter[0].windows - 1
        if number >= 0:
            window = tables.windows[number]
            windows.count_connection(window, meter.now)
            windows.count_packets(window, 1, np.float32(packet.length), meter.now)
            window.fan += kind != t.SUBNET
    return 0.0


@inlined
def prefetch_stub(tables: Tables, packet: Row) -> None:
    digest = index.host_digest(tables.keys, packet.src_hi, packet.src_lo, 0)
    prefetch(tables.stubs, _stub_slot(tables, digest))


@inlined
def _stub_slot(tables: Tables, digest: np.uint64) -> int:
    return int(np.int64(digest)) & (len(tables.stubs) - 1)


@inlined
def _note_source(tables: Tables, hi: np.uint64, lo: np.uint64, remember: bool) -> bool:
    """Whether a source has been seen during the flood."""
    digest = index.host_digest(tables.keys, hi, lo, 0)
    slot, fingerprint = _stub_slot(tables, digest), np.uint32(digest >> np.uint64(32))
    seen = tables.stubs[slot] == fingerprint
    if remember:
        tables.stubs[slot] = fingerprint
    return bool(seen)


@step
def _answers_a_stub(tables: Tables, packet: Row) -> bool:
    """Whether this is a flooded host's reply to a packet that was shed."""
    if tables.meter[0].now >= tables.meter[0].shedding_until or is_opening(packet):
        return False
    protocol = int(np.int64(packet.ack if packet.marks & p.QUOTES else packet.protocol))
    nobody = np.uint64(0)
    sender = (nobody, nobody, packet.src_hi, packet.src_lo, 0, protocol, t.TARGET)
    number = index.window_row(tables, sender)
    flooded = number >= 0 and tables.windows[number].quick_connections >= FLOODED
    return bool(flooded and _note_source(tables, packet.dst_hi, packet.dst_lo, False))
