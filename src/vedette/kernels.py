"""The decorators that compile hot loops, and their cache.

Numba's own cache notices changes only in a function's file, and writes beside it. Ours lives in
the user's cache folder, under a digest of every kernel source and of the bounds-check flag
(`NUMBA_BOUNDSCHECK=1`), so it is never stale and works when the package is read-only.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = ("kernels.py", "records/packets.py", "capture/**/*.py", "features/**/*.py")
# Kernels allocate nothing, so they run without reference counting, which is costly in loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _cache_folder() -> Path:
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for pattern in _SOURCES:
        for source in sorted(Path(__file__).parent.glob(pattern)):
            digest.update(source.read_bytes())
    root = Path(os.environ.get("VEDETTE_CACHE") or user_cache_path("vedette"))
    folder = root / "kernels" / digest.hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


CACHE = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile and cache a function that Python calls. It releases the interpreter lock."""
    # Numba reads its setting while decorating; other Numba users in the process keep theirs.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
    try:
        return cast(Function, numba.njit(cache=os.access(CACHE, os.W_OK), **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = previous


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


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
