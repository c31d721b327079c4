"""From files to tasks for processes, and to jobs for threads."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import groupby
from operator import attrgetter

from ..base import WEB, Advance, Batch, Block, Jobs, batched
from ..base._native import batch_of_files
from . import files
from .files import BadFileError
from .records import is_array, json_blocks
from .sections import LastCut, Needs, Place, Section, Skipped
from .tables import table_blocks
from .text import HEAD_BYTES, last_cut_for, last_line_end, objection_to, text_blocks

Task = list[Section]

_BLOCKS_PER_TASK = 8  # A thread can keep that many waiting while an earlier task is finished.
_WINDOWS = (1 << 15, 1 << 20)  # How far back from the ideal place a cut is looked for.
_SIZE = attrgetter("size")
_BLOCKS = {"text": text_blocks, "json": json_blocks, "jsonl": json_blocks, "csv": table_blocks, "tsv": table_blocks}


def _blocks_of(task: Iterable[Section], needs: Needs, skipped: Skipped, advance: Advance) -> Iterator[Block]:
    for run in batched(task, files.BLOCK_BYTES, _SIZE):
        if (batch := _batch_of_small_files(run, needs)) is not None:
            advance(size_of(run))
            yield Block.parsed(size_of(run), batch)
            continue
        for section in run:
            format = section.options.format_of(section.file)
            place = Place(section, needs, skipped, advance, "line" if format in _BLOCKS else "row")
            blocks = _BLOCKS.get(format) or getattr(import_module(".arrow", __package__), f"{format}_blocks")
            try:
                yield from blocks(place)
            except BadFileError as error:
                place.report_end(error)
            except UnicodeError:  # An encoding may refuse a whole file.
                place.report_bytes(0)


def _batch_of_small_files(run: Task, needs: Needs) -> Batch | None:
    """The core reads them together, if they are plain text with nothing odd about it."""
    options = run[0].options
    listed = [each.file for each in run if each.file.is_on_disk and each.end is None and not each.file.compression]
    is_text = len(listed) == len(run) and set(map(options.format_of, listed)) == {"text"}
    is_usual = options.documents != "paragraph" and options.encoding == "utf-8"
    if not (is_text and is_usual) or size_of(run) > 2 * files.BLOCK_BYTES:
        return None
    states = [(file.location, file.size or 0, int(file.version)) for file in listed]
    return batch_of_files(states, options.documents == "line", needs.suspect_bytes)


def jobs_of(task: Iterable[Section], needs: Needs, skipped: Skipped, advance: Advance, job_bytes: int = 0) -> Jobs:
    """Only the caller's thread can be interrupted while it waits, so it reads the pipes and the network."""
    for is_on_disk, run in groupby(task, lambda section: section.file.is_on_disk):
        if is_on_disk:
            for smaller in tasks_of(run, max(job_bytes, _BLOCKS_PER_TASK * files.BLOCK_BYTES), needs):
                yield batched(_blocks_of(smaller, needs, skipped, advance), job_bytes or files.BLOCK_BYTES // 2, _SIZE)
        else:
            yield from batched(_blocks_of(run, needs, skipped, advance), job_bytes, _SIZE)


def tasks_of(sections: Iterable[Section], size: int, needs: Needs) -> Iterator[Task]:
    """Cut large files and gather small ones, in order, into tasks of about `size` stored bytes."""
    task: Task = []
    room = size
    for whole in sections:
        for section in _cut(whole, size, needs) if whole.size > size and not whole.file.compression else [whole]:
            if section.size > room and task:
                yield task
                task, room = [], size
            task.append(section)
            room -= section.size
    if task:
        yield task


def size_of(task: Task) -> int:
    return sum(map(_SIZE, task))


def _cut(section: Section, size: int, needs: Needs) -> Iterable[Section]:
    options = section.options
    format = options.format_of(section.file)
    if format == "parquet" and section.end is None:
        return list(import_module(".arrow", __package__).row_groups(section))
    cuts = {"text": last_cut_for(options.documents, needs), "json": last_line_end, "jsonl": last_line_end}
    loses_lines = options.on_error == "skip" and options.is_one_document(section.file)  # That may undo a safe cut.
    is_on_the_web = any(scheme in section.file.location for scheme in WEB)
    if not (last_cut := cuts.get(format)) or loses_lines or is_on_the_web or options.encoding != "utf-8":
        return [section]
    return _ranges_of(section, -(-section.size // size), last_cut)


def _ranges_of(section: Section, count: int, last_cut: LastCut) -> Iterator[Section]:
    """They are about equal, so that a file just over the size leaves no crumb."""
    start = section.start
    with section.file.opened(seeks=True) as stored:
        head = stored.read(HEAD_BYTES)
        is_one_array = is_array(head) and section.options.format_of(section.file) == "json"
        for number in range(1, 1 if is_one_array or objection_to(head, section) else count):
            ideal = section.start + section.size * number // count
            for window_start in sorted({max(ideal - window, start) for window in _WINDOWS}, reverse=True):
                stored.seek(window_start)
                if cut := last_cut(stored.read(ideal - window_start)):
                    yield section._replace(size=window_start + cut - start, start=start, end=window_start + cut)
                    start = window_start + cut
                    break
    yield section._replace(size=section.start + section.size - start, start=start, end=section.start + section.size)
