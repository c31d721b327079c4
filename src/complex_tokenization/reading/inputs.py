"""Files to read, in order. This is what a `Reader` holds."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from ..base.progress import progress_bar
from .batches import Batch, documents_in
from .faults import Skipped
from .sections import Section
from .small_files import batches_of

Task = list[Section]


def size_of_task(task: Task) -> int:
    return sum(section.size for section in task)


class Inputs:
    def __init__(self, sections: list[Section]) -> None:
        self.sections = sections  # One for each file.
        self.skipped = Skipped()  # By the last pass.

    @property
    def size(self) -> int | None:
        """The stored bytes, or None if one of the files is a stream."""
        if any(section.file.size is None for section in self.sections):
            return None
        return sum(section.size for section in self.sections)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(documents_in, self.batches()))

    def batches(self, progress: bool = False) -> Iterator[Batch]:
        """Yield documents as soon as they have come."""
        self.skipped = Skipped()
        with progress_bar(progress, "Reading", "B", self.size) as advance:
            yield from batches_of(self.sections, self.skipped, advance)
        self.skipped.warn()

    def by_file(self) -> dict[str, Inputs]:
        return {section.file.name: Inputs([section]) for section in self.sections}

    def tasks(self, size: int) -> list[Task]:
        """Cut large files and gather small ones, in order, into tasks of about `size` stored bytes."""
        tasks: list[Task] = []
        room = 0
        for whole_file in self.sections:
            for section in whole_file.cut(size):
                if section.size > room or not tasks:
                    tasks.append([])
                    room = size
                tasks[-1].append(section)
                room -= section.size
        return tasks
