"""Live capture on Linux: a TPACKET_V3 ring that the kernel fills a block at a time."""

import fcntl
import mmap
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from vedette.capture.decoder import Decoder
from vedette.capture.frames import FRAME, Bytes, as_bytes, le16, le32, u8
from vedette.errors import VedetteError
from vedette.kernels import kernel
from vedette.records.health import Link
from vedette.records.packets import SECOND, Table

RETIRE_MILLISECONDS = 40  # the longest that a partly filled block waits
SNAP_BYTES = 320  # of each frame: enough for headers inside two tunnels

_BLOCK_BYTES, _FRAME_BYTES = 256 << 10, 2048
_BLOCKS_AT_ONCE = 32
_SOL_PACKET, _SO_ATTACH_FILTER, _SO_TIMESTAMP = 263, 26, 29
_ADD_MEMBERSHIP, _RX_RING, _STATISTICS, _VERSION, _IGNORE_OUTGOING = 1, 5, 6, 10, 23
_V3, _PROMISCUOUS, _ALL_PROTOCOLS, _BPF_RETURN = 2, 1, 3, 6
_GET_FLAGS, _UP, _LOOPBACK, _RUNNING = 0x8913, 0x1, 0x8, 0x40
_HAS_VLAN, _TO_OTHER_HOST = 0x10, 3
_HARDWARE_ETHERNET, _HARDWARE_LOOPBACK, _HARDWARE_RADIOTAP = 1, 772, 803
_LINK_ETHERNET, _LINK_RAW, _LINK_RADIOTAP = 1, 101, 127


class Ring:
    """One interface. Wait on it with `poll`, `read` until that gives None, and `check` it."""

    def __init__(self, name: str, *, megabytes: int, promiscuous: bool) -> None:
        if sys.platform != "linux":
            raise VedetteError(
                f"only Linux can be watched directly; use `tcpdump -U -w - -i {name} | "
                "vedette watch -`"
            )
        names = [found for _, found in socket.if_nameindex()]
        if name not in names:
            raise VedetteError(f"there is no interface {name!r}; this host has {', '.join(names)}")
        try:
            # With protocol 0, nothing arrives until the socket is bound.
            self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        except PermissionError:
            raise VedetteError(
                "capturing needs CAP_NET_RAW: run as root, or use the systemd unit, which grants it"
            ) from None
        self.name = name
        self.dropped = 0
        self._promiscuous = promiscuous
        self._decoder = Decoder()
        self._index = self._next = self._bytes = self._foreign = 0
        self._trouble = ""
        try:
            self._map = self._map_ring((megabytes << 20) // _BLOCK_BYTES)
        except OSError as error:
            self._socket.close()
            raise VedetteError(
                f"cannot make a ring of {megabytes} MB for {name}: {error.strerror}"
            ) from error
        self._data = as_bytes(self._map)
        headers = np.frombuffer(self._map, np.uint32).reshape(-1, _BLOCK_BYTES // 4)
        self._status, self._counts = headers[:, 2], headers[:, 3]
        self._take(0)  # loads the kernels before the first packet can arrive
        self._missed = self._missed_by_card()

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()
        del self._data, self._status, self._counts, self._map

    @property
    def link(self) -> Link:
        tally = self._decoder.tally
        skipped = sum(tuple(tally.skipped.values()))
        counts = (tally.packets, self._bytes, self.dropped, skipped, self._foreign)
        return Link(self.name, *counts, self._trouble)

    def read(self) -> Table | None:
        """Decode some of the blocks that are ready, and hand them back to the kernel."""
        ready = 0
        for status in self._status[self._next : self._next + _BLOCKS_AT_ONCE].tolist():
            if not status & 1:
                break
            ready += 1
        return self._take(ready) if ready else None

    def check(self) -> None:
        """Count drops, and follow the interface as it goes down, comes up or is made anew."""
        # Reading the error clears it; until then `poll` would return at once.
        self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        _, drops, _ = struct.unpack("III", self._socket.getsockopt(_SOL_PACKET, _STATISTICS, 12))
        missed = self._missed_by_card()
        self.dropped += drops + max(missed - self._missed, 0)
        self._missed = missed
        try:
            index = socket.if_nametoindex(self.name)
            request = struct.pack("16s24x", self.name.encode())
            (flags,) = struct.unpack_from("H", fcntl.ioctl(self._socket, _GET_FLAGS, request), 16)
            if index != self._index:
                self._bind(index, loopback=bool(flags & _LOOPBACK))
        except OSError:
            self._index, self._trouble = 0, "is gone"
        else:
            self._trouble = (
                "" if flags & _RUNNING else "has no carrier" if flags & _UP else "is down"
            )

    def _map_ring(self, blocks: int) -> mmap.mmap:
        program = np.array([(_BPF_RETURN, 0, SNAP_BYTES)], "u2, u2, u4")
        pointer = struct.pack("HP", len(program), program.ctypes.data)
        self._socket.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, pointer)
        # Packets are then stamped once, on arrival, so every capture of them agrees.
        self._socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
        self._socket.setsockopt(_SOL_PACKET, _VERSION, _V3)
        size = blocks * _BLOCK_BYTES
        shape = (_BLOCK_BYTES, blocks, _FRAME_BYTES, size // _FRAME_BYTES, RETIRE_MILLISECONDS)
        self._socket.setsockopt(_SOL_PACKET, _RX_RING, struct.pack("5I8x", *shape))
        return mmap.mmap(self.fileno(), size)

    def _bind(self, index: int, *, loopback: bool) -> None:
        self._socket.setsockopt(_SOL_PACKET, _IGNORE_OUTGOING, loopback)  # it shows all twice
        self._socket.bind((self.name, _ALL_PROTOCOLS))
        if self._promiscuous:
            membership = struct.pack("iHH8x", index, _PROMISCUOUS, 0)
            self._socket.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, membership)
        self._index = index

    def _take(self, blocks: int) -> Table:
        first, end = self._next, self._next + blocks
        frames = np.empty(int(self._counts[first:end].sum()), FRAME)
        size, foreign = _walk(self._data, first * _BLOCK_BYTES, _BLOCK_BYTES, frames)
        packets = self._decoder.decode(self._data, frames)
        self._status[first:end] = 0
        self._next = end % len(self._status)
        self._bytes += size
        self._foreign += foreign
        return packets

    def _missed_by_card(self) -> int:
        with suppress(OSError, ValueError):
            return int(Path("/sys/class/net", self.name, "statistics/rx_missed_errors").read_text())
        return 0


@kernel
def _walk(data: Bytes, block: int, block_bytes: int, frames: Table) -> tuple[int, int]:
    """Fill `frames` from consecutive blocks. Give their bytes, and how many were for others."""
    size = foreign = left = at = 0
    for index in range(len(frames)):
        while left == 0:
            left, at = le32(data, block + 12), block + le32(data, block + 16)
            block += block_bytes
        frame = frames[index]
        start, hardware = le16(data, at + 24), le16(data, at + 56)
        skip = 0
        if hardware in (_HARDWARE_ETHERNET, _HARDWARE_LOOPBACK):
            frame.link = _LINK_ETHERNET
        elif hardware == _HARDWARE_RADIOTAP:
            frame.link = _LINK_RADIOTAP
        else:
            frame.link = _LINK_RAW
            skip = min(max(le16(data, at + 26) - start, 0), le32(data, at + 12))
        frame.offset = at + start + skip
        frame.time = le32(data, at + 4) * SECOND + le32(data, at + 8)
        frame.captured = le32(data, at + 12) - skip
        # The kernel takes the outer VLAN tag out of the frame, but it was on the wire.
        frame.length = le32(data, at + 16) - skip + (4 if le32(data, at + 20) & _HAS_VLAN else 0)
        size += frame.length
        foreign += u8(data, at + 58) == _TO_OTHER_HOST
        at += le32(data, at)
        left -= 1
    return size, foreign
