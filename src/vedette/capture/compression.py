"""Decompressing a stream of chunks, keeping all that comes before a cut or damage."""

import bz2
import lzma
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any

from isal import igzip_lib

from vedette.capture.frames import DamageError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_WINDOW = 256 << 20  # four times what `xz -9` needs, and twice `zstd --ultra -22`
_MAX_CHUNK = 1 << 20

_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP),
    b"\xfd7zXZ": lambda: lzma.LZMADecompressor(memlimit=MAX_WINDOW),
    b"BZh": bz2.BZ2Decompressor,
    **dict.fromkeys(
        (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"),  # pzstd begins with a frame to skip
        lambda: zstd.ZstdDecompressor(
            options={zstd.DecompressionParameter.window_log_max: MAX_WINDOW.bit_length() - 1}
        ),
    ),
}
_ERRORS: Any = (igzip_lib.IsalError, lzma.LZMAError, zstd.ZstdError, OSError)
MAGICS = tuple(_DECOMPRESSORS)


def decompress(head: bytes, chunks: Iterator[bytes]) -> Generator[bytes, None, None]:
    """Decompress `head` and the chunks after it. Raises EOFError if they stop too soon."""
    start = next(start for magic, start in _DECOMPRESSORS.items() if head.startswith(magic))
    decompressor, data, produced = start(), head, 0
    while True:
        # An error loses the output of the call that meets it, so calls begin small.
        limit = min(256 + produced // 16, _MAX_CHUNK)
        try:
            output = decompressor.decompress(data, limit)
        except _ERRORS as error:
            raise DamageError(f"it does not decompress ({error})") from error
        produced, data = produced + len(output), b""
        if output:
            yield output
        if decompressor.eof:  # another stream may follow, after padding
            data = decompressor.unused_data
            while not (data := data.lstrip(b"\0")):
                if not (data := next(chunks, b"")):
                    return
            decompressor = start()
        elif decompressor.needs_input and not output and not (data := next(chunks, b"")):
            raise EOFError
