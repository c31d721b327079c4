"""Decompressing a whole file: every stream in it, or an error."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
COMPRESSIONS = {".gz": "gzip", ".tgz": "gzip", ".xz": "xz", ".bz2": "bzip2", ".zst": "zstd", ".zstd": "zstd"}


class BadFileError(ValueError):
    """A file cannot be read on, and its content is at fault, not the disk or the network."""

    def __init__(self, problem: str, remedy: str = "", **remedy_by_option: str) -> None:
        super().__init__(problem)
        self.remedy = remedy
        self.remedy_by_option = remedy_by_option


def damage(cause: object) -> BadFileError:
    detail = " ".join(str(cause).split()).rstrip(".")
    problem = f"the file is cut off, damaged, or not what its extension or format says ({detail})"
    return BadFileError(problem, "Fetch it again, or give it the right extension", format="name its real --format")


def decompressed(chunks: Iterator[bytes], compression: str, most_bytes: int) -> Iterator[bytes]:
    """The `open` of lzma and of bz2 stops in silence at a damaged later stream, and zlib-ng's loses the last lines."""
    new_decompressor, refusal = _library_for(compression)
    padding = b"\0" if compression in ("gzip", "xz") else b""
    data = next(chunks, b"")
    while True:
        decompressor = new_decompressor()
        while not decompressor.eof:
            try:
                chunk = decompressor.decompress(getattr(decompressor, "unconsumed_tail", b"") + data, most_bytes)
            except refusal as error:  # Zstandard has one exception for everything.
                raise (MemoryError() if "Allocation error" in str(error) else damage(error)) from None
            data = b""
            if chunk:
                yield chunk
            elif not decompressor.eof and not (data := next(chunks, b"")):
                raise damage("it ends in the middle of a compressed stream")
        later_chunks = filter(None, (each.lstrip(padding) for each in chunks))
        data = decompressor.unused_data.lstrip(padding) or next(later_chunks, b"")
        if not data:
            return


def _library_for(compression: str) -> tuple[Callable[[], Any], type[Exception]]:
    if compression == "gzip":
        zlib = import_module("zlib_ng.zlib_ng")  # It is about three times as fast as Python's zlib.
        return partial(zlib.decompressobj, wbits=31), zlib.error  # That number asks for gzip's header and checksum.
    if compression == "xz":
        return import_module("lzma").LZMADecompressor, import_module("lzma").LZMAError
    if compression == "bzip2":
        return import_module("bz2").BZ2Decompressor, OSError
    zstd = import_module(ZSTD)
    window = zstd.DecompressionParameter.window_log_max  # The default refuses what `zstd --long=31` writes.
    return partial(zstd.ZstdDecompressor, options={window: window.bounds()[1]}), zstd.ZstdError
