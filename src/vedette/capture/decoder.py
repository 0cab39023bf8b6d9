"""The decoder: frames of any link type in, one `PACKET` row each out."""

from typing import Any

import numpy as np

from vedette.capture.fragments import Fragments, datagram_digest, new_fragments, recall, remember
from vedette.capture.frames import Bytes, as_bytes, be16, u8
from vedette.capture.links import (
    ARP_FRAME,
    ETHERNET,
    IPV4,
    IPV6,
    LINK_ETHERNET,
    find_network,
    open_link,
)
from vedette.capture.network import (
    clear_transport,
    network_size,
    quote_size,
    read_arp,
    read_ipv4,
    read_ipv6,
    read_transport,
)
from vedette.capture.tally import COUNTS, CUT_SHORT, UNKNOWN_LINK, Tally
from vedette.capture.tunnels import MAX_TUNNELS, may_be_tunnel, open_tunnel
from vedette.kernels import inlined, kernel, prefetch
from vedette.records.packets import (
    ARP,
    FRAGMENT,
    GROUP,
    LATER_FRAGMENT,
    MIRRORED,
    PACKET,
    Row,
    Table,
)

_LOOK_AHEAD = 12


class Decoder:
    """Decodes one stream of frames, remembering its fragments and counting in `tally`."""

    def __init__(self, tally: Tally | None = None) -> None:
        self.tally = tally or Tally()
        self._fragments = new_fragments()

    def decode(self, buffer: Any, frames: Table) -> Table:
        """Give a new array of packets from `FRAME` rows that point into `buffer`."""
        return self.dissect(buffer, frames)[0]

    def dissect(self, buffer: Any, frames: Table) -> tuple[Table, Table]:
        """Also give the size of each frame's headers, which is negative if it gave no packet."""
        packets, headers = np.empty(len(frames), PACKET), np.empty(len(frames), np.int32)
        counts = np.zeros(1, COUNTS)
        kept = decode_frames(as_bytes(buffer), frames, packets, headers, self._fragments, counts)
        self.tally.add(counts[0], kept)
        return packets[:kept], headers


@kernel
def decode_frames(
    data: Bytes, frames: Table, packets: Table, headers: Table, fragments: Fragments, counts: Table
) -> int:
    """Fill the start of `packets`, which is as long as `frames`, and give the number filled."""
    kept = arp = last = 0
    first = (1 << 63) - 1
    count = counts[0]
    for index in range(len(frames)):
        coming = frames[min(index + _LOOK_AHEAD, len(frames) - 1)].offset
        prefetch(data, coming)
        prefetch(data, coming + 53)
        prefetch(packets, kept + _LOOK_AHEAD)
        frame, packet = frames[index], packets[kept]
        headers[index] = outcome = _decode(data, frame, packet, fragments)
        if outcome < 0:
            count.skipped[-outcome - 1] += 1
            if outcome == UNKNOWN_LINK:
                count.unknown_link = frame.link
        else:
            kept += 1
            arp += packet.protocol == ARP
            first, last = min(first, frame.time), max(last, frame.time)
    count.arp, count.first, count.last = arp, first, last
    return kept


@inlined
def _decode(data: Bytes, frame: Row, packet: Row, fragments: Fragments) -> int:
    """Fill one row and give the size of its headers, or the negative reason why there is none."""
    at = frame.offset
    end, stop = at + frame.captured, at + max(frame.length, frame.captured)
    if at < 0 or at > len(data) or end > len(data):
        return CUT_SHORT
    packet.time, packet.length = frame.time, stop - at

    kind, group = ETHERNET, False
    if frame.link != LINK_ETHERNET:
        kind, at, group = open_link(data, frame.link + 0, at, end)
    elif at + 14 <= end:
        kind, at, group = be16(data, at + 12), at + 14, u8(data, at) & 1 == 1

    marks = headers_end = 0
    outer_datagram = inner_datagram = np.uint64(0)
    for depth in range(MAX_TUNNELS + 1):
        if kind != IPV4 and kind != IPV6:
            kind, at, to_group = find_network(data, kind, at, end)
            group |= to_group
        size = network_size(data, kind, at, end, stop)
        if depth == 0:
            if size < 0:
                return size
            stop = at + size
        elif size < 0 or (at + size > stop and not marks & (FRAGMENT | MIRRORED)):
            break  # no valid packet inside, so the row stays the outer one's
        else:
            stop = at + size if marks & MIRRORED and not marks & FRAGMENT else min(stop, at + size)
        end = min(end, stop)

        clear_transport(packet)
        packet.marks = marks | GROUP * group
        if kind == ARP_FRAME:
            read_arp(data, at, packet)
            return int(end - frame.offset)
        if kind == IPV4:
            at, piece, identifier = read_ipv4(data, at, packet)
        else:
            at, piece, identifier = read_ipv6(data, at, end, packet)
        if piece:
            marks |= piece
            packet.marks |= piece
            digest = datagram_digest(fragments, packet, identifier)
            if piece & LATER_FRAGMENT:
                packet.payload = max(stop - at, 0)
                recall(fragments, digest, packet)
                headers_end = min(at, end)
                break
            if outer_datagram:
                inner_datagram = np.uint64(digest)
            else:
                outer_datagram = np.uint64(digest)
        read_transport(data, at, end, stop, packet)
        headers_end = min(at + packet.header + quote_size(packet), end)
        if not may_be_tunnel(packet):
            break
        kind, at, earned = open_tunnel(data, at + packet.header, end, packet)
        marks, group = marks | earned, False

    # A fragmented tunnel's later pieces belong to the conversation found inside its first.
    if outer_datagram:
        remember(fragments, outer_datagram, packet)
    if inner_datagram:
        remember(fragments, inner_datagram, packet)
    return int(headers_end - frame.offset)
