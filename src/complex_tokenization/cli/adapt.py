"""The commands that change an open model's vocabulary, with its weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from ..display.readable import printable
from .models import SourceArgument, SourceOptions, report_places
from .options import Option, given, with_flags
from .shared import FilesArgument, ProgressOption, ReadingOptions, ThreadsOption, shows_progress, tell
from .training import BanOption

_STARTS = "mean, first or last, each with or without +frequency.  [default: the best measured]"
_Output = Annotated[Path, Option("A new folder to write.", "FOLDER")]


@dataclass(frozen=True)
class AdaptingOptions:
    fit: Annotated[int, Option("Train the new rows on this many tokens of the text. Try 200000.", "N", min=0)] = 0
    special_tokens: Annotated[list[str] | None, Option("A special token too, such as a language code.", "TOKEN")] = None
    seed: Annotated[int | None, Option("For fitting.  [default: 0]", "N", min=0)] = None
    keep: Annotated[list[str] | None, Option("Text that the model must go on serving, such as English.", "FILE")] = None
    keep_size: Annotated[bool, Option("Prune as many tokens as are added. It needs --keep.")] = False
    keep_pattern: Annotated[bool, Option("Leave the pattern alone, even if it cuts at the text's marks.")] = False
    new_script: Annotated[
        list[str] | None, Option("A script that new tokens come from, or all.  [default: the text's own]", "NAME")
    ] = None
    banned: BanOption = None
    input_rows: Annotated[str | None, Option(f"How embeddings start: {_STARTS}", "NAME")] = None
    output_rows: Annotated[str | None, Option("Likewise for the output layer.", "NAME")] = None
    bits_per_byte: Annotated[bool, Option("Run the model before and after, which loads it whole.")] = False


def adapt(
    source: SourceArgument,
    files: FilesArgument,
    output: _Output,
    add: Annotated[int, Option("How many tokens to add.", "N", min=1)],
    within: SourceOptions,
    reading: ReadingOptions,
    adapting: AdaptingOptions,
    threads: ThreadsOption = None,
    progress: ProgressOption = None,
) -> None:
    """Give an open model tokens for a new language.

    It writes a folder that plain transformers loads. With --fit, the new tokens' rows are trained, and all else stays
    as it is. Given only a tokenizer, it writes only that.
    """
    from ..adaptation import adapt as adapted

    options = given(adapting) | given(within)
    scripts = options.pop("new_script", [])
    if "all" in scripts and set(scripts) != {"all"}:
        raise ValueError("--new-script all takes every script, so it cannot go with a script's name. Give only one.")
    options["scripts"] = "all" if "all" in scripts else scripts or "auto"
    texts = reading.reader(files)
    if adapting.keep:
        options["keep"] = reading.reader(adapting.keep)
    result = adapted(source, texts, output, add=add, progress=shows_progress(progress), threads=threads, **options)
    _report(result, output, result.has_weights)


def trim(
    source: SourceArgument,
    files: FilesArgument,
    output: _Output,
    vocab_size: Annotated[int, Option("How many ids to keep, with the special ones.", "N", min=1)],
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

    options = {"progress": shows_progress(progress), "threads": threads, **given(within)}
    result = trimmed(source, reading.reader(files), output, vocab_size=vocab_size, **options)
    _report(result, output, result.parameters is not None)


def _report(result: Any, output: Path, has_weights: bool) -> None:
    print(*map(printable, with_flags(result).splitlines()), sep="\n")
    contents = "the model and its tokenizer" if has_weights else "the tokenizer alone, and id_map.json"
    tell(f"Wrote {output}: {contents}.")
    report_places(result.tokenizer)
