"""The lines of a file that is no corpus, such as a table that a model is made from."""

from collections.abc import Iterator

from .faults import Skipped
from .files import Location
from .lines import documents_in
from .options import Options
from .pieces import pieces_of


def plain_lines(source: Location) -> Iterator[str]:
    """Unlike those of a `Reader`, its errors suggest no option."""
    for piece in pieces_of(source, Options(format="text")):
        for batch in piece.batches(Skipped(), offered=()):
            yield from documents_in(batch)
