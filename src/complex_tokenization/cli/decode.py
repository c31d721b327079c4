import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from ..api.tokenizer import codec_of
from ..shards.decoding import Decoded, decoded_lines, decoded_shards, holds_shards
from .models import ModelArgument, SourceOptions
from .options import EncodingOption


def decode(
    model: ModelArgument,
    source: SourceOptions,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE", help="Lines of ids, or a folder of shards.")
    ] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help='Write {"text": ...} for each document.')] = False,
    skip_special: Annotated[bool, typer.Option("--skip-special", help="Leave special tokens out.")] = False,
    encoding: EncodingOption = "utf-8",
) -> None:
    """Turn ids back into text.

    It prints the documents that `ctok encode` encoded, in UTF-8. Without a file, it reads standard input.
    """
    codec = codec_of(source.tokenizer(model))
    for file in files or ["-"]:
        if holds_shards(Path(file)):
            _print(decoded_shards(Path(file), encoding, codec, skip_special), jsonl, always_ends_lines=False)
        else:
            for texts in decoded_lines(file, encoding, codec, skip_special):
                _print(texts, jsonl, always_ends_lines=True)


def _print(texts: Iterable[Decoded], jsonl: bool, always_ends_lines: bool) -> None:
    """A file's own last line end is not doubled, so that it comes back from its shards byte for byte."""
    output = sys.stdout.buffer
    is_first = True
    last_character = ""
    for text, is_last in texts:
        last_character = text[-1:] or ("" if is_first else last_character)
        if jsonl:
            output.write(b'{"text":"' * is_first + msgspec.json.encode(text)[1:-1] + b'"}\n' * is_last)
        else:
            needs_line_end = is_last and (always_ends_lines or last_character != "\n")
            output.write(text.encode() + b"\n" * needs_line_end)
        is_first = is_last
    output.flush()
