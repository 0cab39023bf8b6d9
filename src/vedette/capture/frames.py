"""Frames: where each captured packet lies in a buffer, and how kernels read numbers from it."""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

FRAME = np.dtype(
    [
        ("offset", "i8"),  # of the frame's first byte in the buffer
        ("time", "i8"),  # nanoseconds since the epoch
        ("captured", "u4"),
        ("length", "u4"),  # on the wire
        ("link", "u4"),  # a LINKTYPE_ number: 1 is Ethernet
    ],
    align=True,
)

Bytes: TypeAlias = NDArray[np.uint8]

NO_LINK = 1 << 16  # of a record that Wireshark numbers as a frame, though it holds no packet
MAX_FRAME = 1 << 20  # four times what libpcap will capture, and twice Linux's largest offload

# Why a walk through a file's records stopped.
FULL, HUNGRY, HEADER, DAMAGED = range(4)


class DamageError(Exception):
    """The rest of a capture cannot be read. The message completes "it is damaged: ..."."""


def as_bytes(buffer: Any) -> Bytes:
    """View any buffer as a read-only array, the one type that the kernels are compiled for."""
    return np.frombuffer(memoryview(buffer).toreadonly(), np.uint8)


def _reader(size: int, *, big_endian: bool) -> Callable[[Bytes, int], int]:
    """Make a kernel's way to read an integer at any offset, in one load.

    The result is an int64, so arithmetic on it never turns into floating point. Like Numba, this
    runs on little-endian machines.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        at = arguments[1]
        if context.enable_boundscheck:
            for edge in (at, builder.add(at, at.type(size - 1))):
                cgutils.do_boundscheck(context, builder, edge, array.nitems)
        address = builder.bitcast(builder.gep(array.data, [at]), ir.IntType(8 * size).as_pointer())
        value = builder.load(address, align=1)
        return builder.zext(builder.bswap(value) if big_endian else value, ir.IntType(64))

    def read(_: Any, data: Any, at: Any) -> Any:
        return types.int64(data, types.int64), generate

    return cast(Callable[[Bytes, int], int], intrinsic(read))


u8 = _reader(1, big_endian=False)
be16, be32, be64 = (_reader(size, big_endian=True) for size in (2, 4, 8))
le16, le32 = (_reader(size, big_endian=False) for size in (2, 4))
