import sys
import warnings
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from ..api.tokenizer import model_of
from ..corpus.dask_jobs import dask_client
from ..display.readable import printable
from ..reading.batches import documents_in
from ..reading.reader import inputs_of
from ..text.specials import AllowedSpecial
from .models import ModelArgument, SourceOptions, warn_if_slow
from .options import (
    FILES_HELP,
    AllowSpecialOption,
    DaskOption,
    ProgressOption,
    ReadingOptions,
    ThreadsOption,
)

_SHARD_MB = 64


def encode(
    model: ModelArgument,
    source: SourceOptions,
    reading: ReadingOptions,
    files: Annotated[list[str] | None, typer.Argument(metavar="FILE", help=FILES_HELP)] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="Write NumPy shards. A rerun resumes.")
    ] = None,
    end_of_text: Annotated[
        str | None, typer.Option(metavar="TOKEN", help="A special token to put after each document.")
    ] = None,
    shard_size: Annotated[
        float, typer.Option(min=0.001, max=10**6, metavar="MB", help="How much input makes a shard.")
    ] = _SHARD_MB,
    allow_special: AllowSpecialOption = False,
    dask: DaskOption = None,
    threads: ThreadsOption = None,
    progress: ProgressOption = None,
) -> None:
    """Turn text into ids.

    It prints a line for each document, or with -o writes shards. Without a file, it reads standard input.
    """
    tokenizer = source.tokenizer(model)
    warn_if_slow(tokenizer)
    reader = reading.reader(files or ["-"])
    allowed: AllowedSpecial = "all" if allow_special else ()
    if progress is None:
        pipes_files = bool(files) and not sys.stdout.isatty()
        progress = sys.stderr.isatty() and (output is not None or pipes_files)
    if output:
        with dask_client(dask) as client:
            manifest = tokenizer.encode_to_shards(
                reader,
                output,
                end_of_text=end_of_text,
                allowed_special=allowed,
                shard_size=int(shard_size * 1e6),
                model_name=Path(model).name,
                threads=threads,
                progress=progress,
                client=client,
            )
        sizes = f"{manifest['tokens']:,} tokens of {manifest['documents']:,} documents"
        print(f"Wrote {printable(str(output))}: {sizes} in {len(manifest['shards']):,} shard(s).", file=sys.stderr)
        return
    if dask:
        raise ValueError("--dask needs -o FOLDER, where the workers write their shards.")
    if shard_size != _SHARD_MB:
        warnings.warn("--shard-size has no effect without -o FOLDER.", stacklevel=1)
    end_id = None if end_of_text is None else model_of(tokenizer).vocabulary.specials.id_of(end_of_text)
    for batch in inputs_of(reader).batches(progress):
        documents = tokenizer.encode_batch(documents_in(batch), allowed_special=allowed, threads=threads)
        if end_id is not None:
            documents = [[*ids, end_id] for ids in documents]
        _print_ids(documents)


def _print_ids(documents: list[list[int]]) -> None:
    """Write JSON Lines without the punctuation, which is several times as fast as str() on each id."""
    json_lines = msgspec.json.Encoder().encode_lines(documents)
    lines = json_lines.replace(b",", b" ").translate(None, b"[]")
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()
