import sys
from typing import Annotated

import msgspec
import typer

from ..api.tokenizer import model_of
from ..shards.decoding import decoded_batches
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
    tokenizer = source.tokenizer(model)

    def text_of(ids: list[int]) -> str:
        return tokenizer.decode(ids, skip_special_tokens=skip_special)

    output = sys.stdout.buffer
    for file in files or ["-"]:
        for texts in decoded_batches(file, model_of(tokenizer), encoding, text_of):
            for text in texts:
                line = msgspec.json.encode({"text": text}) if jsonl else text.encode()
                output.write(line + b"\n")
            output.flush()
