"""The decorators that compile hot loops, and their cache.

Numba's own cache notices changes only in a function's file, and writes beside it. Ours lives in
the user's cache folder, under a digest of the bounds-check flag (`NUMBA_BOUNDSCHECK=1`) and of all
that a kernel may use: the files in its own folder and `SHARED`. So it is never stale, and it works
when the package is read-only.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils, event
from numba.extending import intrinsic
from numpy.typing import NDArray
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

SHARED = ("kernels.py", "records/packets.py")
_LINE = 64  # bytes of cache
# Kernels allocate nothing, so they run without reference counting, which is costly in loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def _cache_folder(package: Path) -> Path:
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in (*map(Path(__file__).parent.joinpath, SHARED), *sorted(package.glob("*.py"))):
        digest.update(source.read_bytes())
    root = Path(os.environ.get("VEDETTE_CACHE") or user_cache_path("vedette"))
    folder = root / "kernels" / digest.hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load machine code without first importing the whole compiler and SciPy, as Numba does."""
        try:
            return self._load_overload(signature, context)
        except (OSError, EOFError, UnpicklingError):  # cut short by a crash or a full disk
            self.flush()
            return None


def kernel(function: Function) -> Function:
    """Compile and cache a function that Python calls. It releases the interpreter lock."""
    compiled = numba.njit(**_OPTIONS)(function)
    folder = _cache_folder(Path(function.__code__.co_filename).parent)
    if os.access(folder, os.W_OK) and not numba.config.DISABLE_JIT:
        # Numba reads its setting here; other Numba users in the process keep theirs.
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled._cache = _Cache(function)
        finally:
            numba.config.CACHE_DIR = previous
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    return _internal(function, forceinline=False)


def inlined(function: Function) -> Function:
    """A step that is always merged into its caller: for the path that every packet takes."""
    return _internal(function, forceinline=True)


def _internal(function: Function, *, forceinline: bool) -> Function:
    compiled = numba.njit(no_cpython_wrapper=True, forceinline=forceinline, **_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        # Numba would compile the function again for each constant that it is called with.
        resolve = compiled.get_call_template
        compiled.get_call_template = lambda given, named: resolve(
            tuple(map(numba.types.unliteral, given)), named
        )
    return cast(Function, compiled)


def aligned_zeros(rows: int, row: np.dtype[Any]) -> NDArray[Any]:
    """A table that starts on a cache line. The system backs it with memory only as it is used."""
    memory = np.zeros(rows * row.itemsize + _LINE, np.uint8)
    start = -memory.ctypes.data % _LINE
    return memory[start : start + rows * row.itemsize].view(row)


def _place(context: Any, builder: Any, array: Any, arguments: Any) -> tuple[Any, int]:
    """Give the address and the size of `array[index]`."""
    start = context.make_array(array)(context, builder, arguments[0]).data
    address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
    return address, context.get_abi_sizeof(context.get_data_type(array.dtype))


def _clear(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if context.enable_boundscheck:
            rows = context.make_array(array)(context, builder, arguments[0]).nitems
            cgutils.do_boundscheck(context, builder, arguments[1], rows)
        address, size = _place(context, builder, array, arguments)
        cgutils.memset(builder, address, cgutils.intp_t(size), 0)

    return numba.void(array, numba.int64), generate


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, size = _place(context, builder, array, arguments)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for offset in range(0, size, _LINE):
            builder.call(hint, [builder.gep(address, [word(offset)]), word(0), word(3), word(1)])

    return numba.void(array, numba.int64), generate


def _mix(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        high = builder.trunc(builder.lshr(product, wide(64)), word)
        return builder.xor(high, builder.trunc(product, word))

    return numba.uint64(numba.uint64, numba.uint64), generate


clear: Callable[[Any, Any], None] = intrinsic(_clear)
"""In a kernel, set every byte of `array[index]` to zero."""
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
"""In a kernel, start loading `array[index]` into the cache. Any index is safe."""
mix: Callable[[Any, Any], Any] = intrinsic(_mix)
"""In a kernel, hash two words into a uint64: their 128-bit product, folded.

Combine each word with its own secret first, as in `mix(a ^ key[0], b ^ key[1])`. Numba turns a
uint64 added to an int64 into a float, so take `np.int64(...)` of the result before arithmetic.
"""


@contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if a kernel has to be compiled, rather than loaded, inside the block."""

    class Listener(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                announce()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
