"""Reading many sections in a row, with a short way for small text files that have nothing wrong with them."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from .. import _native
from . import blocks
from .batches import Batch
from .faults import Skipped
from .sections import Section
from .signatures import looks_like_text


def batches_of(
    sections: Iterable[Section], skipped: Skipped, advance: Callable[[int], object] = lambda size: None
) -> Iterator[Batch]:
    for (is_small, whole_files), run in groupby(sections, _kind_of):
        if is_small:
            yield from _small_batches(run, whole_files, skipped, advance)
        else:
            for section in run:
                yield from section.batches(skipped, advance)


def _kind_of(section: Section) -> tuple[bool, bool]:
    file = section.file
    options = section.options
    is_small = file.size is not None and file.size < blocks.BLOCK_BYTES and section.end is None
    is_plain = options.encoding == "utf-8" and not file.decompressor and "://" not in file.location
    return is_small and is_plain and options.format_of(file) == "text", options.whole_files


def _small_batches(
    sections: Iterable[Section], whole_files: bool, skipped: Skipped, advance: Callable[[int], object]
) -> Iterator[Batch]:
    held: list[bytes] = []
    size = 0
    for section in sections:
        content = _clean_content(section, whole_files)
        if content is not None:
            held.append(content)
            size += section.size + 1
        if held and (content is None or size >= blocks.BLOCK_BYTES):
            yield _joined(held, whole_files)
            advance(size - len(held))
            held = []
            size = 0
        if content is None:
            yield from section.batches(skipped, advance)
    if held:
        yield _joined(held, whole_files)
        advance(size - len(held))


def _joined(contents: list[bytes], whole_files: bool) -> Batch:
    return [content.decode() for content in contents] if whole_files else b"".join(contents)


def _clean_content(section: Section, whole_files: bool) -> bytes | None:
    """Return None for a file that needs the full reader, which then says what is wrong."""
    file = section.file
    try:
        descriptor = os.open(file.location, os.O_RDONLY)
        try:
            content = os.read(descriptor, section.size + 1)
            changed_at = os.fstat(descriptor).st_mtime_ns
        finally:
            os.close(descriptor)
    except OSError:
        return None
    if len(content) != file.size or str(changed_at) != file.version:
        return None
    if content.startswith(codecs.BOM_UTF8) or not looks_like_text(content[: blocks.HEAD_BYTES]):
        return None
    if not _native.is_utf8(content):
        return None
    if whole_files or not content or content.endswith(b"\n"):
        return content
    return None if b"\r" in content else content + b"\n"
