"""The conversations of recent first fragments, for the later pieces that have no ports.

The table is a ring of the latest first pieces, numbered from 1 and chained by hash. What it
remembers therefore depends on the traffic alone, never on the hash key.
"""

import secrets
from typing import Any, TypeAlias

import numpy as np

from vedette.kernels import mix, step
from vedette.records.packets import MIRRORED, SECOND, TUNNELLED, Row, Table

MAX_DATAGRAMS = 1 << 16
LIFETIME = 60 * SECOND

_PIECE = np.dtype(
    [
        ("digest", "u8"),  # of the datagram's addresses and identifier
        ("older", "i8"),  # the number of the previous piece in the same bucket
        ("time", "i8"),
        *((half, "u8") for half in ("src_hi", "src_lo", "dst_hi", "dst_lo")),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("protocol", "u1"),
        ("marks", "u1"),
    ],
    align=True,
)
_STATE = np.dtype([("latest", "i8"), ("key", "u8", 4)])

Fragments: TypeAlias = tuple[Table, Table, Table]
"""The ring of pieces, each bucket's newest piece, and one row of state."""


def new_fragments() -> Fragments:
    state = np.zeros(1, _STATE)
    state["key"] = np.frombuffer(secrets.token_bytes(32), np.uint64)
    return np.zeros(MAX_DATAGRAMS, _PIECE), np.zeros(MAX_DATAGRAMS, np.int64), state


@step
def datagram_digest(fragments: Fragments, packet: Row, identifier: int) -> Any:
    key = fragments[2][0].key
    source = mix(packet.src_hi ^ key[0], packet.src_lo ^ key[1])
    target = mix(packet.dst_hi ^ key[2], packet.dst_lo ^ key[3])
    return mix(mix(source, key[2] ^ identifier), target)


@step
def remember(fragments: Fragments, digest: Any, packet: Row) -> None:
    pieces, buckets, state = fragments
    state[0].latest += 1
    piece = pieces[state[0].latest % MAX_DATAGRAMS]
    bucket = digest & (MAX_DATAGRAMS - 1)
    older = buckets[bucket]
    if older > state[0].latest - MAX_DATAGRAMS and pieces[older % MAX_DATAGRAMS].digest == digest:
        older = pieces[older % MAX_DATAGRAMS].older  # so that repeats do not lengthen the chain
    piece.digest, piece.older, piece.time = digest, older, packet.time
    buckets[bucket] = state[0].latest
    piece.marks = 0
    _copy_conversation(packet, piece)


@step
def recall(fragments: Fragments, digest: int, packet: Row) -> None:
    pieces, buckets, state = fragments
    number = buckets[digest & (MAX_DATAGRAMS - 1)]
    while number > max(state[0].latest - MAX_DATAGRAMS, 0):
        piece = pieces[number % MAX_DATAGRAMS]
        if piece.digest == digest:
            if abs(packet.time - piece.time) <= LIFETIME:
                _copy_conversation(piece, packet)
            return
        number = piece.older


@step
def _copy_conversation(source: Row, target: Row) -> None:
    target.src_hi, target.src_lo = source.src_hi, source.src_lo
    target.dst_hi, target.dst_lo = source.dst_hi, source.dst_lo
    target.src_port, target.dst_port = source.src_port, source.dst_port
    target.protocol = source.protocol
    target.marks |= source.marks & (TUNNELLED | MIRRORED)
