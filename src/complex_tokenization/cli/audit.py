from typing import Annotated

import typer

from ..corpus.countable import Countable
from ..corpus.sources import WeightedSources
from ..storage.counts_file import is_counts_file
from .models import ModelArgument, SourceOptions
from .options import ReadingOptions, ThreadsOption


def audit(
    model: ModelArgument,
    source: SourceOptions,
    reading: ReadingOptions,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE...", help="Text like that which the model is to see, or its counts."),
    ] = None,
    seldom_below: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="A token with fewer uses is seldom used.  [default: 5]")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with every such token.")] = False,
    threads: ThreadsOption = None,
) -> None:
    """Find a vocabulary's doubtful tokens.

    It lists those that cannot be reached, that a text never or seldom uses, that are parts of characters, that mix
    scripts, or that look like personal data or boilerplate.
    """
    from ..evaluation import auditing

    if seldom_below and not text:
        raise ValueError("--seldom-below needs --text.")
    files = text or []
    if any(map(is_counts_file, files)):
        texts: Countable = WeightedSources.find(files, {}, reading.checked())
    else:
        texts = reading.reader(files)  # Even of no file, so that its options are not ignored in silence.
    limit = seldom_below or auditing.SELDOM_BELOW
    result = auditing.audit(source.tokenizer(model), texts if files else None, seldom_below=limit, threads=threads)
    print(result.to_json() if json else result)
