"""The options that several commands have, and the checks on what they write."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..display.readable import printable
from ..reading.reader import Reader
from ..reading.sections import Options
from ..storage.lookalikes import Output
from .options import Option, given

TextFormat = Literal["text", "jsonl", "json", "csv", "tsv", "parquet", "arrow"]

_FORMATS = "text, JSON, CSV, TSV, Parquet or Arrow, plain or compressed"
FILES_HELP = f"Files, folders, globs or URLs: {_FORMATS}. - is standard input."
_FIELD_HELP = "The field of JSON, or the column of a table. a.b is b inside a, or inside each item of a."

ModelOutputOption = Annotated[Path, Option("The model file to write.", "MODEL")]
ForceOption = Annotated[bool, Option("Replace or delete others' files that are in the way.")]
FilesArgument = Annotated[list[str], typer.Argument(metavar="FILE", help=FILES_HELP)]
EncodingOption = Annotated[str, Option("The encoding of the input. It is never guessed.", "NAME")]
ThreadsOption = Annotated[int | None, Option("Threads to use.  [default: every core]", "N", min=1)]
VocabSizeOption = Annotated[int, Option("How many ids, with the 256 bytes and special tokens.", "N")]
DaskOption = Annotated[str | None, Option("A Dask scheduler to use. Its workers must see the same files.", "ADDRESS")]
ProgressOption = Annotated[bool | None, Option("Show progress.  [default: on a terminal]")]
AllowSpecialOption = Annotated[bool, Option("Give special tokens in the text their own ids.")]
ChatOption = Annotated[bool, Option("Take each record as a conversation, with a mask of what the assistant says.")]
ChatTemplateOption = Annotated[Path | None, Option("A Jinja chat template.  [default: the model's own]", "FILE")]


def text_of_template(path: Path | None) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig") if path else None
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8. Save the chat template as UTF-8.") from None


@dataclass(frozen=True)
class ReadingOptions:
    documents: Annotated[
        Literal["file", "paragraph", "line"] | None,
        Option("What a document is in a text file. Blank lines part paragraphs.  [default: file]"),
    ] = None
    field: Annotated[list[str] | None, Option(f"{_FIELD_HELP}  [default: text]", "NAME")] = None
    format: Annotated[TextFormat | None, Option("What the input is.  [default: by its extension]")] = None
    encoding: EncodingOption = "utf-8"
    on_error: Annotated[Literal["raise", "skip"], Option("Stop at a bad line, or skip it and report it.")] = "raise"
    header: Annotated[
        bool, Option("Whether a table's first row names its columns. If not, --field takes a number.")
    ] = True
    quoting: Annotated[
        bool | None, Option("Whether a table's cells may be quoted.  [default: yes, unless in doubt]")
    ] = None

    def reader(self, sources: Iterable[str]) -> Reader:
        return Reader(sources, **given(self))

    def checked(self) -> Options:
        arguments = given(self)
        return Options(tuple(arguments.pop("field", ["text"])), **arguments)


def tell(line: str) -> None:
    """Say what was done, apart from what a command prints as its result."""
    print(printable(line), file=sys.stderr)


def shows_progress(option: bool | None) -> bool:
    return sys.stderr.isatty() if option is None else option


def check_distinct(outputs: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    taken = {Path(path).resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in taken and not path.is_char_device():
            raise ValueError(f"{path} is named twice, and writing it would destroy the other. Choose another name.")
        taken.add(path.resolve())


def check_outputs(outputs: Mapping[Output, Path | None], inputs: Iterable[str | Path], force: bool) -> None:
    """Only `force` replaces a file of another kind. With its name forgotten, an output takes a glob's first file."""
    check_distinct(filter(None, outputs.values()), inputs)
    remedy = "Choose another name, or add --force to replace it."
    for kind, path in outputs.items():
        if path and not force and not kind.may_replace(path):
            raise ValueError(f"{path} is there already, and does not look like {kind.noun}. {remedy}")
