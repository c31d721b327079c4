"""The commands that change an open model's vocabulary, with its weights."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ..display.readable import printable
from .models import FOREIGN_FILES, SourceOptions, report_places
from .options import FilesArgument, ProgressOption, ReadingOptions, ThreadsOption, shows_progress, with_flags
from .training import BanOption

_STARTS = "mean, first or last, each with or without +frequency.  [default: the best measured]"
_Source = Annotated[str, typer.Argument(metavar="SOURCE", help=f"A hub name, a folder, {FOREIGN_FILES}.")]
_Output = Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder to write.")]


def adapt(
    source: _Source,
    files: FilesArgument,
    output: _Output,
    add: Annotated[int, typer.Option(min=1, metavar="N", help="How many tokens to add.")],
    within: SourceOptions,
    reading: ReadingOptions,
    fit: Annotated[
        int, typer.Option(min=0, metavar="N", help="Train the new rows on this many tokens of the text. Try 200000.")
    ] = 0,
    special: Annotated[
        list[str] | None,
        typer.Option(metavar="TOKEN", help="A special token too, such as a language code. Repeatable."),
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="For fitting.  [default: 0]")] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Text that the model must go on serving, such as English. Repeatable."),
    ] = None,
    keep_size: Annotated[
        bool, typer.Option("--keep-size", help="Prune as many tokens as are added. It needs --keep.")
    ] = False,
    keep_pattern: Annotated[
        bool, typer.Option("--keep-pattern", help="Leave the pattern alone, even if it cuts at the text's marks.")
    ] = False,
    new_script: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A script that new tokens come from, or all. Repeatable.  [default: the text's own]"
        ),
    ] = None,
    ban: BanOption = None,
    input_rows: Annotated[str | None, typer.Option(metavar="NAME", help=f"How embeddings start: {_STARTS}")] = None,
    output_rows: Annotated[str | None, typer.Option(metavar="NAME", help="Likewise for the output layer.")] = None,
    bits_per_byte: Annotated[
        bool, typer.Option("--bits-per-byte", help="Run the model before and after, which loads it whole.")
    ] = False,
    threads: ThreadsOption = None,
    progress: ProgressOption = None,
) -> None:
    """Give an open model tokens for a new language.

    It writes a folder that plain transformers loads. With --fit, the new tokens' rows are trained, and all else stays
    as it is. Given only a tokenizer, it writes only that.
    """
    from ..adaptation import adapt as adapted

    takes_all = "all" in (new_script or ())
    if takes_all and set(new_script or ()) != {"all"}:
        raise ValueError("--new-script all takes every script, so it cannot go with a script's name. Give only one.")
    result = adapted(
        source,
        reading.reader(files),
        output,
        add=add,
        special_tokens=special or (),
        fit=fit,
        seed=seed,
        keep=reading.reader(keep) if keep else None,
        keep_size=keep_size,
        keep_pattern=keep_pattern,
        scripts="all" if takes_all else new_script or "auto",
        banned=ban or (),
        input_rows=input_rows,
        output_rows=output_rows,
        bits_per_byte=bits_per_byte,
        progress=shows_progress(progress),
        threads=threads,
        **asdict(within),
    )
    _report(result, output, result.has_weights)


def trim(
    source: _Source,
    files: FilesArgument,
    output: _Output,
    vocab_size: Annotated[int, typer.Option(min=1, metavar="N", help="How many ids to keep, with the special ones.")],
    within: SourceOptions,
    reading: ReadingOptions,
    threads: ThreadsOption = None,
    progress: ProgressOption = None,
) -> None:
    """Cut an open model's vocabulary down to your languages.

    It keeps the tokens that the text uses, then every single character, and then the likeliest tokens of the text's
    scripts. The weights shrink with it.
    """
    from ..adaptation import trim as trimmed

    options = {"progress": shows_progress(progress), "threads": threads, **asdict(within)}
    result = trimmed(source, reading.reader(files), output, vocab_size=vocab_size, **options)
    _report(result, output, result.parameters is not None)


def _report(result: Any, output: Path, has_weights: bool) -> None:
    print(*map(printable, with_flags(result).splitlines()), sep="\n")
    contents = "the model and its tokenizer" if has_weights else "the tokenizer alone, and id_map.json"
    print(f"Wrote {printable(str(output))}: {contents}.", file=sys.stderr)
    report_places(result.tokenizer)
