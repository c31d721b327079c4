"""Decompressing a whole file: every stream in it, or an error."""

import io
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
DECOMPRESSORS = {".gz": "gzip", ".tgz": "gzip", ".xz": "lzma", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}

_READ_BYTES = 1 << 16
_MOST_BYTES = 1 << 18  # To decompress at once.


class DamagedFileError(Exception):
    """The content is at fault, and not the disk or the network."""


def decompressed(stored: Any, decompressor: str) -> io.BufferedReader:
    return io.BufferedReader(_Raw(_CHUNKS[decompressor](stored)))


class _GzipDecompressor:
    """zlib-ng, which is about three times as fast as Python's zlib, with the face of the other decompressors."""

    def __init__(self, zlib: Any) -> None:
        self._stream = zlib.decompressobj(wbits=31)  # That number asks for gzip's header and checksum.
        self.needs_input = True
        self.eof = False
        self.unused_data = b""

    def decompress(self, data: bytes, most_bytes: int) -> bytes:
        chunk: bytes = self._stream.decompress(self._stream.unconsumed_tail + data, most_bytes)
        self.needs_input = len(chunk) < most_bytes
        self.eof = self._stream.eof
        self.unused_data = self._stream.unused_data
        return chunk


def _gzip(stored: Any) -> Iterator[bytes]:
    """zlib-ng's own file object would lose the last lines before a cut."""
    zlib = import_module("zlib_ng.zlib_ng")
    return _streams(stored, lambda: _GzipDecompressor(zlib), zlib.error, padding=b"\0")


def _xz(stored: Any) -> Iterator[bytes]:
    import lzma

    return _streams(stored, lzma.LZMADecompressor, lzma.LZMAError, padding=b"\0")


def _bzip2(stored: Any) -> Iterator[bytes]:
    import bz2

    return _streams(stored, bz2.BZ2Decompressor, OSError)


def _zstd(stored: Any) -> Iterator[bytes]:
    zstd = import_module(ZSTD)
    window = zstd.DecompressionParameter.window_log_max
    options = {window: window.bounds()[1]}  # The default refuses what `zstd --long=31` writes.
    return _streams(stored, lambda: zstd.ZstdDecompressor(options=options), zstd.ZstdError)


def _streams(
    stored: Any, new_decompressor: Callable[[], Any], refusal: type[Exception], padding: bytes = b""
) -> Iterator[bytes]:
    """The `open` of lzma and of bz2 stops in silence at a later stream that it cannot begin."""
    data = b""
    while True:
        decompressor = new_decompressor()
        while not decompressor.eof:
            if decompressor.needs_input and not data:
                data = stored.read1(_READ_BYTES)
                if not data:
                    raise DamagedFileError("it ends in the middle of a compressed stream")
            try:
                chunk = decompressor.decompress(data, _MOST_BYTES)
            except refusal as error:
                if "Allocation error" in str(error):  # Zstandard has one exception for everything.
                    raise MemoryError from None
                raise DamagedFileError(error) from None
            data = b""
            if chunk:
                yield chunk
        data = decompressor.unused_data.lstrip(padding)
        while not data:
            more = stored.read1(_READ_BYTES)
            if not more:
                return
            data = more.lstrip(padding)


_CHUNKS = {"gzip": _gzip, "lzma": _xz, "bz2": _bzip2, "zstd": _zstd}


class _Raw(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._held = memoryview(b"")
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._held:
            self._held = memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._held))
        buffer[:size] = self._held[:size]
        self._held = self._held[size:]
        self._position += size
        return size

    def tell(self) -> int:
        return self._position
