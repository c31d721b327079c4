"""A progress bar: text on standard error, or a widget in a notebook."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], object]


@contextmanager
def progress_bar(shown: bool, title: str, unit: str, total: int | None = None) -> Iterator[Advance]:
    """Give a function that advances the bar."""
    if not shown:
        yield lambda amount: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=title, unit=unit if unit == "B" else f" {unit}", unit_scale=unit == "B", total=total) as bar:
        yield bar.update
