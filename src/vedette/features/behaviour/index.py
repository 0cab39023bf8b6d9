"""Finding connections and windows by key.

An index is an open-addressed array, never more than half full. A slot holds the upper half of the
key's hash, and the row's number plus one. In the window index, numbers from `STAND_IN` on are
those of connections that stand in for windows.

A search starts at the head of a cache line and compares its eight slots at once, so it nearly
always costs one load and no mispredicted branch.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from vedette.features.behaviour.connections import is_rare
from vedette.features.behaviour.tables import (
    PAIR,
    RARE,
    SERVICE,
    SOURCE,
    SUBNET,
    SWEEP,
    TARGET,
    Tables,
)
from vedette.kernels import aligned_zeros, inlined, kernel, mix, prefetch
from vedette.records.packets import IPV4_MAPPED, Row, Table

Key = tuple[np.uint64, np.uint64, np.uint64, np.uint64, int, int, int]
"""Source, target, port, protocol and kind."""

STAND_IN = 1 << 30
_HALF = np.uint64(32)
_LOWER = np.uint64(0xFFFF_FFFF)
_ZERO = np.uint64(0)
_LINE = 8  # slots
_BLOCK = 1024  # slots renumbered at a time; an index has a multiple of this


def new_index(slots: int) -> Table:
    return aligned_zeros(slots, np.dtype(np.uint64))


def _compare_line(_: Any, index: Any, line: Any, digest: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, first = context.make_array(index)(context, builder, arguments[0]), arguments[1]
        if context.enable_boundscheck:
            for edge in (first, builder.add(first, first.type(_LINE - 1))):
                cgutils.do_boundscheck(context, builder, edge, array.nitems)
        words = ir.VectorType(ir.IntType(64), _LINE)
        address = builder.bitcast(builder.gep(array.data, [first]), words.as_pointer())
        slots, wanted = builder.load(address, align=8), words(None)
        for lane in range(_LINE):
            wanted = builder.insert_element(wanted, arguments[2], ir.IntType(32)(lane))
        alike = builder.icmp_unsigned("<", builder.xor(slots, wanted), words([1 << 32] * _LINE))
        stops = builder.or_(alike, builder.icmp_unsigned("==", slots, words(None)))
        return builder.zext(builder.bitcast(stops, ir.IntType(_LINE)), ir.IntType(64))

    return types.int64(index, types.int64, types.uint64), generate


_stops = intrinsic(_compare_line)
"""In a kernel, give a bit for each slot of a line that is empty or holds the hash."""


@inlined
def _home(index: Table, digest: np.uint64) -> int:
    """It depends on the upper half alone, so an entry can be moved without its key."""
    return int(np.int64((digest >> _HALF) * np.uint64(len(index)) >> _HALF)) & -_LINE


@inlined
def _search(index: Table, digest: np.uint64, slot: int) -> int:
    """The first slot from this one on that is empty or holds the hash."""
    while True:
        slot &= len(index) - 1
        stops = _stops(index, slot & -_LINE, digest) >> slot % _LINE
        if stops:
            return int(slot + trailing_zeros(stops))
        slot = (slot & -_LINE) + _LINE


@inlined
def first_match(index: Table, digest: np.uint64) -> int:
    """The first slot that holds a hash, or else the one that is free for it."""
    return _search(index, digest, _home(index, digest))


@inlined
def next_match(index: Table, digest: np.uint64, slot: int) -> int:
    return _search(index, digest, slot + 1)


@inlined
def row_in(index: Table, slot: int) -> int:
    """The row that a slot names, or -1 if it is empty."""
    return int(np.int64(index[np.uint64(slot)] & _LOWER)) - 1


@inlined
def prefetch_slot(index: Table, digest: np.uint64) -> None:
    prefetch(index, _home(index, digest))


@inlined
def fill(index: Table, slot: int, digest: np.uint64, row: int) -> None:
    index[slot] = digest >> _HALF << _HALF | np.uint64(row + 1)


def renumber(index: Table, rows: Table, stand_ins: Table) -> int:
    """Give each entry its row's new number, or drop it if that is -1. Gives the number kept."""
    moved = np.where(stand_ins < 0, stand_ins, stand_ins + STAND_IN)
    numbers = np.concatenate([np.full(1, -1, np.int32), rows, moved]) + 1
    displaced = np.empty(len(index) // 2, np.uint64)
    scratch = np.empty(_BLOCK + 1, np.uint64), np.empty(_BLOCK // _LINE, np.int64)
    kept, count = _renumber(index, numbers, len(rows), displaced, *scratch)
    _file(index, displaced[:count])
    return kept


def enlarged(index: Table, slots: int) -> Table:
    larger = new_index(slots)
    _file(larger, index[index != 0])
    return larger


@kernel
def _renumber(
    index: Table, numbers: Table, rows: int, displaced: Table, entries: Table, filled: Table
) -> tuple[int, int]:
    """Refill each block with the entries that stay, leaving out those that overflow their line.

    Gives the number that stay, and the number of them that are in `displaced`.
    """
    kept = overflowed = 0
    for start in range(0, len(index), _BLOCK):
        block = index[start : start + _BLOCK]
        count = _take_entries(block, entries)
        for place in range(count):
            old = row_in(entries, place) + 1
            new = numbers[np.uint64((old & (STAND_IN - 1)) + old // STAND_IN * rows)]
            entries[place] = entries[place] >> _HALF << _HALF | np.uint64(new)
        count = _take_entries(entries[:count], entries)
        for line in range(len(filled)):
            filled[line] = 0
        for entry in entries[:count]:
            line = (_home(index, entry) - start) // _LINE
            if 0 <= line < len(filled) and filled[line] < _LINE:
                block[line * _LINE + filled[line]] = entry
                filled[line] += 1
            else:
                displaced[overflowed] = entry
                overflowed += 1
        kept += count
    return kept, overflowed


@inlined
def _take_entries(slots: Table, entries: Table) -> int:
    """Move those that name a row to the start of `entries`, without a branch on any of them."""
    count = 0
    for slot in range(len(slots)):
        entry, slots[slot] = slots[slot], 0
        entries[np.uint64(count)] = entry
        count += entry & _LOWER != 0
    return count


@kernel
def _file(index: Table, entries: Table) -> None:
    for entry in entries:
        slot = first_match(index, entry)
        while index[slot]:
            slot = next_match(index, entry, slot)
        index[slot] = entry


@inlined
def host_digest(keys: Table, hi: np.uint64, lo: np.uint64, extra: int) -> np.uint64:
    return np.uint64(mix(mix(hi ^ keys[0], lo ^ keys[1]) ^ np.uint64(extra), keys[2]))


@inlined
def connection_digest(keys: Table, ends: Row, protocol: int, source: int, target: int) -> np.uint64:
    """The same from either side. `source` and `target` are ports."""
    one = host_digest(keys, ends.src_hi, ends.src_lo, source << 8 | protocol)
    return one + host_digest(keys, ends.dst_hi, ends.dst_lo, target << 8 | protocol)


@inlined
def find_connection(
    tables: Tables, packet: Row, protocol: int, source: int, target: int, digest: np.uint64
) -> tuple[int, int]:
    """The slot that names the packet's connection or is free for it, and the packet's side."""
    index = tables.connection_index
    sender = (packet.src_hi, packet.src_lo, np.int64(source))
    receiver = (packet.dst_hi, packet.dst_lo, np.int64(target))
    slot = first_match(index, digest)
    while index[slot]:
        known = tables.connections[row_in(index, slot)]
        client = (known.src_hi, known.src_lo, np.int64(known.src_port))
        server = (known.dst_hi, known.dst_lo, np.int64(known.dst_port))
        if known.protocol == protocol:
            if _same(sender, client) and _same(receiver, server):
                return slot, 0
            if _same(sender, server) and _same(receiver, client):
                return slot, 1
        slot = next_match(index, digest, slot)
    return slot, 0


End = tuple[np.uint64, np.uint64, np.int64]


@inlined
def _same(one: End, other: End) -> bool:
    return bool(one[0] == other[0] and one[1] == other[1] and one[2] == other[2])


@inlined
def window_key(kind: int, ends: Row, port: int, protocol: int) -> Key:
    """The key of one kind of window for traffic between the ends; unused parts are zero."""
    src_hi, src_lo, dst_hi, dst_lo = ends.src_hi, ends.src_lo, ends.dst_hi, ends.dst_lo
    if kind == SERVICE or kind >= TARGET:
        src_hi = src_lo = _ZERO
    if kind == SWEEP or kind == SOURCE:
        dst_hi = dst_lo = _ZERO
    if kind == SUBNET:
        ipv4 = dst_hi == 0 and dst_lo & ~_LOWER == IPV4_MAPPED
        dst_lo = dst_lo & ~np.uint64(0xFF) if ipv4 else _ZERO
    if kind == PAIR or kind >= SOURCE:
        port = 0
    protocol = RARE if is_rare(protocol) else int(np.int64(protocol))
    return src_hi, src_lo, dst_hi, dst_lo, int(np.int64(port)), protocol, kind


@inlined
def window_digest(keys: Table, key: Key) -> np.uint64:
    source = mix(key[0] ^ keys[0], key[1] ^ keys[1])
    target = mix(key[2] ^ keys[2], key[3] ^ keys[3])
    return np.uint64(mix(source ^ np.uint64(key[4] << 16 | key[5] << 8 | key[6]), target))


@inlined
def key_of(kind: int, connection: Row) -> Key:
    return window_key(kind, connection, connection.dst_port, connection.protocol)


@inlined
def find_window(tables: Tables, key: Key) -> tuple[int, np.uint64]:
    """The slot that names the window or its stand-in, or is free for it, and the key's hash."""
    digest = window_digest(tables.keys, key)
    return find_hashed(tables, key, digest), digest


@inlined
def find_hashed(tables: Tables, key: Key, digest: np.uint64) -> int:
    index = tables.window_index
    slot = first_match(index, digest)
    while index[slot] and not _names(tables, row_in(index, slot), key):
        slot = next_match(index, digest, slot)
    return slot


@inlined
def _names(tables: Tables, row: int, key: Key) -> bool:
    if row >= STAND_IN:
        known = key_of(key[6], tables.connections[row - STAND_IN])
    else:
        w = tables.windows[row]
        port, protocol, kind = (
            int(np.int64(w.port)),
            int(np.int64(w.protocol)),
            int(np.int64(w.kind)),
        )
        known = w.src_hi, w.src_lo, w.dst_hi, w.dst_lo, port, protocol, kind
    addresses = (
        (known[0] ^ key[0]) | (known[1] ^ key[1]) | (known[2] ^ key[2]) | (known[3] ^ key[3])
    )
    return bool(not addresses and known[4] == key[4] and known[5] == key[5] and known[6] == key[6])


@inlined
def window_row(tables: Tables, key: Key) -> int:
    """The window's row, or -1 if there is none or only a stand-in."""
    row = row_in(tables.window_index, find_window(tables, key)[0])
    return row if row < STAND_IN else -1
