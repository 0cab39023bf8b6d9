"""Community ID, version 1, with the default seed of 0.

`hashlib` would take longer over a flow than the rest of the meter does. The message always fits
one SHA-1 block, so many flows are hashed side by side, in loops that compile to vector code.
"""

from typing import Any

import numpy as np

from vedette.features.flows.names import is_ipv4
from vedette.features.flows.table import FlowTable, flow_numbered, icmp_partner
from vedette.kernels import inlined, kernel, step
from vedette.records.packets import WITH_PORTS, Row, Table

LINE = 31  # "1:", 28 characters of base64 and a newline
_LANES = 64
_ROUNDS, _BLOCK_WORDS = 80, 16
_INITIAL = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0], np.uint32)
_BASE64 = np.frombuffer(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", np.uint8
)
_ONE, _COLON, _PADDING, _NEWLINE = b"1:=\n"


def new_scratch() -> Table:
    """Rows for the message schedule, then for each value that the rounds produce."""
    return np.zeros((2 * _ROUNDS + 5) * _LANES, np.uint32)


@kernel
def write_community_ids(table: FlowTable, first: int, lines: Table, scratch: Table) -> None:
    """Fill each row of `lines` with the ID of one flow, from number `first`."""
    for start in range(0, len(lines), _LANES):
        lanes = min(_LANES, len(lines) - start)
        for cell in range(_BLOCK_WORDS * _LANES):
            scratch[cell] = 0
        for lane in range(lanes):
            _write_message(flow_numbered(table, first + start + lane), scratch, lane)
        _hash(scratch)
        for lane in range(lanes):
            _write_base64(scratch, lane, lines[start + lane])


@inlined
def _write_message(flow: Row, scratch: Table, lane: int) -> None:
    one, other = (flow.src_hi, flow.src_lo), (flow.dst_hi, flow.dst_lo)
    ports = flow.src_port, flow.dst_port
    partner = icmp_partner(flow)
    if partner != -1 and (one > other or (one == other and ports[0] > ports[1])):
        one, other, ports = other, one, (ports[1], ports[0])
    at = 1  # in 16-bit halves of a word, after the seed
    if is_ipv4(flow):
        at = _append(scratch, lane, at, one[1], 2)
        at = _append(scratch, lane, at, other[1], 2)
    else:
        for half in (one[0], one[1], other[0], other[1]):
            at = _append(scratch, lane, at, half, 4)
    at = _append(scratch, lane, at, flow.protocol << 8, 1)
    if partner != -2 or flow.protocol in WITH_PORTS:
        at = _append(scratch, lane, at, ports[0] << 16 | ports[1], 2)
    _append(scratch, lane, at, 0x8000, 1)
    scratch[(_BLOCK_WORDS - 1) * _LANES + lane] = 16 * at


@inlined
def _append(scratch: Table, lane: int, at: int, value: int, halves: int) -> int:
    for place in range(halves):
        half = np.int64(value) >> 16 * (halves - 1 - place) & 0xFFFF
        scratch[(at + place) // 2 * _LANES + lane] |= half if (at + place) & 1 else half << 16
    return at + halves


@inlined
def _rotate(word: Any, bits: int) -> Any:
    return np.uint32(np.uint32(word) << bits | np.uint32(word) >> (32 - bits))


@inlined
def _back(scratch: Table, cell: int, rows: int) -> Any:
    return scratch[np.uint64(cell - rows * _LANES)]


@step
def _hash(scratch: Table) -> None:
    """SHA-1, with its five registers written as the last five values of the first."""
    for cell in range(_BLOCK_WORDS * _LANES, _ROUNDS * _LANES):
        near = _back(scratch, cell, 3) ^ _back(scratch, cell, 8)
        far = _back(scratch, cell, 14) ^ _back(scratch, cell, 16)
        scratch[cell] = _rotate(near ^ far, 1)
    for register in range(5):
        value = _rotate(_INITIAL[register], 2) if register >= 2 else _INITIAL[register]
        for lane in range(_LANES):
            scratch[(_ROUNDS + 4 - register) * _LANES + lane] = value
    _twenty_rounds(scratch, 0, 0x5A827999)
    _twenty_rounds(scratch, 1, 0x6ED9EBA1)
    _twenty_rounds(scratch, 2, 0x8F1BBCDC)
    _twenty_rounds(scratch, 3, 0xCA62C1D6)


@inlined
def _twenty_rounds(scratch: Table, quarter: int, constant: int) -> None:
    start = (_ROUNDS + 5 + 20 * quarter) * _LANES
    for cell in range(start, start + 20 * _LANES):
        a, b = _back(scratch, cell, 1), _back(scratch, cell, 2)
        c, d = _rotate(_back(scratch, cell, 3), 30), _rotate(_back(scratch, cell, 4), 30)
        e, word = _rotate(_back(scratch, cell, 5), 30), _back(scratch, cell, _ROUNDS + 5)
        if quarter == 0:
            blend = d ^ (b & (c ^ d))
        elif quarter == 2:
            blend = (b & c) | (d & (b | c))
        else:
            blend = b ^ c ^ d
        scratch[np.uint64(cell)] = _rotate(a, 5) + blend + e + word + np.uint32(constant)


@inlined
def _digest_word(scratch: Table, lane: int, register: int) -> Any:
    value = scratch[(2 * _ROUNDS + 4 - register) * _LANES + lane]
    total = (_rotate(value, 30) if register >= 2 else value) + _INITIAL[register]
    return np.int64(total) & 0xFFFFFFFF


@inlined
def _write_base64(scratch: Table, lane: int, line: Table) -> None:
    line[0], line[1], line[LINE - 2], line[LINE - 1] = _ONE, _COLON, _PADDING, _NEWLINE
    at, bits, held = 2, 0, 0
    for register in range(5):
        bits, held = bits << 32 | _digest_word(scratch, lane, register), held + 32
        while held >= 6:
            held -= 6
            line[at] = _BASE64[bits >> held & 63]
            at += 1
    line[at] = _BASE64[bits << (6 - held) & 63]
