"""The commands from text to ids and back."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, SupportsIndex

import msgspec
import typer

from ..base import each_job, redacted, texts_in, thread_count, warn
from ..corpus.dask_jobs import dask_client
from ..encoding.codec import Codec, Framing, NativeCodec, needs_of
from ..reading.reader import Inputs, Reader
from ..reading.sections import Needs, Options
from ..shards.manifest import MANIFEST, PLAN
from ..text import AllowedSpecial
from . import shared
from .models import ModelArgument, SourceOptions, warn_if_slow
from .options import Option


def encode(
    model: ModelArgument,
    source: SourceOptions,
    reading: shared.ReadingOptions,
    files: Annotated[list[str] | None, typer.Argument(metavar="FILE", help=shared.FILES_HELP)] = None,
    output: Annotated[Path | None, Option("Write shards. A rerun resumes.", "FOLDER")] = None,
    chat: shared.ChatOption = False,
    chat_template: shared.ChatTemplateOption = None,
    layout: Annotated[
        str | None, Option("The shards' files: npy (the default), megatron, datatrove or llmc.", "NAME")
    ] = None,
    start_of_text: Annotated[str | None, Option("A special token to put before each document.", "TOKEN")] = None,
    end_of_text: Annotated[
        str | None, Option("One to put after each.  [default: in shards, the model's end token]", "TOKEN")
    ] = None,
    no_end_of_text: Annotated[bool, Option("Put no token after documents.")] = False,
    shard_size: Annotated[
        float | None,
        Option("How much input makes a shard: 64 for npy, and otherwise 1000.", "MB", min=0.001, max=10**6),
    ] = None,
    allow_special: shared.AllowSpecialOption = False,
    dask: shared.DaskOption = None,
    threads: shared.ThreadsOption = None,
    progress: shared.ProgressOption = None,
    force: Annotated[bool, Option("Replace the folder's manifest.json, and its files named like shards.")] = False,
) -> None:
    """Turn text into ids.

    With -o it writes shards. Otherwise it prints a line of ids for each line of text, or for each record. Without a
    file, it reads standard input.
    """
    if no_end_of_text and end_of_text is not None:
        raise ValueError("--end-of-text cannot go with --no-end-of-text. Leave one of them out.")
    tokenizer = source.tokenizer(model)
    warn_if_slow(tokenizer)
    reader = reading.reader(files or ["-"])
    allowed: AllowedSpecial = "all" if allow_special else ()
    if progress is None:
        pipes_files = bool(files) and not sys.stdout.isatty()
        progress = sys.stderr.isatty() and (output is not None or pipes_files)
    if output:
        shared.check_distinct([output / MANIFEST], [model, *(files or ())])
        with dask_client(dask) as client:
            manifest = tokenizer.encode_to_shards(
                reader,
                output,
                chat=chat,
                chat_template=shared.text_of_template(chat_template),
                layout="npy" if layout is None else layout,
                start_of_text=start_of_text,
                end_of_text=not no_end_of_text if end_of_text is None else end_of_text,
                allowed_special=allowed,
                shard_size=None if shard_size is None else int(shard_size * 1e6),
                model_name=Path(redacted(model)).name,
                threads=threads,
                progress=progress,
                client=client,
                force=force,
            )
        sizes = f"{manifest['tokens']:,} tokens of {manifest['documents']:,} documents"
        shared.tell(f"Wrote {output}: {sizes} in {len(manifest['shards']):,} shard(s).")
        if "unknown_tokens" in manifest:
            share = manifest["unknown_tokens"] / max(manifest["tokens"], 1)
            shared.tell(f"{manifest['unknown_tokens']:,} of them ({share:.2%}) are unknown, and their text is lost.")
        if chat and manifest["tokens"]:
            share = manifest["chat"]["trained_tokens"] / manifest["tokens"]
            lengths = ", ".join(f"{name} {length:,}" for name, length in manifest["chat"]["lengths"].items())
            shared.tell(f"{share:.1%} of the tokens are trained on. Lengths: {lengths}.")
        return
    for_shards = {"--dask": dask, "--layout": layout is not None, "--force": force, "--chat": chat or chat_template}
    for name, is_given in for_shards.items():
        if is_given:
            raise ValueError(f"{name} needs -o FOLDER, where the shards are written.")
    if shard_size is not None:
        warn("--shard-size has no effect without -o FOLDER.")
    codec = NativeCodec(tokenizer.model)
    framing = Framing.of(codec.model, allowed, start_of_text, end_of_text)
    inputs = reader if reading.documents else reader.by_line()
    with _leaving_at_once_on_signals(), inputs.jobs(needs_of(codec, framing.specials), progress) as jobs:
        codec.stream_lines(jobs, framing, thread_count(threads), _print_at_once)


@contextmanager
def _leaving_at_once_on_signals() -> Iterator[None]:
    """Another thread may be stuck on a full pipe, and an orderly exit would wait for it. No draft is open."""
    numbers = [each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) is not signal.SIG_IGN]
    earlier = {each: signal.signal(each, lambda number, frame: os._exit(128 + number)) for each in numbers}
    try:
        yield
    finally:
        for each, handler in earlier.items():
            signal.signal(each, handler)


def _print_at_once(lines: bytes) -> None:
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def decode(
    model: ModelArgument,
    source: SourceOptions,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE", help="Lines of ids, or a folder of shards.")
    ] = None,
    jsonl: Annotated[bool, Option('Write {"text": ...} for each document.')] = False,
    skip_special: Annotated[bool, Option("Leave special tokens out.")] = False,
    encoding: shared.EncodingOption = "utf-8",
) -> None:
    """Turn ids back into text.

    It prints the documents that `ctok encode` encoded, in UTF-8. Without a file, it reads standard input.
    """
    codec = source.tokenizer(model).codec
    for file in files or ["-"]:
        if Path(file).is_dir() and _holds_shards(Path(file)):
            from ..shards.reader import decoded_shards

            if Options(encoding=encoding) != Options():
                warn(f"--encoding has no effect on {Path(file)}, which holds shards.")
            _print(decoded_shards(Path(file), codec, skip_special), jsonl, always_ends_lines=False)
            continue
        for lines in _batches_of_lines(Reader(file, documents="line", encoding=encoding, format="text")):
            texts = ((_decoded_line(line, place, codec, skip_special), True) for line, place in lines)
            _print(texts, jsonl, always_ends_lines=True)


def _holds_shards(folder: Path) -> bool:
    from ..shards.folder import files_of_ids  # It imports NumPy, which lines of ids do not need.

    return (folder / MANIFEST).exists() or (folder / PLAN).exists() or bool(files_of_ids(folder))


def _batches_of_lines(reader: Reader) -> Iterator[Iterator[tuple[str, str]]]:
    """Yield lines as soon as they have come, each with its file and number."""
    for file in reader.files:
        done = 0
        with Inputs([file], reader.options).jobs(Needs(offered=["encoding"])) as jobs:
            for lines in (texts_in(block.parse()) for job in each_job(jobs) for block in job):
                yield ((line, f"{file.name}, line {number}") for number, line in enumerate(lines, done + 1))
                done += len(lines)


def _decoded_line(line: str, place: str, codec: Codec, skip_special: bool) -> str:
    try:
        ids: list[SupportsIndex] = list(map(int, line.split()))
    except ValueError:
        problem = f"Expected ids between spaces, as `ctok encode` writes them, not {line[:40]!r}."
        raise ValueError(f"{place}: {problem}") from None
    try:
        return codec.join(ids, skip_special).decode(errors="replace")
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _print(texts: Iterable[tuple[str, bool]], jsonl: bool, always_ends_lines: bool) -> None:
    """A file's own last line end is not doubled, so that it comes back from its shards byte for byte."""
    output = sys.stdout.buffer
    is_first = True
    last_character = ""
    for text, is_last in texts:
        if text or is_first:
            last_character = text[-1:]
        if jsonl:
            escaped = msgspec.json.encode(text)[1:-1]  # Without its quotes.
            output.write(b'{"text":"' * is_first + escaped + b'"}\n' * is_last)
        else:
            needs_line_end = is_last and (always_ends_lines or last_character != "\n")
            output.write(text.encode() + b"\n" * needs_line_end)
        is_first = is_last
    output.flush()
