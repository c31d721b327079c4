import sys
from pathlib import Path
from typing import Annotated

import typer

from ..api.tokenizer import model_of
from ..base.arguments import thread_count
from ..base.atomic import replacing
from ..display.readable import printable
from ..model.count_settings import CountSettings
from ..storage.counts_file import is_counts_file
from ..storage.lookalikes import Output
from ..text.bans import Ban
from .counting import BanOption, CountingOptions
from .models import SourceOptions
from .options import FilesArgument, ForceOption, ReadingOptions, check_outputs, check_replaceable
from .settings import SettingOptions


def count(
    files: FilesArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="NAME.counts", help="The file to write.")],
    settings: SettingOptions,
    source: SourceOptions,
    reading: ReadingOptions,
    counting: CountingOptions,
    ban: BanOption = None,
    force: ForceOption = False,
) -> None:
    """Count a corpus once, to train on it many times.

    `ctok train` takes the file in place of the text, with the same settings, and gives the very same model.
    """
    if not is_counts_file(output.name):
        raise ValueError(f"{output} must end in .counts, which is how `ctok train` knows it.")
    tokenizer = settings.tokenizer(source)
    sources = counting.sources(files, reading)
    check_outputs([output], sources.locations)
    check_replaceable({Output.COUNTS: output}, force)
    with replacing(output) as file:
        count_settings = CountSettings.of(model_of(tokenizer), Ban.of(ban or ()), may_widen=not settings.fixes_pattern)
        counts = sources.count(count_settings, thread_count(counting.threads), counting.shows_progress)
        counts.write(file)
    print(f"Wrote {printable(str(output))}: the counts of {counts.total_bytes:,} bytes.", file=sys.stderr)
