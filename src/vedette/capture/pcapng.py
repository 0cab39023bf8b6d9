"""The pcapng format: sections of blocks, where each interface has its own link type and clock."""

import struct

import numpy as np

from vedette.capture.frames import DAMAGED, FULL, HEADER, HUNGRY, NO_LINK, Bytes, DamageError
from vedette.capture.pcap import read_ahead, word
from vedette.kernels import inlined, kernel
from vedette.records.packets import SECOND, Row, Table

MAGIC = b"\n\r\r\n"
MAX_BLOCK = 16 << 20
MAX_INTERFACES = 1 << 16

_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_JOURNAL, _CUSTOM, _PRIVATE_CUSTOM = 9, 0xBAD, 0x40000BAD
_BYTE_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14
_MAX_OPTIONS = 256
_MAX_SECONDS = 1 << 32  # as far as pcap reaches, in 2106

_INTERFACE_ROW = np.dtype([(name, "i8") for name in ("link", "snap", "rate", "tick", "offset")])
_CLOCK = np.dtype([("time", "i8"), ("mistimed", "i8")])


class Pcapng:
    """Reads one pcapng file, through the same methods as `Pcap`."""

    fault = f"a block is invalid, or claims over {MAX_BLOCK >> 20} MiB"

    def __init__(self) -> None:
        self._order = "<"
        self._interfaces = np.empty(MAX_INTERFACES, _INTERFACE_ROW)
        self._described = 0
        self._clock = np.zeros(1, _CLOCK)

    @property
    def mistimed(self) -> int:
        """The packets that took the time of the one before, as theirs was impossible."""
        return int(self._clock["mistimed"][0])

    def read_header(self, data: Bytes, at: int) -> int:
        section = data[at : at + 4].tobytes() == MAGIC
        if section:
            order = _BYTE_ORDERS.get(data[at + 8 : at + 12].tobytes())
            if order is None:
                raise DamageError("a section has no byte-order mark")
            self._order = order
        size: int = struct.unpack_from(f"{self._order}I", data.data, at + 4)[0]
        if not (28 if section else 20) <= size <= MAX_BLOCK or size % 4:
            raise DamageError(self.fault)
        if at + size > len(data):
            return 0
        if not section:
            self._describe_interface(data[at + 8 : at + size - 4].tobytes())
        elif (major := struct.unpack_from(f"{self._order}H", data.data, at + 12)[0]) != 1:
            raise DamageError(f"a section gives pcapng version {major}, not 1")
        else:
            self._described = 0
        return size

    def _describe_interface(self, body: bytes) -> None:
        if self._described == MAX_INTERFACES:
            raise DamageError(f"a section has over {MAX_INTERFACES:,} interfaces")
        link, snap = struct.unpack_from(f"{self._order}H2xI", body)
        rate, offset, at = 10**6, 0, 8
        for _ in range(_MAX_OPTIONS):
            if at + 8 > len(body):
                break
            option, size = struct.unpack_from(f"{self._order}HH", body, at)
            if option == _RESOLUTION_OPTION and size == 1:
                rate = (2 if body[at + 4] & 0x80 else 10) ** (body[at + 4] & 0x7F)
            elif option == _OFFSET_OPTION and size == 8 and at + 12 <= len(body):
                (offset,) = struct.unpack_from(f"{self._order}q", body, at + 4)
            at += 4 + (size + 3) // 4 * 4
        if rate >= 1 << 63 or abs(offset) > _MAX_SECONDS:
            raise DamageError("an interface has an impossible clock")
        tick = 0 if SECOND % rate else SECOND // rate
        self._interfaces[self._described] = (link, snap, rate, tick, offset)
        self._described += 1

    def walk(self, data: Bytes, at: int, frames: Table) -> tuple[int, int, int]:
        interfaces = self._interfaces[: self._described]
        return _walk(data, at, frames, self._order == ">", interfaces, self._clock)


@kernel
def _walk(
    data: Bytes, at: int, frames: Table, big_endian: bool, interfaces: Table, clock: Table
) -> tuple[int, int, int]:
    count, fetched = 0, at
    while count < len(frames):
        if at + 12 > len(data):
            return count, at, HUNGRY
        fetched = read_ahead(data, at, fetched)
        kind, size = word(data, at, big_endian), word(data, at + 4, big_endian)
        if kind in (_SECTION, _INTERFACE):
            return count, at, HEADER
        if size < 12 or size > MAX_BLOCK or size & 3:
            return count, at, DAMAGED
        if at + size > len(data):
            return count, at, HUNGRY
        if word(data, at + size - 4, big_endian) != size:
            return count, at, DAMAGED
        if kind in (_PACKET, _OLD_PACKET, _SIMPLE_PACKET):
            if not _read_packet(data, at, kind, size, big_endian, interfaces, clock, frames[count]):
                return count, at, DAMAGED
            count += 1
        elif kind in (_JOURNAL, _CUSTOM, _PRIVATE_CUSTOM):
            frame = frames[count]
            frame.offset, frame.time, frame.link = at, clock[0].time, NO_LINK
            frame.captured = frame.length = 0
            count += 1
        at += size
    return count, at, FULL


@inlined
def _read_packet(
    data: Bytes,
    at: int,
    kind: int,
    size: int,
    big_endian: bool,
    interfaces: Table,
    clock: Table,
    frame: Row,
) -> bool:
    if kind == _SIMPLE_PACKET:
        if size < 16 or len(interfaces) == 0:
            return False
        interface, length = interfaces[0], word(data, at + 8, big_endian)
        frame.offset, frame.time, frame.link = at + 12, clock[0].time, interface.link
        frame.captured = min(length, size - 16, interface.snap or length)
        frame.length = length
        return True
    if size < 32:
        return False
    number, captured = word(data, at + 8, big_endian), word(data, at + 20, big_endian)
    if kind == _OLD_PACKET:
        number = number >> 16 if big_endian else number & 0xFFFF
    if number >= len(interfaces) or captured > size - 32:
        return False
    interface = interfaces[number]
    ticks = word(data, at + 12, big_endian) << 32 | word(data, at + 16, big_endian)
    time = _nanoseconds(ticks, interface)
    if time >= 0:
        clock[0].time = time
    else:
        clock[0].mistimed += 1
    frame.offset, frame.time, frame.link = at + 28, clock[0].time, interface.link
    frame.captured, frame.length = captured, word(data, at + 24, big_endian)
    return True


@inlined
def _nanoseconds(ticks: int, interface: Row) -> int:
    """Give a packet's time, or a negative number if it is not between 1970 and 2106."""
    rough = float(np.uint64(ticks)) / interface.rate
    if rough >= _MAX_SECONDS or rough + interface.offset >= _MAX_SECONDS:
        return -1
    if interface.tick:
        return int(ticks * interface.tick + interface.offset * SECOND)
    rate = np.uint64(interface.rate)
    seconds, rest = np.int64(np.uint64(ticks) // rate), np.uint64(ticks) % rate
    return int((seconds + interface.offset) * SECOND + int(float(rest) * SECOND / interface.rate))
