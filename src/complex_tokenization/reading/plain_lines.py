"""The lines of a file that is no corpus, such as a table that a model is made from."""

from collections.abc import Iterator

from .batches import documents_in
from .faults import Skipped
from .files import Location
from .options import Options
from .sections import sections_of


def plain_lines(source: Location) -> Iterator[str]:
    """Unlike those of a `Reader`, its errors suggest no option."""
    for section in sections_of(source, Options(format="text")):
        for batch in section.batches(Skipped(), offered=()):
            yield from documents_in(batch)
