import sys
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from ..api.tokenizer import Tokenizer, model_of
from ..model.model import Model
from ..reading.batches import documents_in
from ..reading.blocks import codec_name
from ..reading.faults import Skipped
from ..reading.options import Options
from ..reading.sections import sections_of
from .options import EncodingOption, ModelArgument


def decode(
    model: ModelArgument,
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
    tokenizer = Tokenizer.load(model)
    codec = codec_name(encoding)
    for source in files or ["-"]:
        for name, batches in _batches_of(source, model_of(tokenizer), codec):
            number = 0
            for batch in batches:
                for document in batch:
                    number += 1
                    try:
                        ids = _ids_in(document) if isinstance(document, str) else document
                        text = tokenizer.decode(ids, skip_special_tokens=skip_special)
                    except ValueError as error:
                        raise ValueError(f"{name} {number}: {error}") from None
                    sys.stdout.buffer.write((msgspec.json.encode({"text": text}) if jsonl else text.encode()) + b"\n")
                sys.stdout.buffer.flush()


def _batches_of(source: str, model: Model, codec: str) -> Iterator[tuple[str, Iterator[list[str] | list[list[int]]]]]:
    folder = Path(source)
    if folder.is_dir() and any(any(folder.glob(pattern)) for pattern in ("manifest.json", ".plan", "*.ids.npy")):
        from ..shards.files import read_documents

        if codec != Options.codec:
            warnings.warn(f"--encoding has no effect on {source}, which holds shards.", stacklevel=2)
        documents = read_documents(folder, model)
        yield f"{source}, document", iter(lambda: list(islice(documents, 64)), [])
        return
    for section in sections_of(source, Options(codec=codec, format="text")):
        batches = section.batches(Skipped(), offered=["encoding"])
        yield f"{section.file.name}, line", map(documents_in, batches)


def _ids_in(line: str) -> list[int]:
    try:
        return list(map(int, line.split()))
    except ValueError:
        raise ValueError(f"Expected ids between spaces, as `ctok encode` writes them, not {line[:40]!r}.") from None
