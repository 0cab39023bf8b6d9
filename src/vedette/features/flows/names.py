"""The columns that identify a flow. Text is written as lines of bytes, for Polars to split."""

import numpy as np

from vedette.features.flows.table import CLOSED_EARLY, FlowTable, flow_numbered, icmp_partner
from vedette.kernels import inlined, kernel, step
from vedette.records.packets import Row, Table

NUMBERS = (
    "Src Port",
    "Dst Port",
    "Protocol",
    "Timestamp",
    "ICMP Type",
    "ICMP Code",
    "Closed Early",
)
TEXTS = ("Flow ID", "Src IP", "Dst IP")
MAX_LINE = 104  # a Flow ID of two IPv6 addresses, and room to overrun by a padded number

_DOT, _COLON, _DASH, _NEWLINE, _ZERO = b".:-\n0"
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
# Each byte's digits, then dots, and their number.
_OCTETS = np.array([[*f"{n:.<4}".encode()] for n in range(256)], np.uint8)
_OCTET_SIZES = np.array([len(str(n)) for n in range(256)])


@inlined
def is_ipv4(flow: Row) -> bool:
    mapped = np.int64(flow.src_lo) >> 32 == 0xFFFF and np.int64(flow.dst_lo) >> 32 == 0xFFFF
    return bool(mapped and not flow.src_hi | flow.dst_hi)


@kernel
def write_names(table: FlowTable, first: int, numbers: Table, texts: Table) -> tuple[int, int, int]:
    """Fill a row of `numbers` for each of NUMBERS and of `texts` for each of TEXTS.

    There is one flow, from number `first`, for each column of `numbers`. Gives the texts' sizes.
    """
    ids, sources, targets = texts[0], texts[1], texts[2]
    at = source_at = target_at = 0
    for index in range(numbers.shape[1]):
        flow = flow_numbered(table, first + index)
        icmp = icmp_partner(flow) != -2
        numbers[0, index] = 0 if icmp else flow.src_port
        numbers[1, index] = 0 if icmp else flow.dst_port
        numbers[2, index], numbers[3, index] = flow.protocol, flow.time
        numbers[4, index] = flow.src_port if icmp else -1
        numbers[5, index] = flow.code if icmp else -1
        numbers[6, index] = flow.state & CLOSED_EARLY

        source_at, at = _write_address(flow.src_hi, flow.src_lo, sources, source_at, ids, at)
        target_at, at = _write_address(flow.dst_hi, flow.dst_lo, targets, target_at, ids, at)
        for part in range(3):
            at = _write_decimal(ids, at, numbers[part, index])
            ids[at] = _DASH if part < 2 else _NEWLINE
            at += 1
    return at, source_at, target_at


@inlined
def _write_address(
    hi: int, lo: int, text: Table, at: int, ids: Table, id_at: int
) -> tuple[int, int]:
    """Write an address as a line of its own column, and as a part of the Flow ID."""
    start, low = at, np.int64(lo)
    if hi == 0 and low >> 32 == 0xFFFF:
        for shift in (24, 16, 8, 0):
            octet = low >> shift & 255
            for place in range(4):
                digit = _OCTETS[octet, place]
                text[np.uint64(at + place)] = ids[np.uint64(id_at + at - start + place)] = digit
            at += _OCTET_SIZES[octet] + 1
    else:
        at = _write_ipv6(text, at, int(np.int64(hi)), int(low)) + 1
        for place in range(at - start):
            ids[id_at + place] = text[start + place]
    id_at += at - start
    text[at - 1], ids[id_at - 1] = _NEWLINE, _DASH
    return at, id_at


@inlined
def _group(hi: int, lo: int, place: int) -> int:
    return (hi if place < 4 else lo) >> (48 - 16 * (place & 3)) & 0xFFFF


@step
def _write_ipv6(text: Table, at: int, hi: int, lo: int) -> int:
    """Write the form of RFC 5952, where `::` stands for the first longest run of zero groups."""
    run, longest, gap_start = 0, 1, 8
    for place in range(8):
        run = 0 if _group(hi, lo, place) else run + 1
        if run > longest:
            longest, gap_start = run, place + 1 - run
    for place in range(8):
        in_gap = gap_start <= place < gap_start + longest
        if place == gap_start or (place and not in_gap):
            text[at] = _COLON
            at += 1
        if not in_gap:
            group = _group(hi, lo, place)
            for shift in (12, 8, 4, 0):
                text[at] = _HEX[group >> shift & 15]
                at += group >> shift != 0 or shift == 0
    if gap_start + longest == 8:
        text[at] = _COLON
        at += 1
    return at


@inlined
def _write_decimal(text: Table, at: int, number: int) -> int:
    """Write a number of up to five digits."""
    for scale in (10_000, 1000, 100, 10, 1):
        text[np.uint64(at)] = _ZERO + np.uint32(number) // np.uint32(scale) % np.uint32(10)
        at += number >= scale or scale == 1
    return at
